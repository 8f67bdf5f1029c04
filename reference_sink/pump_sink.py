"""A sink that renders on the host's main thread."""

import math

import numpy as np

from reference_sink.base import BaseSink, positive
from reference_sink.contract import AudioRender, AudioSinkSchedule
from reference_sink.device import ClockedDevice


class PumpSink(BaseSink):
    """Tops a clocked device up to `target_frames` in every pump. The target must outlast a game frame."""

    schedule = AudioSinkSchedule.HOST_PUMP

    def __init__(
        self, sample_rate: int = 48_000, channels: int = 2, block_frames: int = 256, target_frames: int = 2048
    ) -> None:
        super().__init__(sample_rate, channels)
        self._target = positive("target_frames", target_frames)
        self.latency_frames = target_frames + positive("block_frames", block_frames)
        self.device = ClockedDevice(sample_rate)
        self._block = np.zeros((block_frames, self.format.channels), np.float32)
        self._render: AudioRender | None = None

    def start(self, render: AudioRender) -> None:
        self._begin()
        self._render = render
        self.pump()

    def pump(self) -> None:
        if self._render is None:
            return
        # Counted once, so that a mixer slower than real time cannot keep the host in here.
        for _ in range(math.ceil((self._target - self.device.queued_frames) / len(self._block))):
            self._render(self._block)
            self.device.write(self._block)

    def dispose(self) -> None:
        super().dispose()
        self._render = None
