"""Sees the main thread sleep, wait or spin inside `pump`, whatever it waits with."""

import statistics
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from types import FrameType

from conformance.instruments import clock, real, source, threads, tracing, waits
from conformance.instruments.source import Origin, Place, origin
from conformance.instruments.threads import ThreadState

_SHORTEST_WAIT = 0.0002
_LONG_WAIT = 0.002
_SPIN_ROUNDS = 30

if sys.platform == "linux":
    import resource

    def _times_blocked() -> int:
        usage = resource.getrusage(resource.RUSAGE_THREAD)
        return usage.ru_nvcsw - usage.ru_majflt  # waiting for a page from the disk is the machine's doing

else:

    def _times_blocked() -> int:
        return 0


@dataclass
class Waiting:
    what: str
    where: Place
    pumps: int
    """How many pumps did it."""
    on_lock: bool = False


class WaitWatch(tracing.Observer):
    """Call `pump_begins` before each pump; the main thread must not enter the sink otherwise."""

    def __init__(self) -> None:
        self.pumps = 0
        self.after_stall = False
        """Such pumps are few, so any wait in one of them is telling, as a long wait is in any pump."""
        self._ran: Counter[Place] = Counter()
        self._waited: Counter[tuple[str, Place]] = Counter()
        self._telling_waits: defaultdict[Place, set[int]] = defaultdict(set)
        self._this_pump: set[Place | tuple[str, Place]] = set()
        self._line: Place | None = None
        self._line_began = (0.0, 0)
        self._busy_since = 0.0
        self._busy: dict[int, int] = {}
        self._rounds: Counter[Place] = Counter()
        self._hot = tracing.HotLoops()
        self._latest: dict[int, tuple[int, Place]] = {}  # each frame's latest line, and its offset
        self._loop: Place | None = None
        self._loop_pause = 0.0
        self._loop_rests: dict[Place, tuple[list[int], list[int]]] = {}

    def pump_begins(self, usual_seconds: float) -> None:
        self._end_loop()
        self.pumps += 1
        self._this_pump.clear()
        self._hot.clear()
        self._latest.clear()
        self._line = None
        self._loop_pause = max(0.03, 2 * usual_seconds)
        self._idle_seconds()

    def _idle_seconds(self) -> float:
        """For how long since the last call no thread of the process wanted a core, at the least.

        Waiting for the GIL or for a core leaves none, since some thread is then running or ready to.
        """
        if not threads.LINUX:
            return 0.0
        elapsed, before = real.now() - self._busy_since, self._busy
        self._busy = {each: threads.busy_ns(each) for each in threads.native_ids()}
        self._busy_since = real.now()
        if not before.keys() <= self._busy.keys():
            return 0.0
        return elapsed - sum(busy - before.get(each, 0) for each, busy in self._busy.items()) / 1e9

    def _count(self, what: str, where: Place) -> None:
        if (what, where) not in self._this_pump:
            self._this_pump.add((what, where))
            self._waited[what, where] += 1

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if thread.role != "main" or ((hot := self._hot.has(frame, event)) and not self._line):
            return
        began, blocked = self._line_began
        slow = self._line and _times_blocked() > blocked and real.now() - began > _SHORTEST_WAIT
        if self._line and slow and (idle := self._idle_seconds()) > _SHORTEST_WAIT:
            self._count("blocks in native code", self._line)
            if idle > _LONG_WAIT or self.after_stall:
                self._telling_waits[self._line].add(self.pumps)
        running = frame.f_back if event.endswith("return") else frame
        if hot or event == "kit call" or running is None or origin(running.f_code.co_filename) is Origin.KIT:
            self._line = None
            if not hot and frame.f_code.co_name == "render":
                self._end_loop()
            return
        self._line = source.culprit(map(source.place, source.frames(running)))
        if self._line and self._line not in self._this_pump:
            self._this_pump.add(self._line)
            self._ran[self._line] += 1
        if event == "call":
            self._latest.pop(id(frame), None)
        elif event == "line" and origin(frame.f_code.co_filename) is Origin.USER:
            here = source.place(frame)
            offset, previous = self._latest.get(id(frame), (-1, here))
            self._latest[id(frame)] = frame.f_lasti, here
            if frame.f_lasti <= offset:  # a jump back, from the loop's first line or to it
                self._go_round(min(previous, here))
        if real.now() - self._busy_since > _LONG_WAIT:
            self._idle_seconds()  # so that an earlier hitch is not put down to this line
        self._line_began = real.now(), _times_blocked()

    def blocks(self, thread: ThreadState) -> None:
        if thread.role == "main":
            waits.slow_clocks(False)

    def wakes(self, thread: ThreadState, satisfied: bool) -> None:
        wait = thread.waiting
        if thread.role != "main" or wait is None or wait.kind == "kit" or not tracing.in_sink(waits.caller()):
            return
        if where := source.culprit(map(source.place, source.frames(waits.caller()))):
            if not satisfied:
                self._count("sleeps" if wait.kind == "sleep" else "waits for a time-out", where)
            else:
                self._count("waits for a lock" if wait.kind == "lock" else "waits for another thread", where)
        self._idle_seconds()

    def _go_round(self, where: Place) -> None:
        """A pause in mid-loop tells a spin, which is then over, from work, which is still to do."""
        self._rounds[where] += 1
        rounds = self._rounds[where]
        if self._loop is None and rounds == 3:
            waits.slow_clocks(True)  # or tracing would use up a short wait in a few rounds
        elif self._loop is None and rounds == _SPIN_ROUNDS:
            self._loop = where
            plain, paused = self._loop_rests.setdefault(where, ([], []))
            if len(paused) < min(len(plain), 5):
                waits.slow_clocks(False)
                clock.hold(lambda: False, self._loop_pause)
                self._idle_seconds()
        elif rounds == 2 * _SPIN_ROUNDS:
            waits.slow_clocks(False)

    def _end_loop(self) -> None:
        if self._loop:
            plain, paused = self._loop_rests[self._loop]
            rests = paused if len(paused) < min(len(plain), 5) else plain
            rests.append(self._rounds[self._loop] - _SPIN_ROUNDS)
        self._loop = None
        self._rounds.clear()

    @property
    def suspicious(self) -> bool:
        return any(self._telling_waits.values())

    def verdict(self) -> Waiting | None:
        for (what, where), pumps in self._waited.most_common():
            # One brush with a mutex, or one hitch of the machine, is not a habit of the line's.
            ran = self._ran[where] or self.pumps  # a line that is not traced may have run in every pump
            habit = 2 * pumps >= ran and (pumps >= 3 or what == "waits for another thread")
            if habit or len(self._telling_waits[where]) >= 3 or what in ("sleeps", "waits for a time-out"):
                return Waiting(what, where, pumps, what == "waits for a lock")
        for where, (plain, paused) in self._loop_rests.items():
            if len(paused) == 5 and max(paused) <= 2 and statistics.median(plain) >= 15:
                return Waiting("spins until time has passed", where, len(plain) + len(paused))
        return None
