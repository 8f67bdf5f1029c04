"""Runs scenarios on a loaded sink. It is the same inside a worker and inside pytest's own process."""

import traceback
from collections.abc import Callable
from typing import Any

from conformance.catalogue import checks_of
from conformance.findings import Failed, Finding, Incident, Inconclusive, Refused
from conformance.hosts.loopback import Loopback
from conformance.hosts.page import HostError
from conformance.instruments import clock, recorder, threads
from conformance.lab import Baseline, Lab, Subject
from conformance.runner import target
from conformance.runner.messages import Done, Introduced, Job, Loaded, Message, Met, Opening
from conformance.settings import Settings


class ScenarioRunner:
    def __init__(self, settings: Settings, send: Callable[[Message], None]) -> None:
        self._settings, self._send = settings, send
        self._subject: Subject | None = None
        self._loopback: Loopback | None = None

    def load(self) -> bool:
        try:
            if self._settings.loopback:  # first, since audio libraries look for devices as they are imported
                self._loopback = Loopback(self._settings.scratch)
            self._subject = target.load(self._settings)
        except (target.LoadError, HostError) as error:
            self._send(Loaded(error=str(error)))
            return False
        opaque = self._subject.opaque
        self._send(Loaded(self._subject.source_digest, fixes=opaque.fixes if opaque else {}))
        return True

    def close(self) -> None:
        if self._loopback:
            self._loopback.close()

    def incident(self, incident: Incident, finding: Failed) -> None:
        self._send(Met(incident, finding))  # at once, since the process may not live to the scenario's end

    def opening(self, opening: bool) -> None:
        self._send(Opening(opening))

    def introduce(self, baseline: Baseline) -> None:
        self._send(Introduced(baseline))

    def run(self, job: Job) -> None:
        assert self._subject
        lab = Lab(self._subject, self._settings, self, job.baseline, job.crowded)
        lab.loopback = self._loopback
        checks = checks_of(job.scenario)
        seen = _attempt(checks[0].observe, lab) if checks[0].observe else lab
        findings = {
            each.id: seen if isinstance(seen, Finding) else _attempt(each.judge, seen) for each in checks
        }
        if opaque := self._subject.opaque:
            for id, finding in findings.items():
                finding.not_examined += opaque.not_examined.get(id, [])
        for finding in findings.values():
            if isinstance(finding, Failed) and not (finding.timeline or finding.difference) and lab.latest:
                finding.timeline = lab.latest.recorder.timeline(lab.latest.recorder.now())
        clock.wait_for(lambda: lab.incidents or not recorder.unfinished, 0.5)
        # A thread that is left could disturb the next scenario, or be blamed on it.
        ended = clock.wait_for(lambda: not threads.started_by_sink(lab.began), 0.02)
        refused = any(isinstance(finding, Refused) for finding in findings.values())
        self._send(Done(findings, refused, ended and not lab.incidents and not lab.spoiled))


def _attempt(function: Callable[[Any], Any], argument: object) -> Any:
    try:
        return function(argument)
    except Finding as finding:
        return finding
    except HostError as error:
        return Inconclusive(str(error))
    except Exception:
        return Inconclusive("The kit itself failed. Please report this.", stacks=traceback.format_exc())
