"""What the kit knows about each thread, and what the operating system says about it."""

import contextlib
import os
import sys
import threading
import time
from dataclasses import dataclass, field
from types import FrameType
from typing import Literal

from conformance.instruments import real

LINUX = sys.platform == "linux"


@dataclass(frozen=True)
class Wait:
    """A wait that the kit can see into."""

    kind: Literal["sleep", "lock", "signal", "join", "kit"]
    timeout: float | None = None
    target: object = None
    """The lock, or the thread."""


@dataclass(eq=False)
class ThreadState:
    ident: int = field(default_factory=real.get_ident)
    native_id: int = field(default_factory=threading.get_native_id)
    born: float = field(default_factory=real.now)
    role: Literal["main", "sink", "driver", "kit"] = "driver"
    """`sink` threads were started from the sink's Python code; `driver` threads came out of native code."""
    alive: bool = True
    has_rendered: bool = False
    waiting: Wait | None = None
    locks: list[object] = field(default_factory=list)
    skew: float = 0.0
    """How far this thread's clock is ahead, after waits that the kit cut short."""
    slept: float = 0.0
    """Seconds that it has asked to sleep, in all."""
    gave_up_at: tuple[str, int, str] | None = None
    """The line of the latest such wait."""
    unobserved: bool = False
    kit_frame: FrameType | None = None
    """The outermost kit function that the sink's code is now calling. Nothing below it is traced."""
    _name: str = ""

    @property
    def name(self) -> str:
        if not self._name:
            # Not `threading.current_thread`, which would register a foreign thread, under a lock.
            thread = threading._active.get(self.ident)  # type: ignore[attr-defined]
            self._name = (
                "main" if self.role == "main" else getattr(thread, "name", f"thread {self.native_id}")
            )
        return self._name

    @property
    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self.ident)

    def blocked_by(self, other: "ThreadState") -> bool:
        """Whether this thread certainly cannot go on until `other` does."""
        wait = self.waiting
        if wait is None or wait.timeout is not None:
            return False
        if isinstance(wait.target, threading.Thread):
            return wait.target.ident == other.ident
        return wait.kind == "lock" and wait.target in other.locks and other is not self


_local = threading.local()
_states: dict[int, ThreadState] = {}


def current() -> ThreadState:
    try:
        return _local.state  # type: ignore[no-any-return]
    except AttributeError:
        # A driver may give each callback a new Python thread state, on the same native thread.
        state = _states.get(threading.get_native_id()) or ThreadState()
        _local.state = _states[state.native_id] = state
        return state


def retire(state: ThreadState) -> None:
    state.alive = False
    _states.pop(state.native_id, None)


def known() -> list[ThreadState]:
    return list(_states.copy().values())


def started_by_sink(since: float = 0.0) -> list[ThreadState]:
    return [state for state in known() if state.role == "sink" and state.born >= since]


def native_ids() -> list[int]:
    """Every thread of the process on Linux, and elsewhere those that have run Python code."""
    return [int(name) for name in os.listdir("/proc/self/task")] if LINUX else list(_states.copy())


def cpu_ns(native_id: int) -> int:
    """A thread's CPU time. Where that cannot be read, a clock that always moves."""
    if LINUX:
        with contextlib.suppress(OSError):
            return time.clock_gettime_ns((~native_id << 3) | 6)  # as pthread_getcpuclockid makes it
    return int(real.now() * 1e9)


def _read(native_id: int, name: str) -> bytes:
    try:
        with open(f"/proc/self/task/{native_id}/{name}", "rb", buffering=0) as file:
            return file.read(1024) or b""
    except OSError:
        return b""


def runnable(native_id: int) -> bool:
    """Whether a thread is on a core, or in line for one. Always false outside Linux."""
    return _read(native_id, "stat").rpartition(b") ")[2].startswith(b"R")


def busy_ns(native_id: int) -> int:
    """How long a thread has been on a core or in line for one. Linux only."""
    fields = _read(native_id, "schedstat").split()
    return cpu_ns(native_id) + int(fields[1]) if fields else 0


def seconds_in_line(*chosen: int) -> float:
    """How long a busy machine has kept these threads from a core, or else all that are alive. Linux only."""
    stats = (_read(each, "schedstat").split() for each in chosen or native_ids())
    return sum(int(fields[1]) for fields in stats if fields) / 1e9
