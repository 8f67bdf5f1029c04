"""Runs a sink's scenarios, many at once, since they mostly wait."""

import threading
from dataclasses import dataclass, field

from conformance.catalogue import Check, charged_with, checks_of
from conformance.checks.interface import first_run
from conformance.findings import Finding, Incident, Inconclusive
from conformance.instruments import real
from conformance.instruments.clock import Patience
from conformance.lab import Baseline
from conformance.runner.in_process import InProcess
from conformance.runner.launcher import Launcher
from conformance.runner.messages import Done, Introduced, Job, Loaded, Message, Met, Opening
from conformance.runner.process import WorkerProcess
from conformance.settings import Settings

FIRST = first_run.__name__
_WORKERS = 13
_SCENARIO_LIMIT = 400.0


@dataclass
class Record:
    """A finding, and the circumstances in which it was made."""

    finding: Finding
    scenario: str = ""
    output: str = ""
    seconds: float = 0.0
    knock_on: bool = False
    """It is inconclusive because of a fault that is told elsewhere."""


@dataclass
class _Slot:
    worker: WorkerProcess | InProcess
    job: Job | None = None
    began: float = 0.0
    limit: Patience = field(default_factory=lambda: Patience(0))
    opening: bool = False
    met: list[Incident] = field(default_factory=list)
    used: bool = False
    has_mixer: bool = False


class Scheduler:
    """Works only while `advance` is being called."""

    def __init__(self, settings: Settings, in_process: bool) -> None:
        self._settings, self._in_process = settings, in_process
        self._arrived = threading.Event()
        self._launcher: Launcher | None = None
        self._slots: list[_Slot] = []
        self._waiting: list[str] = []
        self._alone: list[str] = []
        """Scenarios that get the machine and the device to themselves, after all the others."""
        self._first_tries: dict[str, dict[str, Record]] = {}
        self._killed_one = False
        self.planned: set[str] = set()
        self.finished: set[str] = set()
        self.records: dict[str, Record] = {}
        """What each check's own scenario concluded."""
        self.incidents: dict[str, Record] = {}
        """The first incident charged to each check."""
        self.baseline: Baseline | None = None
        self.loaded: Loaded | None = None
        self.refusal: Finding | None = None
        """Why the sink could not be opened at all."""

    def load(self) -> Loaded:
        self._new_slot()
        while self.loaded is None:
            self.advance()
        return self.loaded

    def plan(self, scenarios: set[str]) -> None:
        if any(checks_of(scenario)[0].needs_sink for scenario in scenarios):
            scenarios = scenarios | {FIRST}
        self._waiting += scenarios - self.planned
        self._waiting.sort(
            key=lambda name: (name != FIRST, -max(each.seconds for each in checks_of(name)), name)
        )
        self.planned |= scenarios

    def advance(self) -> None:
        """Start what can be started, and deal with what has happened, waiting a moment if nothing has."""
        finished = len(self.finished)
        self._arrived.clear()
        for slot in list(self._slots):
            while slot in self._slots and (message := slot.worker.receive()):
                self._handle(slot, message)
            if slot in self._slots and slot.job:
                self._watch(slot)
        if len(self.finished) > finished and self._in_process:
            return  # or the next scenario would run before this one is reported
        self._start_jobs()
        if self.planned and self.finished == self.planned:
            self.close()
        elif len(self.finished) == finished:
            self._arrived.wait(0.02)

    def close(self) -> None:
        self._drop_all()
        if self._launcher:
            self._launcher.close()
            self._launcher = None

    def _new_slot(self) -> _Slot:
        if self._in_process:
            self._slots.append(_Slot(InProcess(self._settings)))
        else:
            self._launcher = self._launcher or Launcher()
            self._slots.append(_Slot(WorkerProcess(self._settings, self._arrived, self._launcher)))
        return self._slots[-1]

    def _drop_all(self) -> None:
        while self._slots:
            self._drop(self._slots[-1])

    def _drop(self, slot: _Slot) -> None:
        self._slots.remove(slot)
        slot.worker.close()

    def _start_jobs(self) -> None:
        for scenario in list(self._waiting):
            checks = checks_of(scenario)
            if (
                checks[0].needs_sink
                and scenario != FIRST
                and (FIRST not in self.finished or self._exempt(checks))
            ):
                continue
            if slot := self._slot_for(checks[0]):
                self._waiting.remove(scenario)
                self._submit(slot, scenario, crowded=scenario != FIRST and not self._in_process)
        if self._waiting or any(slot.job for slot in self._slots):
            return
        self._skip_second_tries()
        if self._alone:
            check = checks_of(self._alone[0])[0]
            if len(self._slots) > 1 or check.fresh_worker:  # even an idle worker may be holding the device
                self._drop_all()
            self._submit(
                self._slots[0] if self._slots else self._new_slot(), self._alone.pop(0), crowded=False
            )

    def _exempt(self, checks: list[Check]) -> bool:
        """Settle a scenario's checks from what the sink declares, if that is enough."""
        assert self.baseline
        facts = self.baseline.facts
        found = {
            each.id: next(filter(None, (unless(facts) for unless in each.unless)), None) for each in checks
        }
        if not all(found.values()):
            return False
        self._finish(checks[0].scenario, {id: Record(finding) for id, finding in found.items() if finding})
        return True

    def _slot_for(self, check: Check) -> _Slot | None:
        if self._in_process:
            only = self._slots[0] if self._slots else self._new_slot()
            return None if only.job else only
        if check.needs_mixer and (slot := next((each for each in self._slots if each.has_mixer), None)):
            return None if slot.job else slot
        idle = [slot for slot in self._slots if not slot.job and not (check.fresh_worker and slot.used)]
        if any(checks_of(name)[0].needs_mixer for name in self._waiting):
            idle = [slot for slot in idle if not slot.has_mixer]
        if idle:
            return idle[0]
        return self._new_slot() if len(self._slots) < _WORKERS or check.fresh_worker else None

    def _submit(self, slot: _Slot, scenario: str, crowded: bool) -> None:
        slot.job, slot.began, slot.met, slot.used = (
            Job(scenario, self.baseline, crowded),
            real.now(),
            [],
            True,
        )
        slot.limit = Patience(_SCENARIO_LIMIT + 5 * self._settings.soak)
        slot.has_mixer |= checks_of(scenario)[0].needs_mixer
        slot.worker.submit(slot.job)
        self._arrived.set()

    def _watch(self, slot: _Slot) -> None:
        if slot.limit.spent():
            self._abandon(slot, Record(Inconclusive("The scenario did not come to an end.")))

    def _take_turns(self) -> None:
        """The sink's device seems to open only once at a time."""
        for scenario in list(self._waiting):
            if checks_of(scenario)[0].needs_sink and not self._exempt(checks_of(scenario)):
                self._waiting.remove(scenario)
                self._alone.append(scenario)

    def _stranded(self, hang: Met) -> bool:
        """Whether a constructor or start may be waiting for a lock file that a killed worker left."""
        return self._killed_one and hang.incident is Incident.CRASH

    def _hung_while_opening(self, slot: _Slot, job: Job) -> None:
        if job.crowded:
            self._killed_one = True
            self._drop(slot)
            self._alone.append(job.scenario)
            self._take_turns()
        else:
            record = Record(
                Inconclusive("The sink no longer opens. A worker that was killed may have left it locked.")
            )
            self._give_up(record)

    def _handle(self, slot: _Slot, message: Message) -> None:
        job = slot.job
        match message:
            case Loaded(error=error):
                self.loaded = self.loaded or message
                if error and job:  # as when the module itself opens the device
                    refusal = Inconclusive(f"The sink could not be loaded again: {error}")
                    self._done(
                        slot, Done({each.id: refusal for each in checks_of(job.scenario)}, refused=True)
                    )
                elif error:
                    self._drop(slot)
            case Opening(opening=opening):
                slot.opening = opening
            case Introduced(baseline=baseline):
                self.baseline = baseline
            case Met(hung=True) if job and slot.opening and (job.crowded or self._stranded(message)):
                self._hung_while_opening(slot, job)
            case Met():
                self._met(slot, message)
            case Done():
                self._done(slot, message)

    def _met(self, slot: _Slot, met: Met) -> None:
        scenario = slot.job.scenario if slot.job else FIRST
        # A death goes to the check that watches for it, so that it is one failure however often it is met.
        check = charged_with(met.incident, "" if met.fatal else scenario)
        self.incidents.setdefault(
            check.id, Record(met.finding, scenario, slot.worker.output(), real.now() - slot.began)
        )
        slot.met.append(met.incident)
        if met.fatal:
            record = _knock_on(f"{met.finding.message} See the check {check.id}.")
            self._abandon(slot, record)
            if met.hung or scenario == FIRST:
                self._give_up(record)

    def _done(self, slot: _Slot, done: Done) -> None:
        job, met = slot.job, slot.met
        assert job
        output, seconds = slot.worker.output(), real.now() - slot.began
        slot.job = None
        if not done.reusable and not self._in_process:
            self._drop(slot)
        unsure = [finding for finding in done.findings.values() if finding.outcome == "inconclusive"]
        records = {
            id: Record(each, job.scenario, output, seconds, bool(met)) for id, each in done.findings.items()
        }
        if unsure and job.crowded and not met:
            self._alone.append(job.scenario)
            if done.refused:
                self._take_turns()
            else:
                self._first_tries[job.scenario] = records
            return
        self._finish(job.scenario, records)
        if job.scenario == FIRST:
            self._after_first_run(done, met, output)

    def _skip_second_tries(self) -> None:
        """Once the verdict cannot be "conformant", they are not worth the time."""
        outcomes = {record.finding.outcome for record in (*self.records.values(), *self.incidents.values())}
        if outcomes & {"failed", "inconclusive"}:
            for scenario in [each for each in self._alone if each in self._first_tries]:
                self._finish(scenario, self._first_tries[scenario])

    def _after_first_run(self, done: Done, met: list[Incident], output: str) -> None:
        finding = next(iter(done.findings.values()))
        if fatal := [each for each in met if each in (Incident.BAD_MEMBER, Incident.CRASH)]:
            self._give_up(
                _knock_on(f"The sink fails in plain play. See the check {charged_with(fatal[0], '').id}.")
            )
        elif done.refused or self.baseline is None:
            self.refusal = finding
            self._give_up(Record(Inconclusive("The sink could not be opened."), output=output, knock_on=True))

    def _abandon(self, slot: _Slot, record: Record) -> None:
        self._drop(slot)
        if slot.job:
            self._finish(slot.job.scenario, {each.id: record for each in checks_of(slot.job.scenario)})

    def _give_up(self, record: Record) -> None:
        """Nothing more can be learnt from the sink."""
        for slot in [slot for slot in self._slots if slot.job and checks_of(slot.job.scenario)[0].needs_sink]:
            self._abandon(slot, record)
        for scenario in [*self._waiting, *self._alone]:
            checks = checks_of(scenario)
            if checks[0].needs_sink and not (self.baseline and self._exempt(checks)):
                self._finish(scenario, {each.id: record for each in checks})

    def _finish(self, scenario: str, records: dict[str, Record]) -> None:
        self.records.update(records)
        self.finished.add(scenario)
        for queue in (self._waiting, self._alone):
            if scenario in queue:
                queue.remove(scenario)


def _knock_on(why: str) -> Record:
    return Record(Inconclusive(f"Not judged. {why}"), knock_on=True)
