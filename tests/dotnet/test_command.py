"""C# sinks, through the real command."""

import os

from tests.dotnet.running import together
from tests.kit.running import certify

# The sink, the check that it fails, and what the message says.
FAULTY = [
    ("SharedLock", "pump-returns-during-render", "could not return"),
    ("TwoThreads", "no-overlap-after-a-late-block", "overlapped"),
    ("ArrayPerBlock", "rendering-does-not-allocate", "2,072 managed bytes"),
    ("NoJoin", "dispose-waits-for-render", "in flight"),
    ("TimedJoin", "dispose-waits-for-render", "in flight"),
]


def test_the_examples_are_conformant(built):
    names = ["Examples.ThreadSink", "Examples.PumpSink"]
    options = ["--sink-arg=sample_rate=44100"]
    runs = together(lambda name: certify(f"{built}/Sinks.dll:{name}", *options), names)
    for run, schedule in zip(runs.values(), ["SINK_THREAD", "HOST_PUMP"], strict=True):
        assert (run.status, run.verdict) == (0, "conformant"), run.output
        assert (run.sink["facts"]["schedule"], run.sink["facts"]["sample_rate"]) == (schedule, 44_100)
        assert run.check("rendering-does-not-allocate")["outcome"] == "passed"
        assert run.check("dispose-wins-races-with-play")["outcome"] == "not_applicable"
        assert any("race between two lines" in note for note in run.sink["not_examined"])
        assert all(note in run.output for note in run.sink["not_examined"])
        assert ".NET" in run.sink["libraries"]


def test_each_fault_fails_its_check_at_its_line(gallery):
    runs = together(lambda case: certify(f"{gallery}:Gallery.{case[0]}", "-k", case[1]), FAULTY)
    for (_, id, words), run in runs.items():
        check = run.check(id)
        assert (run.status, check["outcome"]) == (1, "failed"), run.output
        assert words in check["message"]
        assert any(line["source"].endswith("// at fault") for line in check["lines"]), run.output
        assert "numpy" not in check["fix"]


def test_in_process_leaves_nothing_behind(gallery, tmp_path):
    run = certify(
        f"{gallery}:Gallery.NoJoin",
        *("--sink-in-process", "-k", "waits-for-render or second-start-does"),
        env={**os.environ, "TMPDIR": str(tmp_path)},
    )
    assert (run.status, run.failed_rules) == (1, {"5"}), run.output
    assert run.check("second-start-does-nothing")["outcome"] == "passed"
    assert not list(tmp_path.iterdir())


def test_a_missing_runtime_is_a_usage_error(gallery, tmp_path):
    run = certify(f"{gallery}:Gallery.OwnThread", env={**os.environ, "DOTNET_ROOT": str(tmp_path)})
    assert run.status == 4
    assert "Install .NET 8 or later" in run.output


def test_a_missing_extra_is_a_usage_error(tmp_path):
    (tmp_path / "pythonnet.py").write_text("raise ModuleNotFoundError(name='pythonnet')")
    (tmp_path / "Sinks.dll").touch()
    run = certify("Sinks.dll:Sink", cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert run.status == 4
    assert "pip install 'pytest-audiosink[dotnet]'" in run.output
