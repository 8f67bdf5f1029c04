"""Pauses one thread before a chosen line while the others act, and tells the story afterwards."""

from collections import defaultdict, deque
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

from conformance.instruments import clock, real, source, threads
from conformance.instruments.source import Origin, Place, origin
from conformance.instruments.threads import ThreadState
from conformance.instruments.tracing import Observer
from reports.model import SourceLine

_LINES_TOLD = 6  # for each thread, during the pause and after it


class Point(NamedTuple):
    """A line to pause before."""

    on_main: bool
    place: Place
    caller: Place | None

    @property
    def in_own_code(self) -> bool:
        return origin(self.place[0]) is Origin.USER


def point_at(thread: ThreadState, frame: FrameType) -> Point | None:
    """Lines deep in the standard library are left out: a pause there is no better than one on the way out."""
    back = frame.f_back
    caller = source.place(back) if back and origin(back.f_code.co_filename) < Origin.STANDARD else None
    if caller is None and origin(frame.f_code.co_filename) >= Origin.STANDARD:
        return None
    return Point(thread.role == "main", source.place(frame), caller)


class Survey(Observer):
    """Lists the points that run once it is armed, each with the time at which it first did."""

    def __init__(self) -> None:
        self.points: dict[Point, float] = {}
        self._armed_at: float | None = None

    def arm(self) -> None:
        self._armed_at = real.now()

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if event == "line" and self._armed_at is not None:
            point = point_at(thread, frame)
            if point and point not in self.points:
                self.points[point] = real.now() - self._armed_at


class Pause(Observer):
    """Once armed, runs `meanwhile` on the first thread that comes to a chosen line."""

    def __init__(
        self, chosen: Callable[[ThreadState, FrameType], bool], meanwhile: Callable[[ThreadState], None]
    ) -> None:
        self._chosen, self._meanwhile = chosen, meanwhile
        self._armed = False
        self._claimed = real.allocate_lock()
        self._recent: defaultdict[ThreadState, deque[Place]] = defaultdict(lambda: deque(maxlen=2))
        self._opening: list[SourceLine] = []
        self._since: dict[tuple[bool, ThreadState, Place], None] = {}
        self.thread: ThreadState | None = None
        self.resumed = False

    def arm(self) -> None:
        self._armed = True

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if event != "line":
            return
        if self._armed and self._chosen(thread, frame) and self._claimed.acquire(False):
            self._armed = False
            own = origin(frame.f_code.co_filename) is Origin.USER
            self._opening = [
                *(source.describe(where, thread.name) for where in self._recent[thread]),
                *source.blame(
                    frame, thread.name, "paused before this line" if own else "paused in this call"
                ),
            ]
            self.thread = thread
            self._meanwhile(thread)
            self.resumed = True
        if origin(frame.f_code.co_filename) is Origin.USER:
            if self.thread is None:
                self._recent[thread].append(source.place(frame))
            else:
                self._since[self.resumed, thread, source.place(frame)] = None

    def story(self, ending: list[SourceLine]) -> list[SourceLine]:
        """The few lines that ran around the pause, in order, and then `ending`."""
        told: list[SourceLine] = []
        counts: defaultdict[tuple[bool, ThreadState], int] = defaultdict(int)
        for resumed, thread, where in self._since.copy():
            counts[resumed, thread] += 1
            if counts[resumed, thread] <= _LINES_TOLD:
                goes_on = resumed and thread is self.thread and counts[resumed, thread] == 1
                told.append(source.describe(where, thread.name, "goes on" if goes_on else ""))
        lines: list[SourceLine] = []
        for line in (*self._opening, *told, *ending):
            if lines and (lines[-1].thread, lines[-1].file, lines[-1].line) == (
                line.thread,
                line.file,
                line.line,
            ):
                line.note = ", ".join(filter(None, (lines.pop().note, line.note)))
            lines.append(line)
        return lines


class OthersPaused(Observer):
    """Stops every thread but the main one before a line of the user's, until it is `over`."""

    def __init__(self, main: ThreadState, usual_seconds: float, born_after: float) -> None:
        self._main, self._usual_seconds, self._born_after = main, usual_seconds, born_after
        self._needed: set[ThreadState] = set()
        self.over = False

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if thread is self._main or thread.born < self._born_after or thread in self._needed:
            return
        if event == "line" and origin(frame.f_code.co_filename) is Origin.USER:
            stuck = standstill(self._main, self._usual_seconds)
            clock.hold(lambda: self.over or stuck(), clock.REAL_HOLD)
            self._needed.add(thread)


def at(point: Point, born_after: float) -> Callable[[ThreadState, FrameType], bool]:
    def chosen(thread: ThreadState, frame: FrameType) -> bool:
        if frame.f_lineno != point.place[1] or (thread.born < born_after and not point.on_main):
            return False
        return point_at(thread, frame) == point

    return chosen


def standstill(waiter: ThreadState, usual_seconds: float) -> Callable[[], bool]:
    """Tells the calling thread when `waiter` seems to be waiting for it, given its call's usual length.

    A wrong guess only lets the caller go early, so it may hide a race but cannot invent one.
    """
    me, patience = threads.current(), clock.Patience(0.02 + 2 * usual_seconds, longest_tick=0.004)

    def stuck() -> bool:
        return waiter.blocked_by(me) or patience.spent(0.05 if threads.runnable(waiter.native_id) else 1)

    return stuck
