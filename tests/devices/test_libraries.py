"""Real audio libraries, certified on the loopback device."""

from itertools import chain

import pytest

from tests.kit.running import certify

FIRST = "tests.devices.first_sinks"
PLAYS = "plays-what-was-rendered"
WITHOUT_THE_MIXER = ("-k", "not mixer- and not scene-")


@pytest.mark.parametrize(
    ("target", "needs"),
    [
        ("reference_sink:PortAudioSink", "portaudio"),
        ("examples/miniaudio_sink.py:MiniaudioSink", "pulseaudio"),
        ("examples/sdl_sink.py:SdlSink", "sdl"),
    ],
)
def test_conformant(target, needs, request):
    request.getfixturevalue(needs)
    run = certify(target, "--sink-loopback")
    assert (run.verdict, run.status, run.sink["heard"]) == ("conformant", 0, "loopback device"), run.output
    heard = run.check(PLAYS)["measurements"]
    assert heard["declared latency (frames)"] == run.sink["facts"]["latency_frames"]
    # A recorder that a busy machine holds up makes the latency seem longer, never shorter.
    again = (certify(target, "--sink-loopback", "-k", PLAYS) for _ in range(4))
    latencies = (each.check(PLAYS)["measurements"]["true latency (frames)"] for each in chain([run], again))
    assert any(0 < each < 2 * heard["declared latency (frames)"] for each in latencies)
    assert "longest hold of the GIL survived, by the device's queue (ms)" in heard


@pytest.mark.parametrize(
    ("name", "needs", "rule", "line"),
    [
        ("Sounddevice", "portaudio", "determinism", "self.stream.latency"),
        ("Miniaudio", "pulseaudio", "3", "tobytes()"),
        ("Pygame", "pulseaudio", "5", "self.device.close()"),
    ],
)
def test_a_first_sink_fails_its_own_rule_only(name, needs, rule, line, request):
    request.getfixturevalue(needs)
    run = certify(f"{FIRST}:{name}", "--sink-loopback", *WITHOUT_THE_MIXER)
    assert run.failed_rules == {rule}, run.output
    failure = run.checks("failed")[0]
    assert any(line in each["source"] for each in failure["lines"]), run.output
    assert any(each["file"].endswith("first_sinks.py") for each in failure["lines"])
    assert "--sink-loopback" in failure["command"]


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("BlockingWrite", "rendering-touches-no-file"),
        ("PygameClosedByCtypes", "dispose-waits-for-render"),
    ],
)
def test_a_librarys_own_wrapper_raises_no_alarm(portaudio, name, check):
    run = certify(f"{FIRST}:{name}", "--sink-loopback", "-k", check)
    assert run.check(check)["outcome"] == "passed", run.output
