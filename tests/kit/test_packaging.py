import subprocess
import sys
import zipfile

from tests.kit.running import ROOT


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    packages = ("conformance", "reference_mixer", "reference_sink", "reports")
    files = [path for package in packages for path in (ROOT / package).rglob("*") if path.is_file()]
    expected = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert shipped == {*expected, "pytest_audiosink.py"}
    assert {f"{package}/py.typed" for package in packages} <= shipped
