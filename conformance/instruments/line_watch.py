"""Sees what each line of the rendering thread allocates, even if freed at once, and which files it touches.

tracemalloc counts for the whole process, so the line is given the floor. Its traces are cleared before each
line: the peak is then what that line allocated, and a block that it resized counts in full.
"""

import functools
import struct
import sys
import sysconfig
import threading
import tracemalloc
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

from conformance.instruments import files, source, threads, tracing
from conformance.instruments.floor import Floor, Mark
from conformance.instruments.source import Origin, Place, origin
from conformance.instruments.threads import ThreadState

LINE_LIMIT = 1024
_OWN_TEMPORARIES = 128
_NOISE = 1000  # what a thread that stands still can allocate as it wakes, before it gives way


_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
_QUEUE_BYTES = (256 * struct.calcsize("P"), 512 * struct.calcsize("P"))


def _interpreters_share(peak: int) -> int:
    """Without the GIL, a thread queues objects that are another's to drop, and memory that others may read.

    Each queue grows in blocks of one size. They are the interpreter's per-thread state.
    """
    if not _FREE_THREADED or peak < min(_QUEUE_BYTES):
        return 0
    if peak in _QUEUE_BYTES:
        return peak
    alive = {each.size for each in tracemalloc.take_snapshot().traces if each.domain == 0}
    return sum(alive.intersection(_QUEUE_BYTES))


@dataclass
class Sighting:
    kind: Literal["allocation", "file"]
    what: str
    thread: ThreadState
    stack: list[Place]
    marginal: bool = False
    """So few bytes that, once in a long while, the threads that stood still could account for them."""


@functools.cache
def _listen_to_audit_events() -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if (event in files.AUDIT_EVENTS or event == "mmap.__new__") and isinstance(
            tracing.observer, LineWatch
        ):
            tracing.observer.audited(event, args)

    sys.addaudithook(audit)  # which cannot be undone


@dataclass(eq=False)
class _Line:
    """A line that is being measured."""

    thread: ThreadState
    frame: FrameType
    where: Place
    files: files.OpenFiles
    mark: Mark
    positions: dict[tuple[int, bool], int]
    peak: int = 0
    own: int = 0
    """Bytes that exist only because the line is watched."""
    running: object | None = None
    """A new token each time that the line goes on, and None while its thread is in the kit's code."""

    def sighting(self, kind: Literal["allocation", "file"], what: str, marginal: bool = False) -> Sighting:
        stack = [self.where, *map(source.place, source.frames(self.frame.f_back))]
        return Sighting(kind, what, self.thread, stack, marginal)


class LineWatch(tracing.Observer):
    wants_c_calls = True

    def __init__(self, watched: Callable[[ThreadState], bool], seen: Callable[[Sighting], None]) -> None:
        self._watched, self._seen = watched, seen
        self._floor = Floor(self._judge_blocked_line)
        self._files: files.OpenFiles | None = None
        self._lines: dict[ThreadState, _Line] = {}
        self._entered: set[tuple[ThreadState, CodeType | None]] = set()
        self._cleared: dict[Place, int] = {}  # the most that each line has allocated within the limit
        self._runs: Counter[Place] = Counter()
        self._near_misses: Counter[Place] = Counter()
        self._doubts: dict[Place, Sighting] = {}
        self.steps = 0
        self.small_bytes = 0
        self.largest = 0
        _listen_to_audit_events()

    def begin(self) -> None:
        self._files = files.OpenFiles()

    def end(self) -> None:
        self._files = None

    @property
    def doubts(self) -> list[Sighting]:
        """Lines that seemed at fault while another thread ran too, and that other runs have not cleared."""
        return [
            sighting
            for where, sighting in self._doubts.copy().items()
            if where not in self._cleared or self._runs[where] < 5  # one run can be measured in several parts
        ]

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        held, peak = tracemalloc.get_traced_memory()
        if line := self._lines.get(thread):
            line.running, peak = None, peak - line.own
        first_call = event.endswith("call") and (thread, frame.f_code) not in self._entered
        if event.endswith("call"):
            peak -= sys.getsizeof(frame)  # which exists only because of tracing
        if first_call:
            self._entered.add((thread, frame.f_code))
            peak -= 6 * len(frame.f_code.co_code) + 512  # the interpreter's tables for tracing it
        running = frame.f_back if event.endswith("return") else frame
        if line and running and not first_call and self._goes_on(line, running, held, peak):
            return
        self._judge(self._lines.pop(thread, None), peak)
        if self._files is None or not self._watched(thread):
            self._floor.leave(thread)
            self._floor.give_way(thread)
            return
        self.steps += 1
        if event == "call" and files.makes_a_log_record(frame):
            self.touches_file(thread, frame.f_back or frame, "logs")
        if running is None or origin(running.f_code.co_filename) is Origin.KIT:
            if event != "kit call":
                self._floor.leave(thread)
        elif event != "call":
            self._measure(thread, running, self._files)

    def c_call(self, thread: ThreadState, frame: FrameType, function: Any) -> None:
        held, peak = tracemalloc.get_traced_memory()
        if line := self._lines.get(thread):
            # Profiling makes a bound method for the call, and going on with the line makes a token.
            line.running, bound = None, not isinstance(getattr(function, "__self__", sys), ModuleType)
            line.own = max(line.own, bound * sys.getsizeof(function) + sys.getsizeof(object()))
            peak -= line.own
        if (open_files := self._files) is None or not self._watched(thread):
            return
        what = files.access_by(function)
        if line and not what and self._goes_on(line, frame, held, peak):
            return
        self._judge(self._lines.pop(thread, None), peak)
        if what:
            self.touches_file(thread, frame, what)
        self._measure(thread, frame, open_files, line.own if line else 0)  # the call's return makes it again

    def touches_file(self, thread: ThreadState, frame: FrameType, what: str) -> None:
        if self._files is not None and self._watched(thread):
            self._seen(Sighting("file", what, thread, list(map(source.place, source.frames(frame)))))

    def audited(self, event: str, args: tuple[Any, ...]) -> None:
        peak, thread = tracemalloc.get_traced_memory()[1], threads.current()
        if (line := self._lines.get(thread)) and line.running:
            line.running = None
            self._judge(self._lines.pop(thread, None), peak)
            if event != "mmap.__new__":
                self._seen(line.sighting("file", f"calls {event} on {args[0]!s}"))
            elif args[1] > LINE_LIMIT:
                self._seen(line.sighting("allocation", f"maps {args[1]:,} bytes"))

    def blocks(self, thread: ThreadState) -> None:
        if (thread, None) not in self._entered:
            self._entered.add((thread, None))
            self._floor.leave(thread)
            self._floor.rehearse(thread)
        self._floor.stand_still(thread)

    def wakes(self, thread: ThreadState, satisfied: bool) -> None:
        self._floor.give_way(thread)

    def _measure(
        self, thread: ThreadState, frame: FrameType, open_files: files.OpenFiles, own: int = 0
    ) -> None:
        if frame.f_code.co_filename == threading.__file__:
            return  # most of a waiting loop's lines, and all that they make is per-thread state
        self._floor.take(thread)
        mark, token = self._floor.mark(thread), object()
        line = self._lines[thread] = _Line(
            thread, frame, source.place(frame), open_files, mark, open_files.positions(), own=own
        )
        if self._floor.holder is thread:
            tracemalloc.clear_traces()
        line.running = token

    def _goes_on(self, line: _Line, frame: FrameType, held: int, peak: int) -> bool:
        """Whether the measurement is still on its line, as it is through a comprehension."""
        if line.where[1] != frame.f_lineno or line.where[0] != frame.f_code.co_filename or peak > LINE_LIMIT:
            return False
        if not self._floor.keeps(line.thread):
            return False
        if tracemalloc.get_traced_memory()[0] > held + _OWN_TEMPORARIES:
            return False  # the kit has just filled a cache, which would be put down to the line
        line.peak = max(line.peak, peak)
        tracemalloc.reset_peak()
        line.running = object()
        return True

    def _judge_blocked_line(self, thread: ThreadState) -> None:
        """Judge what a line has done so far, before other threads spoil the measurement."""
        if (line := self._lines.get(thread)) and (token := line.running):
            peak = tracemalloc.get_traced_memory()[1]
            if line.running is token:
                self._judge(line, peak, interrupting=True)

    def _judge(self, line: _Line | None, peak: int, interrupting: bool = False) -> None:
        if line is None or self._files is None:
            return
        peak, moved = max(peak, line.peak), line.files.moved(line.positions)
        peak -= _interpreters_share(peak)
        if interrupting and peak > LINE_LIMIT:
            peak -= _NOISE  # the interrupting thread has just woken, through the kit's traced code
        self._runs[line.where] += 1
        if LINE_LIMIT < peak < self._cleared.get(line.where, 0) + _NOISE:
            self._near_misses[line.where] += 1
            if 10 * self._near_misses[line.where] < self._runs[line.where]:
                peak = 0  # a line that is nearly always within the limit, and a thread that woke meanwhile
        if peak <= LINE_LIMIT and moved is None:
            self._cleared[line.where] = max(peak, self._cleared.get(line.where, 0))
            self.largest = max(self.largest, 0 if interrupting else peak)
            self.small_bytes += 0 if interrupting else max(0, peak - _OWN_TEMPORARIES)
            return
        sure = self._floor.undisturbed(line.mark, interrupting)
        sightings = []
        if peak > LINE_LIMIT:
            sightings.append(line.sighting("allocation", f"allocates {peak:,} bytes", peak < 3 * LINE_LIMIT))
        if moved is not None and (what := line.files.access_to(moved)):
            sightings.append(line.sighting("file", what))
        for sighting in sightings:
            self._seen(sighting) if sure else self._doubts.setdefault(line.where, sighting)
