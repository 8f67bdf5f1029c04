"""Waiting, in a way that a slow machine cannot turn into a failure."""

from collections.abc import Callable

from conformance.instruments import real, threads, waits
from conformance.instruments.threads import Wait

REAL_HOLD = 2.0
"""How long the kit holds a thread to outlast a wait that it cannot see into."""

_POLL = 0.001
_holding: set[int] = set()


class Patience:
    """A time limit that counts only time in which the machine kept running the thread that checks it."""

    def __init__(self, seconds: float, longest_tick: float = 0.03) -> None:
        self.left, self._longest_tick = seconds, longest_tick
        self._checked = real.now()

    def spent(self, weight: float = 1.0) -> bool:
        now = real.now()
        self.left -= weight * min(now - self._checked, self._longest_tick)
        self._checked = now
        return self.left <= 0


def rest(seconds: float) -> None:
    """The kit's own sleep."""
    with waits.waiting(threads.current(), Wait("kit")):
        real.sleep(max(0.0, seconds))


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true within so much patience."""
    patience = Patience(seconds)
    while not condition():
        if patience.spent():
            return False
        # Finely at first, when most waits end, and then cheaply.
        rest(min(patience.left, _POLL / 4 + (seconds - patience.left) / 10, 10 * _POLL))
    return True


def hold(until: Callable[[], object], seconds: float) -> bool:
    """`wait_for`, on a thread that is in the sink's code. Meanwhile nothing counts as a hang."""
    _holding.add(real.get_ident())
    try:
        return wait_for(until, seconds)
    finally:
        _holding.discard(real.get_ident())


def holding() -> bool:
    return bool(_holding)
