"""Keeps the kit's own cost from trapping a sink in a loop that renders until its queue is full.

With small blocks, a watched render call can take longer than its block plays, and that loop never ends.
"""

import time

from conformance.instruments import real, threads, waits
from conformance.instruments.recorder import Recorder
from conformance.instruments.threads import ThreadState
from reports.model import SinkFacts, Span

_SLOW_CLOCKS_AFTER = 0.05
_STOP_WATCHING_AFTER = 0.5  # for a queue that is drained by something other than Python's clocks
_LONGEST = 10.0  # seconds of a dispose, after which it gets no more help


class Outpaced(BaseException):
    """Thrown through the sink, as a last resort."""


class Chase:
    """A render hook, for the length of one call of the host's."""

    def __init__(self, facts: SinkFacts, limit: float) -> None:
        self._facts, self._limit = facts, limit
        self._began = real.now(), time.thread_time(), threads.current().slept
        self._calls = self._frames = 0

    def __call__(self, thread: ThreadState, span: Span) -> None:
        self._calls, self._frames = self._calls + 1, self._frames + span.frames
        seconds, rate = real.now() - self._began[0], self._facts.sample_rate
        if self._calls < 16 or seconds < _SLOW_CLOCKS_AFTER or self._facts.offline:
            return
        # Neither a burst, which gets ahead of the clock, nor a wait for the device, which costs little.
        behind = 0 < self._frames < self._facts.latency_frames + seconds * rate
        cpu, slept = time.thread_time() - self._began[1], thread.slept - self._began[2]
        if behind and cpu > max(0.05 * self._frames / rate, slept):
            waits.slow_clocks(True)
            thread.unobserved = cpu > _STOP_WATCHING_AFTER
            if seconds > self._limit:
                raise Outpaced

    @staticmethod
    def end(thread: ThreadState) -> None:
        waits.slow_clocks(False)
        thread.unobserved = False


class CatchingUp:
    """A render hook, for the length of a `dispose` that may be waiting for a thread caught in such a loop."""

    def __init__(self, recorder: Recorder, facts: SinkFacts) -> None:
        self._recorder, self._facts, self._began = recorder, facts, real.now()
        self._latest: dict[ThreadState, tuple[float, float]] = {}

    def __call__(self, thread: ThreadState) -> float:
        """If the thread is caught, set the clocks back towards where it has got to. Returns by how much."""
        now, busy = real.now(), threads.busy_ns(thread.native_id) / 1e9
        then, busy_then = self._latest.get(thread, (now, busy))
        self._latest[thread] = now, busy
        if 2 * (busy - busy_then) <= now - then or not _STOP_WATCHING_AFTER < now - self._began < _LONGEST:
            return 0.0
        played = self._recorder.frames - self._facts.latency_frames - 2 * self._recorder.largest_block
        behind = self._recorder.now() - waits.lag() - played / self._facts.sample_rate
        # In steps, since the sink may count from a later moment than `start`.
        step = max(0.0, min(behind, 10 * (busy - busy_then)))
        waits.leap(-step)
        thread.unobserved = True
        return step
