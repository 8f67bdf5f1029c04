"""A page with the strictest autoplay policy of today's browsers, and no browser."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.hosts.page import HostedPage, copy_block
from conformance.instruments import real, waits
from reference_sink import AudioFormat
from reference_sink.page import ContextState


class SimulatedContext:
    """Plays one period at a time, by the clock."""

    period_frames = 128

    def __init__(self, page: HostedPage, format: AudioFormat) -> None:
        self._page = page
        self._format = format
        self._lock = real.allocate_lock()
        self._blocks: list[NDArray[np.float32]] = []
        self._posted = 0
        self._played = 0
        self._played_until = real.now() - waits.lag()
        self._has_run = page.in_gesture
        self.state: ContextState = "running" if page.in_gesture else "suspended"

    def _advance(self) -> None:
        now = real.now() - waits.lag()
        if self.state != "running":
            self._played_until = now
            return
        due = int((now - self._played_until) * self._format.sample_rate)
        due -= due % self.period_frames
        self._played_until += due / self._format.sample_rate
        self._played = min(self._posted, self._played + due)

    @property
    def queued_frames(self) -> int:
        with self._lock:
            self._advance()
            return self._posted - self._played

    @property
    def backlog_frames(self) -> int:
        return self.queued_frames

    def post(self, block: Any) -> None:
        samples = copy_block(block, self._format.channels)
        with self._lock:
            self._advance()
            self._posted += len(samples) // self._format.channels
            if self._page.recording:
                self._blocks.append(samples)

    def _become(self, state: ContextState) -> None:
        with self._lock:
            self._advance()
            if self.state != "closed":
                self.state = state

    def resume(self) -> None:
        if self._page.in_gesture or self._has_run:
            self._has_run = True
            self._become("running")

    def suspend(self) -> None:
        self._become("suspended")

    def close(self) -> None:
        self._become("closed")

    def played(self) -> NDArray[np.float32]:
        with self._lock:
            self._advance()
            posted = np.concatenate([np.empty(0, np.float32), *self._blocks])
            return posted.reshape(-1, self._format.channels)[: self._played]


class SimulatedPage(HostedPage):
    name = "simulated page"

    def _new_context(self, format: AudioFormat) -> SimulatedContext:
        return SimulatedContext(self, format)
