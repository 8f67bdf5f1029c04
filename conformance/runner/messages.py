"""What passes between the runner and whatever runs its scenarios."""

from dataclasses import dataclass, field
from typing import TypeAlias

from conformance.findings import Finding, Incident
from conformance.lab import Baseline


@dataclass
class Job:
    scenario: str
    baseline: Baseline | None = None
    crowded: bool = False


@dataclass
class Beat:
    """The worker's interpreter runs, and no call into the sink is stuck."""


@dataclass
class Loaded:
    source_digest: str = ""
    error: str | None = None
    fixes: dict[str, str] = field(default_factory=dict)
    """By check id, in place of the catalogue's."""


@dataclass
class Opening:
    opening: bool


@dataclass
class Introduced:
    baseline: Baseline


@dataclass
class Met:
    incident: Incident
    finding: Finding
    fatal: bool = False
    """The worker is gone."""
    hung: bool = False


@dataclass
class Done:
    findings: dict[str, Finding] = field(default_factory=dict)
    """By check id."""
    refused: bool = False
    reusable: bool = False


Message: TypeAlias = Beat | Loaded | Opening | Introduced | Met | Done
KINDS: dict[str, type[Message]] = {
    kind.__name__: kind for kind in (Beat, Loaded, Opening, Introduced, Met, Done)
}
