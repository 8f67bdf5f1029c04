"""What a check concludes, and what the kit watches for in every scenario."""

from dataclasses import dataclass, field
from enum import StrEnum

from reports.model import Outcome, SampleDifference, SourceLine, Timeline


@dataclass(eq=False)
class Finding(Exception):
    """A headline and its evidence. A check returns one; code below a check raises one to end it early."""

    message: str
    lines: list[SourceLine] = field(default_factory=list)
    measurements: dict[str, float] = field(default_factory=dict)
    timeline: Timeline | None = None
    difference: SampleDifference | None = None
    stacks: str = ""
    yields_to: list[str] = field(default_factory=list)
    """Rules or checks whose failure would explain this one, which then counts as inconclusive."""
    not_examined: list[str] = field(default_factory=list)
    heard: str | None = None
    outcome: Outcome = "inconclusive"


@dataclass(eq=False)
class Passed(Finding):
    outcome: Outcome = "passed"


@dataclass(eq=False)
class Failed(Finding):
    outcome: Outcome = "failed"


@dataclass(eq=False)
class NotApplicable(Finding):
    outcome: Outcome = "not_applicable"


class Inconclusive(Finding):
    """It could not be judged. The message says why."""


class Refused(Inconclusive):
    """The sink did not open: its constructor or first `start` raised, or it never rendered."""


class Starved(Inconclusive):
    """The sink stopped rendering."""


class Incident(StrEnum):
    """A fault that any scenario may meet. It is charged to the check that watches for it."""

    BAD_MEMBER = "bad member"
    BAD_BUFFER = "bad buffer"
    CRASH = "crash"
    OVERLAP = "overlap"
    BLOCKED_BY_RENDER = "blocked by render"
    WRONG_THREAD = "wrong thread"
    PUMP_HANG = "pump hang"
    LATE_RENDER = "late render"
    DISPOSE_HANG = "dispose hang"
