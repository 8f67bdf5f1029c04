"""Lets one thread run while the others stand still, so that what the process does is that thread's doing."""

from collections.abc import Callable

from conformance.instruments import real, threads
from conformance.instruments.threads import ThreadState

_POLL = 0.0002
_BLOCKED_AFTER = 0.003  # the holder is taken to be in a wait that the kit cannot see
_LONGEST_TURN = 0.02


class Floor:
    """Threads that do not hold the floor stop at their next line. CPU clocks show if any other ran."""

    def __init__(self, interrupted: Callable[[], None]) -> None:
        self._interrupted = interrupted
        self._lock = real.allocate_lock()
        self._still: set[int] = set()
        self._others: list[int] = []
        self._listed_at = 0.0
        self._clocks: list[tuple[int, int]] = []
        self._moved_at = 0.0
        self._asked_for = False
        self.holder: ThreadState | None = None

    def leave(self, thread: ThreadState) -> None:
        with self._lock:
            if self.holder is thread:
                self.holder = None

    def stand_still(self, thread: ThreadState) -> None:
        """The thread promises to call `give_way` before it does anything more."""
        self.leave(thread)
        self._still.add(thread.native_id)

    def give_way(self, thread: ThreadState) -> None:
        """Return when no other thread holds the floor."""
        began = real.now()
        self._still.discard(thread.native_id)
        while (holder := self.holder) is not None and holder is not thread:
            self._still.add(thread.native_id)
            real.sleep(_POLL)
            self._asked_for |= real.now() - began > _LONGEST_TURN
            if real.now() - self._moved_at > _BLOCKED_AFTER:
                self._interrupted()
                self.leave(holder)
            self._still.discard(thread.native_id)

    def keeps(self, thread: ThreadState) -> bool:
        """Whether the thread holds the floor and may keep it. Asking shows that it is not blocked."""
        self._moved_at = real.now()
        return self.holder is thread and not self._asked_for

    def take(self, thread: ThreadState) -> None:
        if self.holder is thread:
            if self.keeps(thread):
                return
            self.leave(thread)
            real.sleep(5 * _POLL)
        while self.holder is not thread:
            self.give_way(thread)
            with self._lock:
                if self.holder is None:
                    self.holder, self._moved_at, self._asked_for = thread, real.now(), False
        self._let_others_stop(thread)

    def _let_others_stop(self, thread: ThreadState) -> None:
        give_up = real.now() + _LONGEST_TURN
        others = [
            each.native_id for each in threads.known() if each.role in ("main", "sink") and each is not thread
        ]
        while real.now() < give_up and (loose := self._read_clocks(others)):
            real.sleep(_POLL / 2)
            self._moved_at = real.now()
            if loose == self._read_clocks(others):
                return

    def _read_clocks(self, native_ids: list[int]) -> list[tuple[int, int]]:
        return [(each, threads.cpu_ns(each)) for each in native_ids if each not in self._still]

    def mark(self, thread: ThreadState) -> None:
        """Begin a stretch for `undisturbed` to judge."""
        if real.now() - self._listed_at > 0.001 or self._others[-1] != thread.native_id:
            self._others = [
                *(each for each in threads.native_ids() if each != thread.native_id),
                thread.native_id,
            ]
            self._listed_at = real.now()
        self._clocks = self._read_clocks(self._others[:-1])

    def undisturbed(self) -> bool:
        """Whether no other thread has run since `mark`, apart from those that stood still."""
        unmoved = all(threads.cpu_ns(each) == then for each, then in self._clocks)
        return unmoved and set(threads.native_ids()) <= set(self._others)
