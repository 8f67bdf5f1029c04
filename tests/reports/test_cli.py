import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from reports import files
from reports.cli import main
from reports.formats.json import schema
from tests.reports.samples import check, report, sink


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(report(sink(check("x"))), "good.json")
    files.write(report(sink(check("x", "failed", message="Zu früh"))), "bad.json")


def test_render_writes_what_the_run_would_have():
    assert main(["render", "bad.json", "-o", "out/a.html", "-o", "out/a.json"]) == 0
    assert Path("out/a.json").read_bytes() == Path("bad.json").read_bytes()
    assert b"<h1>Nonconformant</h1>" in Path("out/a.html").read_bytes()


def test_merge_prints_or_writes_a_matrix(capsys):
    assert main(["merge", "good.json", "bad.json"]) == 0
    rows = [line.split()[:4] for line in capsys.readouterr().out.splitlines()[3:]]
    assert rows == [["demo:Sink", "on", "good", "conformant"], ["demo:Sink", "on", "bad", "nonconformant"]]
    assert main(["merge", "good.json", "bad.json", "-o", "all.json"]) == 0
    assert [each.run.label for each in files.read("all.json").sinks] == ["good", "bad"]


def test_compare_exits_1_on_a_regression_only(capsys):
    assert main(["compare", "good.json", "bad.json"]) == 1
    assert "regression  demo:Sink  x        passed -> failed" in capsys.readouterr().out
    assert main(["compare", "bad.json", "good.json"]) == 0
    assert main(["compare", "bad.json", "bad.json"]) == 0
    assert capsys.readouterr().out.count("No regressions.") == 2


@pytest.mark.parametrize(
    "command",
    [
        "compare good.json wrong.json",
        "merge good.json wrong.json -o a.md",
        "render good.json -o a.md -o wrong.pdf",
    ],
)
def test_an_error_exits_2_and_writes_nothing(command, capsys):
    assert main(command.split()) == 2
    assert "wrong." in capsys.readouterr().err
    assert not Path("a.md").exists()


def test_schema_prints_the_schema(capsys):
    assert main(["schema"]) == 0
    assert json.loads(capsys.readouterr().out) == schema()


def test_the_module_runs_beside_a_reports_folder_on_an_ascii_terminal():
    Path("reports").mkdir()
    command = [sys.executable, "-m", "reports", "render", "bad.json"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, text=True)
    assert output.startswith("Nonconformant.")
    assert r"Zu fr\xfch" in output


def test_a_closed_pipe_does_not_change_the_exit_status():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "reports", "compare", "good.json", "good.json"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
