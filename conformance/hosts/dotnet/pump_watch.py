"""Rule 4: sees a managed Pump sleep or spin. Its other waits reach the watch as the kit's own."""

import statistics
import threading
import time
from types import FrameType

from System import GC
from System.Threading import Thread
from System.Threading import ThreadState as ManagedState

from conformance.instruments import real, threads
from conformance.instruments.source import Place
from conformance.instruments.threads import ThreadState
from conformance.instruments.wait_watch import Waiting, WaitWatch
from conformance.trial import FRAME

_LOOK_EVERY = 0.001
# A thread is also marked for a moment around a yield or a wait, so a sleep must be seen long, or often.
_LOOKS, _PUMPS = 4, 10
_IDLE = 30  # seconds without a pump, after which the looker ends
_SPIN_CPU, _SPIN_RATIO, _SPIN_PUMPS = 0.0005, 5, 20


class PumpWatch(WaitWatch):
    """To it, a pump is one line, interrupted by render calls and waits."""

    def __init__(self) -> None:
        super().__init__()
        self._main, self._managed = threads.current(), Thread.CurrentThread
        self._pump: Place | None = None
        self._cpu_at = self._left_at = 0.0
        self._cpu: dict[bool, list[float]] = {True: [], False: []}
        """What each pump cost, by whether the host had rested before it."""
        self._costs = self._cpu[True]
        self._slept: dict[int, int] = {}
        """For each pump that was seen asleep, at how many looks in a row."""
        self._looker: int | None = None
        self._looker_busy = self._collections = 0
        self._in_line = real.allocate_lock()  # released to wake the looker
        self._in_line.acquire()
        real.start_new_thread(self._look, ())

    def pump_begins(self, usual_seconds: float) -> None:
        self._costs = self._cpu[real.now() - self._left_at > FRAME / 2]
        self._costs.append(0.0)
        super().pump_begins(usual_seconds)

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if thread is not self._main:
            return
        if self._line:
            self._costs[-1] += time.thread_time() - self._cpu_at
        super().step(thread, frame, event)
        if self._line and self._in_line.locked():
            self._in_line.release()
        self._pump = self._line or self._pump
        self._left_at, self._cpu_at = real.now(), time.thread_time()

    def _look(self) -> None:
        """The runtime marks a thread that sleeps, and not one that a collection or the JIT holds up."""
        self._looker = threading.get_native_id()
        while self._in_line.acquire(timeout=_IDLE):
            began, pump, looks = self._line_began, self.pumps, 0
            real.sleep(_LOOK_EVERY / 3)
            while self._line and self._line_began is began:
                asleep = self._managed.ThreadState.HasFlag(ManagedState.WaitSleepJoin)
                asleep = asleep and not threads.runnable(self._main.native_id)
                looks = looks + 1 if asleep and self._line and self._line_began is began else 0
                if looks > self._slept.get(pump, 0):
                    self._slept[pump] = looks
                real.sleep(_LOOK_EVERY)

    def _idle_seconds(self) -> float:
        """The looker's own work does not count, nor a collection, whose threads sleep as they gather."""
        before, self._looker_busy = self._looker_busy, threads.busy_ns(self._looker) if self._looker else 0
        collections, self._collections = self._collections, GC.CollectionCount(0)
        idle = super()._idle_seconds() + (self._looker_busy - before) / 1e9
        return idle if collections == GC.CollectionCount(0) else 0.0

    def verdict(self) -> Waiting | None:
        slept = self._slept.copy()
        if self._pump and (len(slept) >= _PUMPS or max(slept.values(), default=0) >= _LOOKS):
            return Waiting("sleeps", self._pump, len(slept))
        if (found := super().verdict()) or not self._pump or min(map(len, self._cpu.values())) < _SPIN_PUMPS:
            return found
        # Work does not shrink when more time has passed since the last pump. A spin does.
        rested, hurried = (statistics.quantiles(self._cpu[each])[2] for each in (True, False))
        spins = hurried > max(_SPIN_CPU, _SPIN_RATIO * rested)
        return Waiting("spins until time has passed", self._pump, len(self._cpu[False])) if spins else None
