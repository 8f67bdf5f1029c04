"""A stand-in for a sound card."""

import time

import numpy as np
from numpy.typing import NDArray


class ClockedDevice:
    """Plays its queue in real time, to nowhere. Like a real device, it does not make up for an underrun."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._empty_at = 0.0
        self.underruns = 0

    @property
    def queued_frames(self) -> float:
        return max(0.0, self._empty_at - time.perf_counter()) * self._sample_rate

    def write(self, block: NDArray[np.float32]) -> None:
        """Queue a `(frames, channels)` block."""
        now = time.perf_counter()
        if 0 < self._empty_at < now:
            self.underruns += 1
        self._empty_at = max(self._empty_at, now) + len(block) / self._sample_rate
