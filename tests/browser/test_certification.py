"""The real command, on a real page."""

import os
import signal
import subprocess

import pytest

from tests.browser.processes import eventually, working_in
from tests.kit.running import PYTEST, ROOT, certify

pytestmark = pytest.mark.usefixtures("chromium")

REAL = "--sink-page=chromium"
GESTURE, FOLLOWS, HIDDEN = "runs-after-the-gesture", "follows-the-page", "starts-on-a-hidden-page"
PLAYS = "plays-what-was-rendered"
IMPATIENT = "--sink-timeout=4"  # shorter than MeetsAFrozenBrowser's freeze, and longer than a machine's hitch


def confined_to(folder):
    return os.environ | {"TMPDIR": str(folder), "HOME": str(folder)}


def meddle(sink, check, folder, *options, **keywords):
    target, argument = f"tests.browser.sinks:{sink}", f"--sink-arg=folder={folder}"
    return certify(target, REAL, argument, "-k", check, *options, env=confined_to(folder), **keywords)


def assert_no_trace(folder):
    eventually(lambda: not working_in(folder))
    assert not list(folder.glob("**/*chromium*"))


def test_the_reference_sink_is_conformant(chromium, tmp_path):
    folder = tmp_path / ("too long for the path of a socket " * 3).strip()
    folder.mkdir()
    run = certify("reference_sink:PageSink", REAL, env=confined_to(folder))
    assert (run.status, run.verdict) == (0, "conformant"), run.output
    version = subprocess.run([chromium[0], "--version"], capture_output=True, text=True).stdout
    assert run.sink["facts"]["page"] == run.sink["heard"]
    assert run.sink["heard"].removesuffix(" page") in version
    assert REAL in run.check(PLAYS)["command"]
    assert_no_trace(folder)


@pytest.mark.parametrize(
    ("sink", "check", "message"),
    [
        ("rule6:IgnoresHiding", FOLLOWS, "ran while the page was hidden"),
        ("rule6:NeverResumes", GESTURE, "the context was suspended"),
        ("rule6:RendersByTheClockWhileHidden", FOLLOWS, "The queue reached"),
        ("determinism:RepeatsABlock", PLAYS, "Frame 12,288 was repeated"),
    ],
)
def test_a_faulty_sink_fails(sink, check, message):
    run = certify(f"tests.gallery.{sink}", REAL, "-k", check)
    assert run.check(check)["outcome"] == "failed", run.output
    assert message in run.check(check)["message"]


def test_chromium_forgives_a_resume_after_the_gesture_and_the_simulated_page_does_not():
    target = "tests.browser.sinks:ResumesOnlyWhenVisible"
    assert certify(target, REAL, "-k", HIDDEN).check(HIDDEN)["outcome"] == "passed"
    assert certify(target, "-k", HIDDEN).check(HIDDEN)["outcome"] == "failed"


@pytest.mark.parametrize(
    ("sink", "check"),
    [("MeetsAFrozenBrowser", GESTURE), ("MeetsALateBrowser", FOLLOWS), ("FreezesAsItIsHidden", FOLLOWS)],
)
def test_a_slow_browser_is_not_charged_to_the_sink(sink, check, tmp_path):
    run = meddle(sink, check, tmp_path, *[IMPATIENT] * (check == GESTURE))
    assert run.check(check)["outcome"] == "passed", run.output


def test_a_browser_that_dies_leaves_the_sink_unjudged(tmp_path):
    run = meddle("LosesItsBrowser", GESTURE, tmp_path, tries=1)
    assert run.check(GESTURE)["outcome"] == "inconclusive", run.output
    assert run.check(GESTURE)["message"] == "The browser's page ended unexpectedly."
    assert_no_trace(tmp_path)


@pytest.mark.parametrize(
    ("sink", "options", "message"),
    [("Crashes", [], "died"), ("SpinsOnThePage", [IMPATIENT], "pump did not return")],
    ids=["crash", "hang"],
)
def test_a_sink_that_crashes_or_hangs_leaves_no_browser(sink, options, message, tmp_path):
    run = meddle(sink, GESTURE, tmp_path, *options, tries=1)
    assert message in run.check(GESTURE)["message"], run.output
    assert_no_trace(tmp_path)


@pytest.mark.parametrize(
    ("number", "options"),
    [(signal.SIGINT, []), (signal.SIGKILL, []), (signal.SIGINT, ["--sink-in-process"])],
    ids=["Ctrl-C", "killed", "Ctrl-C in process"],
)
def test_an_interrupted_run_leaves_no_browser(number, options, tmp_path):
    sink = ["--sink=tests.browser.sinks:WaitsToBeInterrupted", f"--sink-arg=folder={tmp_path}"]
    with subprocess.Popen(
        [*PYTEST, "-p", "no:cacheprovider", *sink, REAL, "-k", GESTURE, "--sink-timeout=200", *options],
        cwd=ROOT,
        env=confined_to(tmp_path),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        try:
            eventually((tmp_path / "playing").exists)
            assert working_in(tmp_path)
            run.send_signal(number)
            run.wait(120)
        finally:
            run.kill()
    assert_no_trace(tmp_path)
