import ctypes.util
import glob
from contextlib import closing

import pytest

from conformance.hosts import loopback


@pytest.fixture(scope="session")
def pulseaudio():
    if why := loopback.unavailable():
        pytest.skip(why)


@pytest.fixture(scope="session")
def portaudio(pulseaudio):
    if not ctypes.util.find_library("portaudio"):
        pytest.skip("needs PortAudio: apt install libportaudio2")
    if not any(glob.glob(f"/usr/{lib}/alsa-lib/*_pcm_pulse.so") for lib in ("lib*", "lib/*")):
        pytest.skip("needs ALSA's plugin for PulseAudio: apt install libasound2-plugins")


@pytest.fixture(scope="session")
def sdl(pulseaudio):
    if not ctypes.util.find_library("SDL2-2.0"):
        pytest.skip("needs SDL 2: apt install libsdl2-2.0-0")


@pytest.fixture
def device(pulseaudio, tmp_path):
    """A loopback device for the test's own process."""
    with closing(loopback.Loopback(str(tmp_path))) as opened:
        yield opened
