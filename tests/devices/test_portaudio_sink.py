import ctypes
import importlib
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import reference_sink
from conformance.instruments import clock, listening
from conformance.instruments.noise import noise
from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat
from reference_sink.native_callback import native_form

STEREO = AudioFormat(48_000, 2)
SOUND = noise(250_000, 2)


@pytest.fixture
def make(portaudio, device):
    """The class, with PortAudio's list of devices made anew."""
    sounddevice = importlib.import_module("sounddevice")
    sounddevice._terminate()
    sounddevice._initialize()
    return reference_sink.PortAudioSink


def pump_until_it_raises(sink):
    clock.wait_for(sink.pump, 20)


def hold_the_gil(mixer, seconds):
    """Keep it until a second of sound has been rendered, or else for so long. Returns whether one was."""
    usleep, interval = ctypes.PyDLL(None).usleep, sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        goal = mixer.stats.rendered_frames + 48_000
        for _ in range(round(seconds * 100)):
            usleep(10_000)
            if mixer.stats.rendered_frames >= goal:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)


def through_holds_of_the_gil(device, sink, holds, seconds):
    """Returns whether rendering went on in each hold, what was played, and how that compares."""
    mixer = Mixer(STEREO, delay_frames=0)
    mixer.play(Sound(SOUND, 48_000))
    mixer.step()

    def play_past_the_queue():
        goal = mixer.stats.rendered_frames + 2 * sink.latency_frames
        assert clock.wait_for(lambda: mixer.stats.rendered_frames >= goal, 20)

    went_on = []
    with device.recording(48_000, 2) as recording, sink:
        sink.start(mixer.render)
        play_past_the_queue()
        for _ in range(holds):
            went_on.append(hold_the_gil(mixer, seconds))
            play_past_the_queue()
        recording.wait(9600)
        played = recording.played()
    hearing = listening.compare(SOUND, played, real_device=True, queue_frames=sink.latency_frames)
    return went_on, played, hearing


def test_the_native_path_plays_to_the_bit_through_a_hold_of_the_gil(make, device):
    unbroken = 9600  # frames, three times what the queue holds
    for _ in range(20):  # a busy machine causes gaps of its own, and the driver loses frames around them
        sink = make(latency=0.035)
        went_on, played, hearing = through_holds_of_the_gil(device, sink, holds=1, seconds=60)
        assert sink.native and went_on == [True]
        run = max(hearing.runs, key=lambda each: each.frames, default=listening.Run(0, 0, 0))
        if not hearing.silences or (run.frames > unbroken and not hearing.fault):
            break
    assert hearing.fault is None
    assert run.frames > unbroken
    assert np.array_equal(played[run.played_at :][: run.frames], SOUND[run.rendered_at :][: run.frames])
    assert hearing.silences or hearing.lost == 0


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="needs a GIL to hold")
def test_a_python_callback_drops_out_in_such_holds(make, device):
    sink = make(latency=0.035, native=False)
    went_on, _, hearing = through_holds_of_the_gil(device, sink, holds=5, seconds=0.3)
    assert not sink.native and not all(went_on)
    assert hearing.silences >= 3
    assert sink.underruns >= 3


class HeldMixer:
    """Its native code stands still in the twentieth call until it is let go."""

    def __init__(self):
        self.entered, self.go, self.calls = threading.Event(), threading.Event(), 0
        pointer = ctypes.c_void_p
        self._function = ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_int64)(self._native)

    def _native(self, state, out, frames):
        ctypes.memset(out, 0, 8 * frames)
        self.calls += 1
        if self.calls == 20:
            self.entered.set()
            self.go.wait()

    def render(self, buffer):
        raise AssertionError("the native code is to be called in place of this")

    def native_render(self):
        address = ctypes.cast(self._function, ctypes.c_void_p).value
        return SimpleNamespace(address=address, state=0, format=STEREO)


def test_dispose_waits_for_a_native_render(make, device):
    mixer, sink = HeldMixer(), make()
    with device.recording(48_000, 2) as recording:
        sink.start(mixer.render)
        assert mixer.entered.wait(20)
        disposing = threading.Thread(target=sink.dispose)
        disposing.start()
        recording.wait(24_000)
        waited = disposing.is_alive()
        mixer.go.set()
        disposing.join()
        calls = mixer.calls
        recording.wait(9600)
    assert waited
    assert mixer.calls == calls


def test_the_native_path_counts_underruns(make, device):
    mixer = HeldMixer()
    with device.recording(48_000, 2) as recording, make() as sink:
        sink.start(mixer.render)
        assert mixer.entered.wait(20)
        before = sink.underruns
        recording.wait(3 * sink.latency_frames)
        mixer.go.set()
        assert clock.wait_for(lambda: sink.underruns > before, 20)


def test_only_a_mixers_own_render_goes_native():
    class Louder(Mixer):
        def render(self, buffer):
            super().render(buffer)

    mixer = Mixer(STEREO)
    assert native_form(mixer.render) == mixer.native_render()
    for other in (Louder(STEREO).render, mixer.step, lambda buffer: mixer.render(buffer), [].append):
        assert native_form(other) is None


def test_a_mixer_of_another_format_is_refused(make):
    with make(channels=1) as sink, pytest.raises(ValueError, match=r"channels=2.*channels=1"):
        sink.start(Mixer(STEREO).render)


@pytest.mark.parametrize("native", [True, False])
def test_a_lost_device_is_reported_by_pump(make, native):
    mixer = Mixer(STEREO)
    with make(native=native) as sink:
        sink.start(mixer.render)
        assert clock.wait_for(lambda: mixer.stats.rendered_frames > 4800, 20)
        [daemon] = [child for child in psutil.Process().children() if child.name() == "pulseaudio"]
        daemon.kill()
        with pytest.raises(RuntimeError, match="The audio device was lost"):
            pump_until_it_raises(sink)


def test_an_error_in_render_is_passed_on_by_pump(make):
    with make(device="default", block_frames=441, latency=0.05) as sink:
        sink.start(lambda buffer: {}[len(buffer) // 8])
        with pytest.raises(KeyError, match="441"):
            pump_until_it_raises(sink)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "headphones"}, r"'headphones'.*a device among: .*\(default\)"),
        ({"device": 99}, "99.*a device among"),
        ({"channels": 64}, "Invalid number of channels.*Choose another format"),
        ({"latency": 35}, "latency must be from 0 to 5 seconds"),
        ({"block_frames": 0}, "block_frames must be"),
    ],
)
def test_a_bad_choice_is_named(make, options, words):
    with pytest.raises((RuntimeError, ValueError), match=words):
        make(**options)


def test_a_missing_library_is_named(portaudio):
    code = (
        "import ctypes.util as u; u.find_library = lambda _: None; from reference_sink import PortAudioSink"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "PortAudio library not found. Install it; on Debian or Ubuntu: apt install" in done.stderr
