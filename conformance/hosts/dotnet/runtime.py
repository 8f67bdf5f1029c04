"""Starts the newest installed .NET runtime inside this process."""

import atexit
import json
import os
from pathlib import Path

from conformance.runner.target import LoadError

_OLDEST = 8
_CONFIGURATION = {
    "runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": f"{_OLDEST}.0.0"},
        "rollForward": "LatestMajor",
        "configProperties": {
            # Unoptimised first-tier code allocates where the final code does not.
            "System.Runtime.TieredCompilation": False,
            # A background collection disturbs a thread's count of allocated bytes.
            "System.GC.Concurrent": False,
            # Without these the runtime aborts on a machine that lacks ICU.
            "System.Globalization.Invariant": True,
            "System.Globalization.PredefinedCulturesOnly": False,
        },
    }
}
_ENVIRONMENT = {
    "DOTNET_EnableDiagnostics": "0",  # or each worker would leave a socket and two pipes behind
    "DOTNET_EnableWriteXorExecute": "0",  # which slows the start of each worker
    "DOTNET_LTTNG": "0",
}
_LIBRARIES = ("System.Reflection.Metadata", "System.Diagnostics.StackTrace")


def start(scratch: Path) -> None:
    try:
        import clr_loader
        import pythonnet
    except ImportError:
        raise LoadError(
            "a .NET sink needs the dotnet extra. Run: pip install 'pytest-audiosink[dotnet]'"
        ) from None
    if pythonnet.get_runtime_info():
        return
    configuration = scratch / "audiosink.runtimeconfig.json"
    configuration.write_text(json.dumps(_CONFIGURATION))
    added = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    try:
        pythonnet.load(clr_loader.get_coreclr(runtime_config=configuration))
    except Exception as error:
        raise LoadError(
            f"no .NET runtime could be started. Install .NET {_OLDEST} or later, and put dotnet on PATH or "
            f"set DOTNET_ROOT to its folder. The cause: {error}"
        ) from None
    finally:
        for name in added:
            del os.environ[name]
    atexit.unregister(pythonnet.unload)  # which a thread that a faulty sink has left would crash
    import clr

    for library in _LIBRARIES:
        clr.AddReference(library)
