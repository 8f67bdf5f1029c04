"""Locks, sleeps, joins and clocks that the kit can see into, and whose time-outs it can bring forward.

A wait that is cut short moves its own thread's clock on by the time skipped. To that thread it is as
if the others had stood still for the whole wait, which is an interleaving that the contract allows.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, Literal

from conformance.instruments import real, threads, tracing
from conformance.instruments.source import culprit, frames, place
from conformance.instruments.threads import ThreadState, Wait

_SLICE = 0.05  # a long wait looks this often at whether it should be cut short
_SHORTENED = 0.0002
_SLOWED_BY = 0.995
_LOCKS_KEPT = 16  # a lock that is used as a one-off signal is never released
_LEAST_SKIP = 0.05  # so that a loop of tiny sleeps reaches a distant deadline too

_real_join = threading.Thread.join
_impatient: Callable[[ThreadState], bool] | None = None
_lag: tuple[float, float | None] = 0.0, None
_leapt = 0.0


def expire_early(chosen: Callable[[ThreadState], bool] | None) -> None:
    """Cut short every timed wait that the sink's code makes on the chosen threads, until called with None."""
    global _impatient
    _impatient = chosen


def caller() -> FrameType | None:
    """The frame that made the current wait."""
    stack = frames(sys._getframe())
    for frame in stack:
        if frame.f_code is _wait.__code__:
            break
    return next((frame for frame in stack if frame.f_code.co_filename != __file__), None)


@contextmanager
def waiting(thread: ThreadState, wait: Wait) -> Iterator[list[bool]]:
    satisfied = [False]
    outer, thread.waiting = thread.waiting, wait
    if watcher := tracing.observer:
        watcher.blocks(thread)
    try:
        yield satisfied
    finally:
        if watcher := tracing.observer:
            watcher.wakes(thread, satisfied[0])
        thread.waiting = outer


def _wait(wait: Wait, attempt: Callable[[float], bool]) -> bool:
    thread = threads.current()
    with waiting(thread, wait) as satisfied:
        if wait.timeout is None:
            satisfied[0] = attempt(-1)
            return satisfied[0]
        deadline = real.now() + _leapt + wait.timeout
        while True:
            left = max(0.0, deadline - real.now() - _leapt)
            hurry = (chosen := _impatient) is not None and chosen(thread) and tracing.in_sink(caller())
            satisfied[0] = attempt(min(left, _SHORTENED if hurry else _SLICE))
            if hurry and not satisfied[0]:
                thread.gave_up_at = culprit(map(place, frames(caller())))
                # The main thread's skips grow, so that it reaches any deadline while a render call is held.
                thread.skew += max(left, _LEAST_SKIP, min(thread.skew / 50, 60) * (thread.role == "main"))
            if satisfied[0] or hurry or left <= _SLICE:
                return satisfied[0]


def foreign(wait: Wait, attempt: Callable[[float], bool]) -> bool:
    """Make a wait of another runtime's. `attempt` waits for so many seconds, or for ever if that is -1."""
    return _wait(wait, attempt)


class Lock:
    """Stands in for `threading.Lock`."""

    kind: Literal["lock", "signal"] = "lock"
    _make: Any = staticmethod(real.allocate_lock)

    def __init__(self) -> None:
        self._lock = self._make()
        self._holder: ThreadState | None = None
        self.taken_off_main = 0

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        thread = threads.current()
        if not blocking or not (timeout == -1 or 0 < timeout <= threading.TIMEOUT_MAX):
            taken: bool = self._lock.acquire(blocking, timeout)
        else:
            self.taken_off_main += thread.role != "main"
            taken = self._lock.acquire(False) or _wait(
                Wait(self.kind, None if timeout == -1 else timeout, self),
                lambda seconds: self._lock.acquire(True, seconds),
            )
        if taken and self.kind == "lock":
            self._holder = thread
            thread.locks.append(self)
            del thread.locks[:-_LOCKS_KEPT]
        return taken

    def release(self) -> None:
        holder = self._holder
        if holder is not None and self in holder.locks:
            with suppress(ValueError):  # its holder may be changing the list too
                holder.locks.remove(self)
        self._lock.release()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lock"), name)


class RLock(Lock):
    """Stands in for `threading.RLock`. A `Condition` lets go of it through the two private methods."""

    _make = real.RLock

    def _release_save(self) -> Any:
        locks = threads.current().locks
        locks[:] = [lock for lock in locks if lock is not self]
        depth, _ = self._lock._release_save()
        return depth

    def _acquire_restore(self, depth: int) -> None:
        for _ in range(depth):
            self.acquire()


class Signal(Lock):
    """What a `Condition`, and so an `Event`, a `Semaphore` or a `Queue`, parks a waiter on."""

    kind = "signal"


def sleep(seconds: float, /) -> None:
    def attempt(part: float) -> bool:
        real.sleep(part)
        return False

    if 0 < seconds <= threading.TIMEOUT_MAX:
        threads.current().slept += seconds
        _wait(Wait("sleep", seconds), attempt)
    else:
        real.sleep(seconds)


def join(self: threading.Thread, timeout: float | None = None) -> None:
    def attempt(part: float) -> bool:
        _real_join(self, None if part < 0 else part)
        return not self.is_alive()

    if not attempt(0) and (timeout is None or timeout > 0):
        _wait(Wait("join", timeout, self), attempt)


def _lost() -> float:
    lost, since = _lag
    return lost if since is None else lost + _SLOWED_BY * (real.now() - since)


def lag() -> float:
    """How far `slow_clocks` and `leap` have left every clock that a sink reads behind the real one."""
    return _lost() - _leapt


def slow_clocks(slow: bool) -> None:
    global _lag
    if slow != (_lag[1] is not None):
        _lag = _lost(), real.now() if slow else None


def leap(seconds: float) -> None:
    global _leapt
    _leapt += seconds


def set_clocks_right() -> None:
    global _lag, _leapt
    _lag, _leapt = (0.0, None), 0.0


def skewed(name: str) -> Callable[[], float]:
    """A stand-in for one of the `time` module's clocks."""
    clock = getattr(time, name)
    if name.endswith("_ns"):
        return lambda: clock() + int((threads.current().skew - lag()) * 1e9)
    return lambda: clock() + threads.current().skew - lag()
