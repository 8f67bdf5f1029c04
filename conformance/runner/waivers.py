"""Known failures that keep a run green. They never change a verdict."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pytest

from conformance.catalogue import all_checks
from conformance.runner.target import suggestion
from reports.model import SinkResult

_FORM = re.compile(
    r"\s*(?:(?P<sink>.+?)::)??(?P<check>[\w-]+)\s*[:=](?!\S*::)\s*(?P<reason>[^\s:].*)", re.DOTALL
)


@dataclass(frozen=True)
class Waiver:
    sink: str | None
    check: str
    reason: str

    def covers(self, sink: str, check: str) -> bool:
        return self.check == check and self.sink in (None, sink)


def read(config: pytest.Config, sinks: Collection[str]) -> list[Waiver]:
    waivers = []
    for text in (*config.getoption("sink_waive"), *config.getini("sink_waivers")):
        match = _FORM.fullmatch(text)
        if not match:
            raise pytest.UsageError(f"A waiver is written 'check-id: reason', with a reason, not {text!r}.")
        waiver = Waiver(match["sink"], match["check"], match["reason"].strip())
        if waiver.check not in all_checks():
            near = suggestion(waiver.check, all_checks())
            raise pytest.UsageError(f"The waiver {text!r} names no check.{near}")
        # The configuration may hold waivers for sinks that `--sink` leaves out of this run.
        elsewhere = config.getoption("sink") and text not in config.getoption("sink_waive")
        if waiver.sink not in (None, *sinks) and not elsewhere:
            near = suggestion(waiver.sink or "", sinks)
            raise pytest.UsageError(f"The waiver {text!r} names no sink of this run.{near}")
        waivers.append(waiver)
    return waivers


def stale(waivers: Sequence[Waiver], sinks: Sequence[SinkResult]) -> list[str]:
    """An error for each waiver whose check has passed on every sink that it covers."""
    errors = []
    for waiver in waivers:
        covered = [sink for sink in sinks if waiver.covers(sink.name, waiver.check)]
        outcomes = [each.outcome for sink in covered for each in sink.checks if each.id == waiver.check]
        if outcomes and len(outcomes) == len(covered) and {*outcomes} <= {"passed", "not_applicable"}:
            errors.append(f"{waiver.check} is waived, but it no longer fails. Remove the waiver.")
    return errors
