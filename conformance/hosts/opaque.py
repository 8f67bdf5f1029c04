"""What the kit needs from a host whose sinks are not Python, so that their lines cannot be traced."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from conformance.instruments.stands import Stands
    from conformance.instruments.wait_watch import WaitWatch
    from conformance.lab import Lab
    from conformance.trial import Trial
    from conformance.watch import Watch


class Meter(Protocol):
    stretches: int
    """How many runs of the sink's code it has measured, each up to a render call or the end of a pump."""
    in_doubt: bool
    """It saw an allocation that may belong to a warm-up which a busy machine had drawn out."""


class OpaqueCode(Protocol):
    libraries: dict[str, str]
    """The versions of what the sink runs on."""
    not_examined: dict[str, list[str]]
    """What each check cannot see, by its id."""
    fixes: dict[str, str]
    """In place of a check's own usual fix, where that speaks of Python."""

    def attending(self, lab: "Lab") -> AbstractContextManager[None]:
        """Surrounds each sink's life, and reports to the lab what its threads die of."""

    def stands(self, trial: "Trial") -> "Stands":
        """Stands that need no tracing. Raises `NotApplicable` if there are none."""

    def wait_watch(self) -> "WaitWatch":
        """One that also sees the sleeps and spins of this host's code."""

    def metering(self, watch: "Watch") -> AbstractContextManager[Meter]:
        """Fails the watch for any `allocation` and any `file` access by a thread that it covers."""
