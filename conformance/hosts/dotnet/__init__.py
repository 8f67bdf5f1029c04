"""Certifies a compiled C# sink. Modules other than this one and `runtime` need a runtime that has started."""

from pathlib import Path

from conformance.hosts.dotnet import runtime
from conformance.lab import Subject
from conformance.settings import Settings


def load(path: Path, name: str, settings: Settings) -> Subject:
    runtime.start(Path(settings.scratch))
    from conformance.hosts.dotnet import host

    return host.subject(path, name, settings.arguments)
