"""Sees what each line of the rendering thread allocates, even if freed at once, and which files it touches.

tracemalloc counts for the whole process, so the line is given the floor. Its traces are cleared before each
line: the peak is then what that line allocated, and a block that it resized counts in full.
"""

import functools
import sys
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Literal

from conformance.instruments import files, source, threads, tracing
from conformance.instruments.floor import Floor
from conformance.instruments.source import Origin, Place, origin
from conformance.instruments.threads import ThreadState

LINE_LIMIT = 1024
_OWN_TEMPORARIES = 128


@dataclass
class Sighting:
    kind: Literal["allocation", "file"]
    what: str
    thread: ThreadState
    stack: list[Place]


@functools.cache
def _listen_to_audit_events() -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in ("open", "mmap.__new__", "sqlite3.connect") and isinstance(tracing.observer, LineWatch):
            tracing.observer.audited(event, args)

    sys.addaudithook(audit)  # which cannot be undone


class LineWatch(tracing.Observer):
    wants_c_calls = True

    def __init__(self, watched: Callable[[ThreadState], bool], seen: Callable[[Sighting], None]) -> None:
        self._watched, self._seen = watched, seen
        self._floor = Floor(lambda: self._close(tracemalloc.get_traced_memory()[1]))
        self._files: files.OpenFiles | None = None
        self._open: list[tuple[ThreadState, FrameType, Place]] = []  # at most one line; popping is atomic
        self._entered: set[tuple[ThreadState, CodeType]] = set()
        self._peak = 0
        self._cleared: set[Place] = set()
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
        """Lines that seemed at fault whenever they ran, but always while another thread ran too."""
        return [sighting for where, sighting in self._doubts.copy().items() if where not in self._cleared]

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        held, peak = tracemalloc.get_traced_memory()
        if event.endswith("call"):
            peak -= sys.getsizeof(frame)  # which exists only because of tracing
            if (thread, frame.f_code) not in self._entered:
                self._entered.add((thread, frame.f_code))
                peak -= 6 * len(frame.f_code.co_code) + 512  # the interpreter's tables for tracing it
                held = -_OWN_TEMPORARIES - 1  # which stay, so the measurement cannot go on
        running = frame.f_back if event.endswith("return") else frame
        if running and self._goes_on(thread, running, held, peak):
            return
        if self._floor.holder is thread:
            self._close(peak)
        if self._files is None or not self._watched(thread):
            self._floor.leave(thread)
            self._floor.give_way(thread)
            return
        self.steps += 1
        if running is None or origin(running.f_code.co_filename) is Origin.KIT:
            if event != "kit call":
                self._floor.leave(thread)
        elif event != "call":
            self._measure(thread, running)

    def c_call(self, thread: ThreadState, frame: FrameType, function: Any) -> None:
        held, peak = tracemalloc.get_traced_memory()
        if self._files is None or not self._watched(thread):
            return
        what = files.access_by(function)
        if not what and self._goes_on(thread, frame, held, peak):
            return
        if self._floor.holder is thread:
            self._close(peak)
        if what:
            self._seen(Sighting("file", what, thread, _stack(frame, source.place(frame))))
        self._measure(thread, frame)

    def audited(self, event: str, args: tuple[Any, ...]) -> None:
        for thread, frame, where in self._open[:]:
            if thread is threads.current():
                if event != "mmap.__new__":
                    self._seen(Sighting("file", f"opens {args[0]!s}", thread, _stack(frame, where)))
                elif args[1] > LINE_LIMIT:
                    self._seen(
                        Sighting("allocation", f"maps {args[1]:,} bytes", thread, _stack(frame, where))
                    )

    def blocks(self, thread: ThreadState) -> None:
        self._floor.stand_still(thread)

    def wakes(self, thread: ThreadState, satisfied: bool) -> None:
        self._floor.give_way(thread)

    def _measure(self, thread: ThreadState, frame: FrameType) -> None:
        self._floor.take(thread)
        self._floor.mark(thread)
        if open_files := self._files:
            open_files.moved()
        if self._floor.holder is thread:
            self._peak = 0
            self._open.append((thread, frame, source.place(frame)))
            tracemalloc.clear_traces()

    def _goes_on(self, thread: ThreadState, frame: FrameType, held: int, peak: int) -> bool:
        """Whether the measurement is still on its line, as it is through a comprehension."""
        if tracemalloc.get_traced_memory()[0] > held + _OWN_TEMPORARIES:
            return False  # the kit has just filled a cache, which would be put down to the line
        for owner, _, (file, line, _) in self._open:
            same = owner is thread and line == frame.f_lineno and file == frame.f_code.co_filename
            if same and peak <= LINE_LIMIT and self._floor.keeps(thread):
                self._peak = max(self._peak, peak)
                tracemalloc.reset_peak()
                return True
        return False

    def _close(self, peak: int) -> None:
        try:
            thread, frame, where = self._open.pop()
        except IndexError:
            return
        if (open_files := self._files) is None:
            return
        peak, moved = max(peak, self._peak), open_files.moved()
        if peak <= LINE_LIMIT and moved is None:
            self._cleared.add(where)
            self.largest = max(self.largest, peak)
            self.small_bytes += peak
            return
        sure = self._floor.undisturbed()
        sightings = []
        if peak > LINE_LIMIT:
            sightings.append(
                Sighting("allocation", f"allocates {peak:,} bytes", thread, _stack(frame, where))
            )
        if moved is not None and (what := open_files.access_to(moved)):
            sightings.append(Sighting("file", what, thread, _stack(frame, where)))
        for sighting in sightings:
            self._seen(sighting) if sure else self._doubts.setdefault(where, sighting)


def _stack(frame: FrameType, where: Place) -> list[Place]:
    return [where, *map(source.place, source.frames(frame.f_back))]
