"""The render function that a sink is given. It records each call, and spots those that must not happen."""

import dataclasses
import sys
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from conformance.findings import Failed, Incident
from conformance.instruments import clock, real, source, threads, tracing
from conformance.instruments.threads import ThreadState
from reference_sink.buffers import as_samples
from reports.model import SinkFacts, SourceLine, Span, Timeline

Source: TypeAlias = Callable[[NDArray[np.float32]], None]
"""Fills a flat buffer with the next frames."""
RenderHook: TypeAlias = Callable[[ThreadState, Span, Any], None]
"""Runs inside each render call, and is given the buffer as the sink passed it."""

_SPANS_KEPT = 600
_OFFLINE_REST = 0.02  # at most, in each call, so that an offline sink's thread does not soon run out of work


unfinished: set[int] = set()
"""The render calls in flight, of every sink. Each may be about to report an incident."""


class Recorder:
    def __init__(self, facts: SinkFacts, fill: Source, report: Callable[[Incident, Failed], None]) -> None:
        self._facts, self._fill, self._report = facts, fill, report
        self._lock = real.RLock()  # a signal handler may render while its thread is in here
        self._in_flight: dict[int, tuple[ThreadState, FrameType | None]] = {}
        self._frames_dropped = 0
        self._reported: set[Incident] = set()
        self.spans: deque[Span] = deque()
        self.hooks: list[RenderHook] = []
        self.epoch = real.now()
        """Just before `start`. Spans count from here."""
        self.host_call: str | None = None
        """What the main thread is calling on the sink."""
        self.disposed_at: float | None = None
        self.calls = 0
        self.frames = 0
        self.largest_block = 0
        self.first_at: float | None = None
        self.latest_at = 0.0
        self.latest_thread: ThreadState | None = None
        self.latest_site: list[source.Place] = []
        self.thread_changes = 0
        self.calls_off_main = 0

    def now(self) -> float:
        return real.now() - self.epoch

    def render(self, buffer: Any) -> None:
        thread, caller = threads.current(), sys._getframe().f_back
        tracing.adopt(thread, sys._getframe())
        thread.has_rendered = True
        with self._lock:
            span = Span("render", thread.name, self.now(), None)
            others, disposed_at = list(self._in_flight.values()), self.disposed_at
            self._in_flight[id(span)] = thread, caller
            unfinished.add(id(span))
        try:
            try:  # in flight already, since taking a view of a buffer can run the sink's code
                samples, fault = as_samples(buffer, self._facts.channels), None
                span.frames = len(samples) // self._facts.channels
            except (TypeError, ValueError) as error:
                span.frames, fault = self._frames_meant(buffer), str(error)
            with self._lock:
                self._add(span)
                if span.frames or fault:  # an empty call is allowed, but it is not a sign of life
                    self._count(thread, span)
                    self.latest_site = [source.place(caller)] if caller else []
                if not fault:
                    self._fill(samples)
            if fault:
                self._fail(Incident.BAD_BUFFER, f"render was given a bad buffer: {fault}.", thread, caller)
            self._judge(thread, caller, others, disposed_at)
            for hook in self.hooks:
                hook(thread, span, buffer)
            if self._facts.offline and thread.role != "main" and not self._waited_for():
                clock.rest(min(span.frames / self._facts.sample_rate, _OFFLINE_REST))
        finally:
            with self._lock:
                del self._in_flight[id(span)]
                unfinished.discard(id(span))
                span.end = self.now()

    def _waited_for(self) -> bool:
        """Whether the main thread may be waiting for an offline sink's thread to finish its work."""
        return self.host_call == "dispose" or (self.host_call == "start" and self.now() > clock.REAL_HOLD)

    def _frames_meant(self, buffer: Any) -> int:
        """The size of a bad buffer, never too high, so that the other rules can still be judged."""
        try:
            view = memoryview(buffer)
        except TypeError:
            return 0
        return view.nbytes // (4 if view.itemsize == 1 else view.itemsize) // self._facts.channels

    def _add(self, span: Span) -> Span:
        if len(self.spans) == _SPANS_KEPT:
            self._frames_dropped += self.spans.popleft().frames
        self.spans.append(span)
        return span

    def _count(self, thread: ThreadState, span: Span) -> None:
        self.frames += span.frames
        self.largest_block = max(self.largest_block, span.frames)
        self.thread_changes += self.latest_thread not in (None, thread)
        self.calls_off_main += thread.role != "main"
        self.latest_thread, self.latest_at = thread, span.begin
        if self.first_at is None:
            self.first_at = span.begin
        self.calls += 1

    def _judge(
        self,
        thread: ThreadState,
        caller: FrameType | None,
        others: list[tuple[ThreadState, FrameType | None]],
        disposed_at: float | None,
    ) -> None:
        if others:
            other, frame = others[0]
            how = "re-entered" if other is thread else f"overlapped one on '{other.name}'"
            first = source.blame(frame, other.name, "still inside render")
            self._fail(Incident.OVERLAP, f"A render call on '{thread.name}' {how}.", thread, caller, first)
        if disposed_at is not None:
            delay = (self.now() - disposed_at) * 1000
            message = f"A render call began {delay:.1f} ms after dispose had returned."
            self._fail(Incident.LATE_RENDER, message, thread, caller)
        elif wrong := self._wrong_place(thread):
            self._fail(
                Incident.WRONG_THREAD, f"A {self._facts.schedule} sink rendered {wrong}.", thread, caller
            )

    def _wrong_place(self, thread: ThreadState) -> str | None:
        if self._facts.schedule == "SINK_THREAD":
            return "inside pump" if thread.role == "main" and self.host_call == "pump" else None
        if thread.role != "main":
            return f"on '{thread.name}', which is not the main thread"
        if self.host_call not in ("start", "pump"):
            return f"outside start and pump (in {self.host_call or 'a signal handler'})"
        return None

    def _fail(
        self,
        incident: Incident,
        message: str,
        thread: ThreadState,
        caller: FrameType | None,
        before: list[SourceLine] | None = None,
    ) -> None:
        if incident in self._reported:  # describing each one would slow the sink until its calls pile up
            return
        began = self.renders()[-1].begin
        lines = [*(before or []), *source.blame(caller, thread.name, "calls render")]
        self._report(incident, Failed(message, lines, timeline=self.timeline(began)))
        self._reported.add(incident)

    @property
    def in_flight(self) -> bool:
        return bool(self._in_flight)

    def begin(self, name: str) -> Span:
        """Record a call of the host's."""
        with self._lock:
            return self._add(Span(name, "main", self.now(), None))

    def mark_disposed(self) -> list[SourceLine] | None:
        """From now on no render call may begin. If one is in flight, returns where it was made."""
        with self._lock:
            if self.disposed_at is None:
                self.disposed_at = self.now()
            for thread, frame in self._in_flight.values():
                return source.blame(frame, thread.name, "still inside render")
        return None

    def renders(self) -> list[Span]:
        with self._lock:
            return [span for span in self.spans if span.name == "render"]

    def timeline(self, focus: float | None = None) -> Timeline:
        with self._lock:
            return Timeline([dataclasses.replace(span) for span in self.spans], self._frames_dropped, focus)
