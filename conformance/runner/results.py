"""Gathers the results that test reports carry, from this process or from xdist's, into a report."""

import dataclasses
import json
import platform
import sysconfig
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata

import msgspec

from conformance.catalogue import all_checks
from conformance.runner.certification import Judged
from conformance.runner.options import Options, command
from conformance.runner.target import value_of
from reference_sink.contract import CONTRACT_VERSION
from reports.model import Report, SinkResult


def pack(judged: Judged) -> str:
    """As ASCII, which xdist can carry whatever a sink has put in it."""
    return json.dumps(dataclasses.asdict(judged))


def unpack(packed: str) -> Judged:
    return msgspec.convert(json.loads(packed), Judged)


def _versions() -> dict[str, str]:
    free_threaded = " free-threaded" * bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    versions = {
        "contract": str(CONTRACT_VERSION),
        "python": f"{platform.python_implementation()} {platform.python_version()}{free_threaded}",
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
    }
    for name, distribution in (("kit", "pytest-audiosink"), ("numpy", "numpy"), ("numba", "numba")):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(distribution)
    return versions


class Results:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.sinks = [
            SinkResult(
                each.target,
                [],
                {name: repr(value_of(text)) for name, text in each.arguments.items()},
                not_run={check.id: check.rule for check in all_checks().values()},
            )
            for each in options.sinks
        ]

    def add(self, number: int, judged: Judged) -> None:
        sink, part, order = self.sinks[number], judged.sink, list(all_checks())
        others = [each for each in sink.checks if each.id != judged.check.id]
        sink.checks = sorted([*others, judged.check], key=lambda each: order.index(each.id))
        sink.not_run.pop(judged.check.id, None)
        sink.not_examined = list(dict.fromkeys([*sink.not_examined, *part.not_examined]))
        for name in ("facts", "source_digest", "libraries", "heard"):
            setattr(sink, name, getattr(part, name) or getattr(sink, name))

    def report(self, interrupted: bool) -> Report:
        sinks = self._options.sinks
        alike = all(each.arguments == sinks[0].arguments for each in sinks)
        repeat = command(sinks) if alike else "; ".join(command([each]) for each in sinks)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        return Report(self.sinks, created, repeat, sinks[0].seed, _versions(), interrupted)
