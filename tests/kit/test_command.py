"""The checks as pytest items, and what the run prints and writes."""

import itertools
import os
import re
import shlex
import textwrap

import pytest

from conformance.catalogue import all_checks
from tests.kit.running import ROOT, certify, run_pytest

CHECK = "dispose-waits-for-render"
OTHER = "second-start-does-nothing"
SINKS = """
import os
from reference_sink import ThreadSink

class Hasty(ThreadSink):
    def dispose(self):
        self._startable = False
        self._stop.set()

class Local(ThreadSink):
    def __init__(self):
        super().__init__()
        open("pid", "w").write(str(os.getpid()))
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "sinks.py").write_text(SINKS)
    (tmp_path / "test_own.py").write_text("def test_own(): assert 1 + 1 == 2")
    return tmp_path


@pytest.mark.parametrize("name", ["ThreadSink", "PumpSink", "OfflineSink", "PageSink"])
def test_the_reference_sinks_are_conformant(name, tmp_path):
    run = certify(f"reference_sink:{name}", "-p", "no:cacheprovider", cwd=tmp_path)
    assert (run.status, run.verdict) == (0, "conformant"), run.output
    assert [check["id"] for check in run.sink["checks"]] == list(all_checks())
    assert ("conformant (offline)" in run.output) == (name == "OfflineSink")
    assert bool(run.sink["heard"]) == (name == "PageSink")
    assert [path.name for path in tmp_path.iterdir()] == []


def test_no_id_selects_another_check():
    assert [pair for pair in itertools.permutations(all_checks(), 2) if pair[0] in pair[1]] == []


def test_collects_the_suite_alone_unless_paths_are_given(project):
    alone = certify("sinks:Hasty", "--collect-only", "-q", cwd=project)
    assert sorted(re.findall(r"^sinks:Hasty::(.*)", alone.output, re.MULTILINE)) == sorted(all_checks())
    assert "test_own" not in alone.output
    assert alone.report is None
    assert "test_own" in certify("sinks:Hasty", "--collect-only", "-q", ".", cwd=project).output


def test_a_failure_names_rule_line_and_fix_and_its_command_repeats_it(project):
    run = certify("sinks:Hasty", "--sink-arg=block_frames=128", "-k", f"{CHECK} or {OTHER}", cwd=project)
    assert (run.status, run.verdict) == (1, "nonconformant")
    for part in ("Rule 5", "sinks.py:6", "Usual fix", "Verdict: sinks:Hasty is nonconformant"):
        assert part in run.output
    again = run_pytest(*shlex.split(run.check(CHECK)["command"])[1:], cwd=project)
    last_failed = certify("sinks:Hasty", "--lf", cwd=project)
    for repeated in (again, last_failed):
        assert [(check["id"], check["outcome"]) for check in repeated.sink["checks"]] == [(CHECK, "failed")]
    assert again.sink["arguments"] == {"block_frames": "128"}


def test_a_partial_run_is_green_but_incomplete(project):
    run = certify("reference_sink:ThreadSink", "-k", OTHER, cwd=project)
    assert (run.status, run.verdict) == (0, "incomplete")
    assert len(run.sink["not_run"]) == len(all_checks()) - 1


def test_x_stops_at_the_first_failure(project):
    run = certify("sinks:Hasty", "-x", "-k", "rule5", cwd=project)
    assert [check["id"] for check in run.checks("failed")] == [CHECK]


def test_xdist_gives_one_matrix_in_every_format(project):
    reports = [f"--sink-report=out/report.{suffix}" for suffix in ("html", "md", "xml")]
    sinks = ["--sink=sinks:Hasty", "--sink=reference_sink:PumpSink"]
    run = run_pytest(*sinks, *reports, "-n", "2", "-k", f"{CHECK} or {OTHER}", cwd=project)
    assert run.status == 1
    outcomes = [[check["outcome"] for check in sink["checks"]] for sink in run.report["sinks"]]
    assert outcomes == [["passed", "failed"], ["passed", "passed"]]
    assert "conformance of all sinks" in run.output
    assert ["sinks:Hasty" in path.read_text("utf-8") for path in (project / "out").iterdir()] == [True] * 3


def test_configured_sinks_join_the_ordinary_run(project):
    (project / "pytest.ini").write_text(
        textwrap.dedent(f"""
        [pytest]
        sinks =
            sinks:Hasty
            reference_sink:PumpSink channels=1
        sink_waivers =
            sinks:Hasty::{CHECK}: the driver cannot be joined: see the release notes
        """)
    )
    run = run_pytest("-v", "-k", f"test_own or {CHECK}", cwd=project)
    assert run.status == 0, run.output
    assert "test_own PASSED" in run.output
    assert run.verdict == "nonconformant"
    assert run.check(CHECK)["waiver"] == "the driver cannot be joined: see the release notes"
    assert run.report["sinks"][1]["facts"]["channels"] == 1
    assert "collected 1 item" in run_pytest("test_own.py", cwd=project, report=False).output


@pytest.mark.parametrize(
    ("waiver", "status", "said"),
    [
        (f"{OTHER}: not yet", 1, "no longer fails"),
        ("dispose-waits-for-rendr: not yet", 4, f"Did you mean {CHECK}?"),
        (f"sinks:Hasti::{CHECK}: not yet", 4, "Did you mean sinks:Hasty?"),
        (CHECK, 4, "with a reason"),
        (f"sinks:Hasty::{CHECK}", 4, "with a reason"),
    ],
)
def test_a_wrong_waiver_is_an_error(project, waiver, status, said):
    run = certify("sinks:Hasty", "--sink-waive", waiver, "-k", OTHER, cwd=project)
    assert run.status == status
    assert said in run.output


def test_in_process_runs_the_sink_where_a_debugger_is(project):
    (project / "conftest.py").write_text("import os\nopen('own-pid', 'w').write(str(os.getpid()))")
    assert certify("sinks:Local", "--sink-in-process", "-k", OTHER, cwd=project).status == 0
    assert (project / "pid").read_text() == (project / "own-pid").read_text()
    assert certify("sinks:Hasty", "--sink-in-process", "-k", CHECK, cwd=project).failed_rules == {"5"}


def test_coverage_changes_no_verdict(tmp_path):
    (tmp_path / "rc").write_text(f"[run]\npatch = subprocess\ndata_file = {tmp_path}/data")
    sinks = ["--sink=reference_sink:ThreadSink", "--sink=tests.gallery.rule5:ChecksThenRenders"]
    selected = "rendering-does-not-allocate or races-with-play"
    run = run_pytest(*sinks, f"--cov={ROOT}/tests/gallery", f"--cov-config={tmp_path}/rc", "-k", selected)
    outcomes = [[check["outcome"] for check in sink["checks"]] for sink in run.report["sinks"]]
    assert outcomes == [["passed", "passed"], ["passed", "failed"]]


def test_a_soak_sees_what_comes_after_the_usual_watch(project):
    late = "class Late(ThreadSink):\n    def _run(self, render, count=iter(range(10**9))):\n"
    late += "        super()._run(lambda block: render(block) or (next(count) == 600 and bytes(9999)))\n"
    (project / "sinks.py").write_text(SINKS + late)
    run = certify("sinks:Late", "--sink-soak=4", "-k", "rendering-does-not-allocate", cwd=project)
    assert run.failed_rules == {"3"}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress(project):
    import pty
    import subprocess

    from tests.kit.running import PYTEST

    ours, theirs = pty.openpty()
    with (
        subprocess.Popen([*PYTEST, "--sink=sinks:Hasty", "-k", OTHER], cwd=project, stdout=theirs),
        open(ours, "rb") as screen,
    ):
        os.close(theirs)
        shown = b""
        while b"Verdict" not in shown:
            shown += screen.read1()
    assert b" 1/2\b" in shown


@pytest.mark.parametrize(("pause", "outcome"), [(None, "passed"), (0.003, "inconclusive")])
def test_outside_linux_what_cannot_be_seen_is_said(project, pause, outcome):
    (project / "elsewhere.py").write_text(
        textwrap.dedent(f"""
        import select
        from conformance.instruments import threads
        from reference_sink import ThreadSink

        threads.LINUX = False

        class Sink(ThreadSink):
            def pump(self):
                {pause} and select.select([], [], [], {pause})
        """)
    )
    selected = "pump-does-not-wait or rendering-does-not-allocate"
    run = certify("elsewhere:Sink", "-k", selected, tries=1 if pause else 3, cwd=project)
    assert [check["outcome"] for check in run.sink["checks"]] == ["passed", outcome]
    assert "on Linux" in run.output


def test_quitting_the_debugger_is_not_the_sinks_fault(project):
    quits = "class Quits(ThreadSink):\n    def pump(self):\n        __import__('pytest').exit()\n"
    (project / "sinks.py").write_text(SINKS + quits)
    run = certify("sinks:Quits", "--sink-in-process", "-k", OTHER, cwd=project)
    assert (run.status, run.verdict) == (2, "incomplete")
