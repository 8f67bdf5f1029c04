import os
import subprocess
import sys

import pytest

from conformance.runner import target
from tests.kit.running import certify, run_pytest

QUICK = ("-k", "second-start-does-nothing")
SINKS = """
from reference_sink import PumpSink

class Speaker(PumpSink):
    pass

def needs(device, rate=48_000):
    assert (device, rate) == ("USB Audio, 2", 44_100)
    return PumpSink(rate)

def no_device():
    raise OSError("no such device: hw:9")

number = 3
"""


@pytest.fixture
def project(tmp_path):
    files = {
        "sinks.py": SINKS,
        "game/__init__.py": "",
        "game/audio.py": "from .parts import Speaker",
        "game/parts.py": SINKS,
        "with späce/random.py": "from beside import Speaker",
        "with späce/beside.py": SINKS,
        "broken.py": "import no_such_library",
        "unfinished.py": "class Speaker(",
        "leaves.py": "raise SystemExit(3)",
        "crashes.py": "import os; os.abort()",
        "reports/old.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        ["sinks:Speaker"],
        ["game.audio:Speaker"],
        ["game/audio.py:Speaker"],
        ["./sinks.py::Speaker"],
        ["with späce/random.py:Speaker"],
        ["sinks:needs", "--sink-arg", "device=USB Audio, 2", "--sink-arg=rate=44_100"],
    ],
    ids=lambda options: options[0],
)
def test_loads(project, options):
    run = certify(*options, *QUICK, cwd=project)
    assert (run.status, len(run.checks("passed"))) == (0, 1), run.output
    assert run.sink["source_digest"].startswith("sha256:")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["sinks.Speaker"], "Did you mean sinks:Speaker?"),
        (["sink:Speaker"], "no module named 'sink'. Did you mean sinks?"),
        (["game.audoi:Speaker"], "Did you mean audio?"),
        (["sinsk.py:Speaker"], "Did you mean sinks.py?"),
        (["sinks:speeker"], "Did you mean Speaker?"),
        (["reference_sink:TreadSink"], "Did you mean ThreadSink?"),
        (["sinks:number"], "not a class or a function"),
        (["broken:Speaker"], "broken.py:1: import no_such_library"),
        (["unfinished:Speaker"], "SyntaxError"),
        (["leaves:Speaker"], "SystemExit"),
        (["crashes:Speaker"], "crashes.py:1"),
        (["sinks:needs"], "--sink-arg device=VALUE"),
        (["sinks:needs", "--sink-arg=devise=1"], "Did you mean device?"),
        (["sinks:needs", "--sink-arg=device"], "name=value"),
        (["sinks:Speaker", "--sink-timeout=nan"], "--sink-timeout takes"),
        (["sinks:Speaker", "--sink-report=out.pdf"], ".json"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_usage_errors(project, options, said):
    run = certify(*options, cwd=project)
    assert run.status == 4
    assert said in run.output
    assert "Traceback" not in run.output


def test_a_drive_letter_is_not_the_colon():
    assert target.split(r"C:\game\sinks.py:Speaker") == (r"C:\game\sinks.py", "Speaker")
    with pytest.raises(target.LoadError, match="needs a colon"):
        target.split(r"C:\game\sinks.py")


def test_a_sink_that_cannot_open_is_incomplete_and_says_why_once(project):
    run = certify("sinks:no_device", "-k", "not mixer-", tries=1, cwd=project)
    assert (run.status, run.verdict, run.failed_rules) == (1, "incomplete", set())
    assert run.output.count("OSError: no such device: hw:9") == 1
    assert sum("hw:9" in check["message"] for check in run.sink["checks"]) == 1


@pytest.mark.parametrize("package", ["reports", "conformance"])
def test_a_shadowing_package_is_named_only_in_sink_runs(project, package):
    (project / package).mkdir(exist_ok=True)
    (project / package / "__init__.py").touch()
    (project / "test_own.py").write_text("def test_own(): assert 1 + 1 == 2")
    assert run_pytest(cwd=project, report=False).status == 0
    run = certify("sinks:Speaker", cwd=project)
    assert run.status == 4
    assert f"{os.path.join(package, '__init__.py')} shadows" in run.output


def test_without_a_sink_nothing_of_the_kit_is_imported(tmp_path):
    ours = {"pytest_audiosink", "numpy", "numba", "conformance", "reports", "reference_sink"}
    test = f"def test_it(): assert {{*sys.modules}} & {ours} == {{'pytest_audiosink'}}"
    (tmp_path / "test_own.py").write_text(f"import sys\n{test}")
    run = run_pytest(cwd=tmp_path, report=False)
    assert run.status == 0, run.output
    assert "conformance" not in run.output


def test_the_contract_imports_no_heavy_library():
    names = "AudioFormat, AudioRender, AudioSinkSchedule, IAudioSink"
    heavy = {"numpy", "numba", "sounddevice"}
    code = f"import sys; from reference_sink import {names}; print({heavy} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
