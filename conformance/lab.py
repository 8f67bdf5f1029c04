"""What a check is given: a way to build sinks, and a line to the runner."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

from conformance.findings import Failed, Incident
from conformance.hosts.loopback import Loopback
from conformance.hosts.opaque import OpaqueCode
from conformance.hosts.page import HostedPage
from conformance.hosts.simulated_page import SimulatedPage
from conformance.instruments import real
from conformance.instruments.recorder import Source
from conformance.settings import Settings
from conformance.trial import Trial
from reports.model import SinkFacts


@dataclass
class Subject:
    """A loaded target."""

    factory: Callable[[], Callable[..., Any]]
    """Gives the constructor with its arguments bound, apart from `page` if the sink is `page_driven`."""
    page_driven: bool = False
    source_digest: str = ""
    opaque: OpaqueCode | None = None
    """Set if the sink is not Python. It has instruments of its own, in place of those that trace lines."""


@dataclass
class Baseline:
    """How the sink behaved the first time, when it had its device to itself."""

    facts: SinkFacts
    opening_seconds: float = 0.0
    """From the constructor to the first render call."""
    first_render_seconds: float = 0.0
    """From `start` to the first render call."""
    libraries: dict[str, str] = field(default_factory=dict)


class Runner(Protocol):
    def incident(self, incident: Incident, finding: Failed) -> None: ...

    def opening(self, opening: bool) -> None:
        """A sink is being opened, or that is over: it has rendered, or has been disposed."""

    def introduce(self, baseline: Baseline) -> None: ...


class Lab:
    """Lasts for one scenario."""

    def __init__(
        self, subject: Subject, settings: Settings, runner: Runner, baseline: Baseline | None, crowded: bool
    ) -> None:
        self.subject, self.settings, self.runner, self.baseline = subject, settings, runner, baseline
        self.crowded = crowded
        """Other scenarios run meanwhile. One that is inconclusive then gets another run, alone."""
        self.loopback: Loopback | None = None
        self.began = real.now()
        self.incidents: set[Incident] = set()
        self.latest: Trial | None = None
        self.spoiled = False
        """The process must not run another scenario."""

    def report(self, incident: Incident, finding: Failed) -> None:
        if incident not in self.incidents:
            self.runner.incident(incident, finding)  # first, since a scenario may end on seeing it below
            self.incidents.add(incident)

    def _page(self, audible: bool) -> HostedPage:
        if audible and self.settings.page == "chromium":
            from conformance.hosts.chromium.page import ChromiumPage  # needs an extra

            return ChromiumPage(self.settings.browser, self.settings.page_name, self.settings.scratch)
        return SimulatedPage(recording=audible)

    @contextmanager
    def trial(
        self, *, audible: bool = False, hidden: bool = False, fill: Source | None = None
    ) -> Iterator[Trial]:
        """A fresh sink, not yet started, and disposed at the end.

        An `audible` one plays on the host that the user chose, which keeps what it hears.
        """
        page = self._page(audible) if self.subject.page_driven else None
        self.runner.opening(True)
        try:
            if page and hidden:
                page.set_hidden(True)
            with self.subject.opaque.attending(self) if self.subject.opaque else nullcontext():
                trial = self.latest = Trial(self, page, fill)
                try:
                    trial.leave_if_kept_waiting()
                    yield trial
                finally:
                    trial.end()
        finally:
            self.runner.opening(False)
            if page:
                page.close()
