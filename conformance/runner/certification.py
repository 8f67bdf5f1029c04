"""Turns what the scenarios found into one result for each check."""

import dataclasses
import os
from collections.abc import Callable, Iterable

from conformance.catalogue import Check, all_checks, checks_of
from conformance.findings import Inconclusive
from conformance.hosts import loopback
from conformance.runner.options import Options, command
from conformance.runner.scheduler import FIRST, Record, Scheduler
from conformance.settings import Settings
from reports.model import CheckResult, SinkResult


@dataclasses.dataclass
class Judged:
    """One check's result, inside what is known of its sink. It is what a test report carries."""

    sink: SinkResult
    knock_on: bool = False

    @property
    def check(self) -> CheckResult:
        return self.sink.checks[0]


def _scenarios(check: Check) -> set[str]:
    """A check that watches for an incident passes only once every scenario has had a chance to meet it."""
    if not check.watches:
        return {check.scenario}
    return {each.scenario for each in all_checks().values() if not each.needs_mixer}


class Certification:
    def __init__(self, settings: Settings, options: Options) -> None:
        self.settings, self._options = settings, options
        self.scheduler = Scheduler(settings, options.in_process)
        self.selected: list[Check] = []
        self.on_progress: Callable[[int, int], None] = lambda done, planned: None

    def _run(self, scenarios: set[str], enough: Callable[[], bool] = lambda: False) -> None:
        scheduler = self.scheduler
        scheduler.plan(scenarios)
        while not scenarios <= scheduler.finished and not enough():
            self.on_progress(len(scheduler.finished), len(scheduler.planned))
            scheduler.advance()

    def finish(self) -> None:
        """Run all that has been planned, so that no worker is left with the device open."""
        self._run(set(self.scheduler.planned))

    def _raw(self, check: Check) -> Record:
        scheduler = self.scheduler
        self._run(
            _scenarios(check),
            lambda: check.id in scheduler.incidents and check.scenario in scheduler.finished,
        )
        return scheduler.incidents.get(check.id) or scheduler.records[check.id]

    def _explained_by(self, names: Iterable[str]) -> Check | None:
        causes = [each for each in all_checks().values() if each.id in names or each.rule in names]
        self.scheduler.plan({each.scenario for each in causes})
        return next((each for each in causes if self._raw(each).finding.outcome == "failed"), None)

    def _record(self, check: Check) -> Record:
        scheduler = self.scheduler
        if not self._options.in_process:  # where only one can run at a time anyway
            scheduler.plan({scenario for each in self.selected for scenario in _scenarios(each)})
        record = self._raw(check)
        finding = record.finding
        if finding.outcome == "failed" and (cause := self._explained_by(finding.yields_to)):
            message = f"Not judged, since the failure of {cause.id} would explain this: {finding.message}"
            return Record(Inconclusive(message), knock_on=True)
        if scheduler.refusal and finding.outcome == "inconclusive" and check.needs_sink:
            # Told in full once, by the first check that it affects.
            first = next(each for each in self.selected if self._stopped_by_refusal(each))
            if check is first:
                told = scheduler.refusal.message
                told += loopback.advice(told, self.settings.loopback)
                return Record(dataclasses.replace(scheduler.refusal, message=told), output=record.output)
            return Record(Inconclusive("Not judged. The sink did not open."), knock_on=True)
        if check.watches and finding.outcome == "passed" and record.scenario:
            missed = [each for each in scheduler.records.values() if each.knock_on and not each.scenario]
            if missed:  # some scenarios never ran, so "in every scenario" would be untrue
                return missed[0]
        return record

    def _stopped_by_refusal(self, check: Check) -> bool:
        return check.needs_sink and self.scheduler.records[check.id].finding.outcome == "inconclusive"

    def judge(self, check: Check) -> Judged:
        record = self._record(check)
        finding, settled = record.finding, record.finding.outcome in ("passed", "not_applicable")
        message = finding.message
        if finding.outcome == "failed" and record.scenario not in (check.scenario, FIRST):
            message += f" It was met while running {checks_of(record.scenario)[0].id}."
        folder = os.path.join(self.settings.folder, "")  # left out of paths, since reports get published
        fixes = self.scheduler.loaded.fixes if self.scheduler.loaded else {}
        result = CheckResult(
            check.id,
            check.rule,
            finding.outcome,
            message,
            title=check.title,
            fix=fixes.get(check.id, check.fix) if finding.outcome == "failed" else "",
            command=command([self.settings], "-k", check.id),
            lines=[dataclasses.replace(each, file=each.file.removeprefix(folder)) for each in finding.lines],
            stacks=finding.stacks.replace(f"  {folder}", "  "),
            output="" if settled or record.knock_on else record.output,
            measurements=finding.measurements,
            timeline=finding.timeline,
            difference=finding.difference,
            seconds=round(record.seconds, 3),
        )
        baseline, loaded = self.scheduler.baseline, self.scheduler.loaded
        sink = SinkResult(
            self.settings.target,
            [result],
            facts=baseline.facts if baseline else None,
            source_digest=loaded.source_digest if loaded else "",
            libraries=baseline.libraries if baseline else {},
            heard=finding.heard,
            not_examined=finding.not_examined,
        )
        return Judged(sink, record.knock_on)
