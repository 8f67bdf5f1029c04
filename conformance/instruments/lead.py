"""How far rendering runs ahead of the clock, and how evenly."""

import math
import statistics
from collections import deque

from conformance.instruments.recorder import Recorder
from conformance.instruments.threads import ThreadState
from reports.model import SinkFacts, Span

DRIFT = 0.01


class Lead:
    """Hooks into a recorder, and keeps running figures, so that its memory is constant."""

    def __init__(self, recorder: Recorder, facts: SinkFacts) -> None:
        self._recorder, self._facts = recorder, facts
        self._blocks: deque[int] = deque(maxlen=8)  # so that one huge prefill does not count as "one block"
        self._early: list[float] = []
        self._margins: deque[float] = deque(maxlen=16)  # the least of each window
        self._window_ends = 0.0
        self._frames = 0
        self._empty_at = 0.0
        self._underruns = 0
        self._previous: Span | None = None
        self._squared_jitter = 0.0
        self.furthest = -math.inf
        self.excess = -math.inf
        """The most lead that one block and drift do not account for."""
        self.ideal_excess = -math.inf
        """The same for the queue of an ideal device, in which no delay hides anything."""
        self.worst_lead = 0.0
        self.worst_at = 0.0
        recorder.hooks.insert(0, self._on_render)

    def _on_render(self, thread: ThreadState, span: Span, buffer: object) -> None:
        rate = self._facts.sample_rate
        self._blocks.append(span.frames)
        self._frames += span.frames
        lead = self._frames - span.begin * rate
        excess = lead - max(self._blocks) - span.begin * rate * DRIFT
        if len(self._early) < 64:
            self._early.append(excess)
        self.furthest = max(self.furthest, lead)
        if excess > self.excess:
            self.excess, self.worst_lead, self.worst_at = excess, lead, span.begin
        # The queue of an ideal device, which began to play at the first render call.
        if self._previous:
            self._note_margin(span.begin)
            self._underruns += span.begin > self._empty_at
            self._squared_jitter += (span.begin - self._previous.begin - self._previous.frames / rate) ** 2
        self._empty_at = max(self._empty_at, span.begin) + span.frames / rate
        self._previous = span
        self.ideal_excess = max(self.ideal_excess, excess - lead + (self._empty_at - span.begin) * rate)

    def _note_margin(self, now: float) -> None:
        """A sink may render in bursts, so each window is long enough to hold the start of one."""
        margin = max(0.0, self._empty_at - now)
        if now >= self._window_ends:
            self._margins.append(margin)
            self._window_ends = now + self._facts.latency_frames / self._facts.sample_rate / 2
        self._margins[-1] = min(self._margins[-1], margin)

    def mostly_over(self, latency: int) -> bool:
        """Whether the lead is past the latency from the outset, and not only at a peak."""
        return statistics.median(self._early) > latency

    @property
    def margin(self) -> float:
        """The seconds of audio that are usually still queued when the queue is at its lowest."""
        return statistics.median(self._margins) if self._margins else 0.0

    def measurements(self) -> dict[str, float]:
        recorder = self._recorder
        seconds = recorder.latest_at - (recorder.first_at or 0.0)
        still_queued = (self._empty_at - recorder.latest_at) * self._facts.sample_rate
        return {
            "furthest ahead of the clock (frames)": round(self.furthest),
            "rate (frames per second)": round((self._frames - still_queued) / seconds) if seconds else 0,
            "jitter (ms)": round(1000 * math.sqrt(self._squared_jitter / max(1, recorder.calls - 1)), 2),
            "underruns of an ideal device (count)": self._underruns,
        }
