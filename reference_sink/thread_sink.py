"""A sink that renders on a thread of its own."""

import threading

import numpy as np

from reference_sink.base import BaseSink, positive
from reference_sink.contract import AudioRender, AudioSinkSchedule
from reference_sink.device import ClockedDevice


class ThreadSink(BaseSink):
    """Keeps `target_frames` queued on a clocked device."""

    schedule = AudioSinkSchedule.SINK_THREAD

    def __init__(
        self, sample_rate: int = 48_000, channels: int = 2, block_frames: int = 256, target_frames: int = 768
    ) -> None:
        super().__init__(sample_rate, channels)
        self._target = positive("target_frames", target_frames)
        self.latency_frames = target_frames + positive("block_frames", block_frames)
        self.device = ClockedDevice(sample_rate)
        self._block = np.zeros((block_frames, self.format.channels), np.float32)  # rule 3: allocated once
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def start(self, render: AudioRender) -> None:
        self._begin()
        self._thread = threading.Thread(target=self._run, args=(render,), name="audio", daemon=True)
        self._thread.start()

    def _run(self, render: AudioRender) -> None:
        try:
            while not self._stop.wait((self.device.queued_frames - self._target) / self.format.sample_rate):
                render(self._block)
                self.device.write(self._block)
        except Exception as error:
            self._error = error

    def pump(self) -> None:
        if self._error is not None:  # rules 2 and 4: no lock and no work
            raise self._error

    def dispose(self) -> None:
        super().dispose()
        self._stop.set()
        if self._thread is not None:
            self._thread.join()  # rule 5: no time-out
