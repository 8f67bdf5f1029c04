"""Finding the browser."""

import os
import sys
from types import SimpleNamespace

import pytest

from conformance.hosts.chromium import program
from tests.kit.running import certify

pytest.importorskip("websockets")


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))

    def find(variable="", setting=""):
        monkeypatch.setenv("AUDIOSINK_CHROMIUM", variable)
        started = SimpleNamespace(dir=tmp_path / "bin")
        getini = {"sink_chromium": setting}.get
        return program.find(SimpleNamespace(getini=getini, rootpath=tmp_path, invocation_params=started))

    return find


def test_the_variable_comes_before_the_setting_and_that_before_the_path(find, tmp_path):
    usual = script(tmp_path / "bin/chromium", "echo Chromium 1.0.0.1 built on Debian 12")
    set_ = script(tmp_path / "my apps/chrome", "echo Google Chrome 2.0.0.2")
    named = script(tmp_path / "bin/other", "echo a warning; echo Chromium 3.0.0.3")
    assert find() == (usual, "Chromium 1.0.0.1 page")
    for typed in (set_, "my apps/chrome", "~/my apps/chrome", f' "{set_}" '):
        assert find(setting=typed) == (set_, "Google Chrome 2.0.0.2 page")
    for typed in ("other", "./other"):
        assert find(variable=typed, setting=set_) == (named, "Chromium 3.0.0.3 page")


def test_what_is_missing_is_named(find, tmp_path, monkeypatch):
    with pytest.raises(pytest.UsageError, match=r"apt install chromium.*AUDIOSINK_CHROMIUM.*sink_chromium"):
        find()
    script(tmp_path / "bin/chromium", "echo Chromium 1.0.0.1")
    with pytest.raises(pytest.UsageError, match="'/no/such', which sink_chromium names"):
        find(setting="/no/such")
    with pytest.raises(pytest.UsageError, match="it said 'Mozilla Firefox 140'"):
        find(script(tmp_path / "firefox", "echo Mozilla Firefox 140"))
    monkeypatch.setitem(sys.modules, "websockets", None)
    with pytest.raises(pytest.UsageError, match="extra 'browser'"):
        find()


def test_a_missing_browser_is_a_usage_error():
    env = os.environ | {"AUDIOSINK_CHROMIUM": ""}
    run = certify("reference_sink:PageSink", "--sink-page=chromium", "-o", "sink_chromium=/no/such", env=env)
    assert (run.status, run.report) == (4, None)
    assert "which sink_chromium names" in run.output


def test_a_browser_that_will_not_start_leaves_the_sink_unjudged(tmp_path):
    broken = script(tmp_path / "broken", "echo Chromium 1.0.0.1; echo FATAL: No usable sandbox >&2")
    env = os.environ | {"AUDIOSINK_CHROMIUM": broken}
    run = certify(
        "reference_sink:PageSink", "--sink-page=chromium", "-k", "runs-after-the-gesture", tries=1, env=env
    )
    [check] = run.checks("inconclusive")
    assert "No usable sandbox" in check["message"]
