import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder with Gallery.dll and the example's Sinks.dll, built once for all of xdist's workers."""
    pytest.importorskip("pythonnet")
    dotnet = shutil.which("dotnet", path=os.environ.get("DOTNET_ROOT"))
    if not dotnet or not (Path(dotnet).resolve().parent / "sdk").is_dir():
        pytest.skip("needs the .NET SDK, in DOTNET_ROOT or on PATH")
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "dotnet"
    no_packages, output = home / "no-packages", home / "bin" / "Gallery" / "debug"
    no_packages.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not (output / "Gallery.dll").exists():
            options = ["--artifacts-path", home, "--source", no_packages, "--disable-build-servers"]
            done = subprocess.run(
                [dotnet, "build", Path(__file__).with_name("gallery"), *options],
                env={**os.environ, **QUIET, "DOTNET_CLI_HOME": str(home)},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
    return output


@pytest.fixture
def gallery(built):
    return built / "Gallery.dll"
