"""`--sink-loopback`: what it hears, and that it keeps to itself."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from conformance.hosts import loopback
from conformance.hosts.page import HostError
from conformance.instruments import clock
from tests.kit.running import certify

HEARD = "tests.devices.heard_sinks"
PLAYS = "plays-what-was-rendered"


def listen(target, *options, **keywords):
    return certify(target, "--sink-loopback", "-k", PLAYS, *options, **keywords)


def test_faults_are_heard(portaudio):
    expected = {
        "Drops": ("failed", "was dropped: playing jumped over 512 frames"),
        "MutesEachBlocksEnd": ("failed", "Frame 500 was dropped: silence was played for the 12 frames"),
        "Silent": ("failed", "silence was played for everything"),
        "StopsTheRecorder": ("inconclusive", "The loopback device failed: parec has ended."),
    }
    with ThreadPoolExecutor(len(expected)) as pool:  # at once, since each must hear its own sink alone
        runs = pool.map(lambda name: listen(f"{HEARD}:{name}"), expected)
    for run, (outcome, words) in zip(runs, expected.values(), strict=True):
        assert run.check(PLAYS)["outcome"] == outcome, run.output
        assert words in run.check(PLAYS)["message"]


def test_a_sink_that_plays_elsewhere_is_not_accused(pulseaudio):
    run = listen("reference_sink:ThreadSink", "--sink-in-process")
    assert (run.check(PLAYS)["outcome"], run.sink["heard"], run.status) == ("not_applicable", None, 0)
    assert "not heard" in run.check(PLAYS)["message"]


def test_another_format_is_heard_and_the_users_settings_play_no_part(portaudio, tmp_path):
    home, scratch = tmp_path / "home", tmp_path / f"a long, 'odd' name é {'x' * 110}"
    scratch.mkdir()
    (home / ".config/pulse").mkdir(parents=True)
    (home / ".asoundrc").write_text("pcm.!default { type null }\n")
    for name in ("daemon.conf", "client.conf", "default.pa"):
        (home / ".config/pulse" / name).write_text("not valid\n")
    before = sorted(home.rglob("*"))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "server"))
        server.listen()
        server.setblocking(False)
        theirs = {
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home / ".config"),
            "XDG_RUNTIME_DIR": str(home),
            "TMPDIR": str(scratch),
            "PULSE_SERVER": f"unix:{tmp_path}/server",
            "PULSE_SINK": "headphones",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/server",
        }
        run = listen(f"{HEARD}:Mono16Bit", env={**os.environ, **theirs})
        with pytest.raises(BlockingIOError):
            server.accept()
    assert run.check(PLAYS)["outcome"] == "passed", run.output
    assert sorted(home.rglob("*")) == before
    assert not list(scratch.iterdir())


def running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("signal", "own", "options"),
    [("SIGINT", False, []), ("SIGSEGV", True, []), ("SIGKILL", True, ["--sink-in-process"])],
    ids=["ctrl-c", "crash", "pytest-killed"],
)
def test_nothing_is_left_behind(portaudio, tmp_path, signal, own, options):
    notes, scratch = tmp_path / "notes", tmp_path / "scratch"
    scratch.mkdir()
    arguments = [f"--sink-arg={each}" for each in (f"notes={notes}", f"name={signal}", f"own={own}")]
    env = {**os.environ, "TMPDIR": str(scratch)}
    run = listen(f"{HEARD}:Interrupted", *arguments, *options, env=env)
    assert run.status != 0
    pids = [int(pid) for pid in notes.read_text().split()]
    assert clock.wait_for(lambda: not any(map(running, pids)), 10)
    assert signal == "SIGKILL" or not list(scratch.iterdir())


def test_closing_restores_the_environment(pulseaudio, tmp_path, monkeypatch):
    monkeypatch.setenv("PULSE_SINK", "headphones")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    before, children = dict(os.environ), psutil.Process().children()
    with closing(loopback.Loopback(str(tmp_path))):
        inherited = subprocess.run(["pactl", "get-default-sink"], capture_output=True, text=True, check=True)
        assert inherited.stdout.strip() == "null"
        assert "PULSE_SINK" not in os.environ
    assert (dict(os.environ), psutil.Process().children()) == (before, children)


def test_a_daemon_that_does_not_start_is_quoted(pulseaudio, tmp_path, monkeypatch):
    daemon = tmp_path / "pulseaudio"
    daemon.write_text("#!/bin/sh\necho no modules here >&2\n")
    daemon.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(HostError, match=r"pulseaudio has ended\.\nno modules here"):
        loopback.Loopback(str(tmp_path))


def test_missing_pulseaudio_is_a_usage_error(pulseaudio, tmp_path):
    run = listen("reference_sink:ThreadSink", env={**os.environ, "PATH": str(tmp_path)})
    assert run.status == 4
    assert "apt install pulseaudio pulseaudio-utils libasound2-plugins" in run.output


def test_a_sink_that_finds_no_device_gets_the_suggestion(tmp_path):
    (tmp_path / "deaf.py").write_text("def sink():\n    raise OSError('Error querying device -1')\n")
    run = certify("deaf:sink", "-k", PLAYS, tries=1, cwd=tmp_path)
    assert run.verdict == "incomplete"
    assert "--sink-loopback gives the sink a virtual one" in run.check(PLAYS)["message"]


@pytest.mark.parametrize(
    "error",
    [
        "The constructor raised ValueError: block_frames must be above 0",
        "importing mine raised ModuleNotFoundError: No module named 'sounddevice'",
        "there is no module named 'device'.",
    ],
)
def test_other_errors_get_no_suggestion(error):
    assert loopback.advice(error, loopback=False) == ""
