"""A dll as a subject of the checks."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from System import Environment
from System import Exception as ManagedError

from conformance.findings import Incident, NotApplicable
from conformance.hosts.dotnet import (
    arguments,
    assembly,
    errors,
    meter,
    places,
    rendering,
    shape,
    stands,
    system_calls,
    waiting,
)
from conformance.hosts.dotnet.pump_watch import PumpWatch
from conformance.hosts.dotnet.sink import ManagedSink
from conformance.lab import Lab, Subject
from conformance.trial import Trial

if TYPE_CHECKING:
    from conformance.watch import Watch


_FIXES = {
    "buffers-are-valid": "Pass a span whose length is a multiple of Format.Channels.",
    "rendering-does-not-allocate": "Allocate in the constructor or Start. Look for new, boxing, lambdas that "
    "capture, LINQ, strings and await, in all that the thread runs between two render calls.",
}


def _not_examined() -> dict[str, list[str]]:
    race = "A race between two lines of managed code (rules 1 and 5): the kit cannot pause a thread there."
    lock = (
        "A shared lock that is never held across render, and that either thread takes only rarely (rule 2)."
        if stands.AVAILABLE
        else "A shared lock that is never held across render (rule 2; seen on Linux only)."
    )
    native = (
        "Allocation and file access inside native libraries that the sink calls (rule 3)."
        if system_calls.AVAILABLE
        else "Native allocation, and file access that allocates nothing (rule 3; seen on Linux only)."
    )
    uncaught = "that the sink does not catch" if errors.SURVIVABLE else "on the sink's thread (needs .NET 10)"
    thrown = f"An exception out of render {uncaught}: it would end the process (rules 1 and 5)."
    return {
        "no-overlap-after-a-failure": [thrown],
        "no-overlap-under-any-interleaving": [race],
        "rendering-goes-on-during-pump": [lock],
        "rendering-does-not-allocate": [native],
        "rendering-touches-no-file": [native],
        "pump-does-not-wait": [
            "In under half of the pumps: a spin, a wait that is satisfied, or a very short sleep (rule 4)."
        ],
        "dispose-waits-for-render": [
            "A time-out of over 2 s that is polled, or kept by a timer or by native code (rule 5)."
        ],
        "no-restart-after-dispose": [thrown],
        **{f"dispose-wins-races-with-{each}": [race] for each in ("start", "play", "recovery", "shutdown")},
    }


class ManagedCode:
    """The .NET runtime as `OpaqueCode`. A process has one."""

    def __init__(self) -> None:
        self.libraries = {".NET": Environment.Version.ToString()}
        self.not_examined = _not_examined()
        self.fixes = _FIXES
        self._lab: Lab | None = None
        errors.listen(self._died)

    def _died(self, what: str, error: Any) -> None:
        lab = self._lab
        # Once the kit has thrown into a sink, the sink may pass that on in any form.
        if lab and not rendering.Thrown.on_purpose:
            fault = errors.failure(what, error)
            if lab.latest:
                lab.latest.error = fault
            lab.report(Incident.CRASH, fault)

    @contextmanager
    def attending(self, lab: Lab) -> Iterator[None]:
        if lab is not self._lab:
            self._lab, rendering.Thrown.on_purpose = lab, False
        earlier = lab.latest
        waiting.hear(True)
        try:
            yield
        finally:
            waiting.hear(False)
            lab.spoiled |= rendering.Thrown.on_purpose
            if lab.latest and lab.latest is not earlier:
                for error in errors.faulted_tasks(lab.latest.sink.instance):
                    self._died("A task", error)
            errors.collect_tasks()

    def stands(self, trial: Trial) -> stands.RandomStands:
        if not stands.AVAILABLE:
            raise NotApplicable("Only on Linux can the kit stop the main thread inside managed code.")
        return stands.RandomStands(trial)

    def wait_watch(self) -> PumpWatch:
        return PumpWatch()

    @contextmanager
    def metering(self, watch: "Watch") -> Iterator[meter.Meter]:
        with meter.metering(watch) as running:
            yield running
        self.not_examined = _not_examined()
        notes = self.not_examined["rendering-does-not-allocate"]
        if running.set_up:
            notes.append(f"{running.set_up} bytes allocated once, as the queue first filled (rule 3).")
        if running.pooled:
            notes.append("Rare, small allocations on the thread pool, which may be the pool's own (rule 3).")


_CODE = ManagedCode()


def subject(path: Path, name: str, given: dict[str, str]) -> Subject:
    try:
        maker, values = arguments.bind(assembly.makers(assembly.load(path), name), name, given)
        if maker.IsConstructor:
            shape.members(maker.DeclaringType)
    except ManagedError as error:
        raise assembly.unloadable(path, error) from None
    places.culprit(places.stack())  # the first walk is slow, and would make the first render call late
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Subject(
        lambda: partial(ManagedSink, maker, values()), source_digest=f"sha256:{digest}", opaque=_CODE
    )
