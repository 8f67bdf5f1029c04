"""Holds a render call while the rest of the sink moves."""

from collections.abc import Callable

from conformance.instruments import clock
from conformance.instruments.threads import ThreadState
from reports.model import Span


class Gate:
    """Holds the next `calls` render calls, each for `seconds`, or until `until` is true or it is opened."""

    def __init__(
        self,
        seconds: float,
        until: Callable[[], object] = lambda: False,
        *,
        calls: int = 1,
        when: Callable[[ThreadState], bool] = lambda thread: True,
    ) -> None:
        self._seconds, self._until, self._when = seconds, until, when
        self._tickets = list(range(calls))  # popping one is atomic
        self._passed: list[ThreadState] = []
        self._calls = calls
        self._open = False
        self.holder: ThreadState | None = None
        """The thread that was held last."""

    def __call__(self, thread: ThreadState, span: Span, buffer: object) -> None:
        if self._open or not self._when(thread):
            return
        try:
            self._tickets.pop()
        except IndexError:
            return
        span.held = True
        self.holder = thread
        clock.hold(lambda: self._open or self._until(), self._seconds)
        self._passed.append(thread)

    def entered(self) -> bool:
        return self.holder is not None

    def done(self) -> bool:
        return len(self._passed) == self._calls

    def open(self) -> None:
        self._open = True


def off_main(thread: ThreadState) -> bool:
    return thread.role != "main"
