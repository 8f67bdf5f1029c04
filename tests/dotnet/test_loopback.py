"""A C# sink that plays through libpulse is heard."""

import ctypes.util

import pytest

from conformance.hosts import loopback
from tests.kit.running import certify


def test_the_output_is_heard(gallery):
    if why := loopback.unavailable():
        pytest.skip(why)
    if not ctypes.util.find_library("pulse-simple"):
        pytest.skip("needs libpulse-simple: apt install libpulse0")
    options = [f"{gallery}:Gallery.PulseSink", "--sink-loopback", "-k", "plays-what-was-rendered"]
    run = certify(*options)
    assert run.check("plays-what-was-rendered")["outcome"] == "passed", run.output
    assert run.sink["heard"]
