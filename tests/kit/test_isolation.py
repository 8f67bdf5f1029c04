"""Whatever happens to the sink or to pytest, no process is left."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from conformance.instruments import clock
from tests.kit.running import PYTEST, certify

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")

FROZEN = """
import ctypes, os, socket, subprocess, sys
from reference_sink import ThreadSink

class Frozen(ThreadSink):
    def dispose(self):
        child = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
        with socket.socket(socket.AF_UNIX) as test:
            test.connect("socket")
            test.sendall(f"{os.getpid()} {child.pid}".encode())
        ctypes.PyDLL(None).pause()
"""


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """Starts a run, and returns once its worker has a child and has frozen its interpreter."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frozen.py").write_text(FROZEN)
    (tmp_path / "tmp").mkdir()
    runs = []

    def start(*options):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind("socket")
            server.listen()
            server.settimeout(120)
            command = [
                *PYTEST,
                "--sink=frozen:Frozen",
                "--sink-report=out.json",
                "-k",
                "not mixer-",
                *options,
            ]
            runs.append(subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path / "tmp")}))
            with server.accept()[0] as connection:
                return runs[0], [psutil.Process(int(pid)) for pid in connection.recv(100).split()]

    yield start
    for run in runs:
        run.kill()
        run.wait()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    assert clock.wait_for(lambda: not any(map(is_running, processes)), 30), processes


def test_a_frozen_interpreter_is_one_failure_with_its_stacks(frozen, tmp_path):
    run, processes = frozen("--sink-timeout=1")
    assert run.wait(120) == 1
    assert_all_end(processes)
    checks = json.loads((tmp_path / "out.json").read_text())["sinks"][0]["checks"]
    [failure] = [check for check in checks if check["outcome"] == "failed"]
    assert failure["id"] == "dispose-returns"
    assert "frozen.py:11 in dispose" in failure["stacks"]
    assert "thread_sink.py" in failure["stacks"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_an_interrupted_run_cleans_up_and_reports_that_it_was(frozen, tmp_path, how):
    run, processes = frozen("--sink-timeout=200")
    run.send_signal(how)
    assert run.wait(120) == pytest.ExitCode.INTERRUPTED
    assert_all_end(processes)
    report = json.loads((tmp_path / "out.json").read_text())
    assert (report["interrupted"], report["sinks"][0]["verdict"]) == (True, "incomplete")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_killing_pytest_kills_even_a_frozen_worker(frozen):
    run, processes = frozen("--sink-timeout=200")
    run.kill()
    assert_all_end(processes)


def test_an_interrupted_import_leaves_no_earlier_report_standing(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import psutil, signal\npsutil.Process().parent().parent().terminate()\nsignal.pause()"
    )
    run = certify("slow:Sink", cwd=tmp_path)
    assert (run.status, run.report["interrupted"]) == (2, True)


def test_the_death_of_the_template_interrupts_the_run_and_accuses_nobody(frozen, tmp_path):
    run, processes = frozen("--sink-timeout=200")
    processes[0].parent().kill()
    assert run.wait(120) == pytest.ExitCode.INTERRUPTED
    assert_all_end(processes)
    assert json.loads((tmp_path / "out.json").read_text())["sinks"][0]["verdict"] == "incomplete"
