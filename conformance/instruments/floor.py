"""Lets one thread run while the others stand still, so that what the process does is that thread's doing."""

from collections.abc import Callable
from typing import NamedTuple

from conformance.instruments import real, threads
from conformance.instruments.threads import ThreadState

_POLL = 0.0002
_BLOCKED_AFTER = 0.003  # the holder is taken to be in a wait that the kit cannot see
_LONGEST_TURN = 0.02


class Mark(NamedTuple):
    turn: int
    everyone: list[int]
    clocks: list[tuple[int, int]]


class Floor:
    """Threads that do not hold the floor stop at their next line. CPU clocks show if any other ran."""

    def __init__(self, interrupted: Callable[[ThreadState], None]) -> None:
        """`interrupted` is called by a thread that has taken the floor from a blocked one, with that one."""
        self._interrupted = interrupted
        self._lock = real.allocate_lock()
        self._still: dict[int, bool] = {}  # not a set, which allocates as members come and go
        self._everyone: list[int] = []
        self._listed_at = 0.0
        self._turn = 0
        self._moved_at = 0.0
        self._asked_for = False
        self.holder: ThreadState | None = None

    def _pass(self, old: ThreadState | None, new: ThreadState | None) -> bool:
        with self._lock:
            if self.holder is not old:
                return False
            self._turn += 1
            self.holder, self._moved_at, self._asked_for = new, real.now(), False
            return True

    def leave(self, thread: ThreadState) -> None:
        if self.holder is thread:
            self._pass(thread, None)

    def rehearse(self, thread: ThreadState) -> None:
        """Run, to no effect, what a thread that stands still may come to run. A first run can allocate."""
        self._pass(thread, thread)
        self._interrupted(thread)
        self.give_way(thread)

    def stand_still(self, thread: ThreadState) -> None:
        """The thread promises to call `give_way` before it does anything more."""
        self.leave(thread)
        self._still[thread.native_id] = True

    def give_way(self, thread: ThreadState) -> None:
        """Return when no other thread holds the floor."""
        began = real.now()
        self._still[thread.native_id] = False
        while (holder := self.holder) is not None and holder is not thread:
            self._still[thread.native_id] = True
            real.sleep(_POLL)
            self._asked_for |= real.now() - began > _LONGEST_TURN
            if real.now() - self._moved_at > _BLOCKED_AFTER and self._pass(holder, thread):
                self._interrupted(holder)
                self.leave(thread)
            self._still[thread.native_id] = False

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
            self._pass(None, thread)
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
        return [(each, threads.cpu_ns(each)) for each in native_ids if not self._still.get(each)]

    def mark(self, thread: ThreadState) -> Mark:
        """Begin a stretch for `undisturbed` to judge."""
        turn = self._turn if self.holder is thread else -2
        if real.now() - self._listed_at > 0.001:
            self._everyone, self._listed_at = threads.native_ids(), real.now()
        everyone = self._everyone
        return Mark(
            turn, everyone, self._read_clocks([each for each in everyone if each != thread.native_id])
        )

    def undisturbed(self, mark: Mark, interrupting: bool) -> bool:
        """Whether the floor has been held ever since the mark, and every other thread has stood still."""
        unmoved = all(threads.cpu_ns(each) == then for each, then in mark.clocks)
        return (
            unmoved
            and set(threads.native_ids()) <= set(mark.everyone)
            and mark.turn + interrupting == self._turn
        )
