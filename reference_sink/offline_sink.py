"""A sink that renders to memory."""

import os

import numpy as np
from numpy.typing import NDArray

from reference_sink.base import BaseSink, positive
from reference_sink.contract import AudioRender, AudioSinkSchedule


class OfflineSink(BaseSink):
    """Renders one simulation step a pump, as fast as it is pumped, and keeps it all."""

    schedule = AudioSinkSchedule.HOST_PUMP
    latency_frames = 0
    offline = True

    def __init__(self, sample_rate: int = 48_000, channels: int = 2, steps_per_second: int = 60) -> None:
        super().__init__(sample_rate, channels)
        self.steps_per_second = positive("steps_per_second", steps_per_second)
        self._blocks: list[NDArray[np.float32]] = []
        self._frames = 0
        self._render: AudioRender | None = None

    def start(self, render: AudioRender) -> None:
        self._begin()
        self._render = render

    def pump(self) -> None:
        if self._render is None:
            return
        end = (len(self._blocks) + 1) * self.format.sample_rate // self.steps_per_second
        block = np.empty((end - self._frames, self.format.channels), np.float32)
        self._render(block)
        self._blocks.append(block)
        self._frames = end

    def dispose(self) -> None:
        super().dispose()
        self._render = None

    @property
    def samples(self) -> NDArray[np.float32]:
        """Everything rendered so far, as `(frames, channels)`."""
        return np.concatenate([np.empty((0, self.format.channels), np.float32), *self._blocks])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything rendered so far to a 32-bit float WAV file."""
        import soundfile

        with open(path, "wb") as file:
            soundfile.write(file, self.samples, self.format.sample_rate, format="WAV", subtype="FLOAT")
