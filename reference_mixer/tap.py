"""The reader's side of a tap: the mixer's output, for a meter, a spectrum or a recorder."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from reference_mixer.engine import layout
from reference_mixer.engine.layout import CLOSE_TAP, FRESH, MAX_TAPS, OPEN_TAP
from reference_mixer.limits import MAX_TAP_SAMPLES, whole
from reference_mixer.producer import Producer
from reference_mixer.records import Record, Ring


class Tap:
    """Opening and closing are commands. Reading is for one thread at a time, which may be any."""

    def __init__(self, producer: Producer, frames: int, channels: int) -> None:
        frames = whole("frames", frames, 1, MAX_TAP_SAMPLES // channels)
        self._producer = producer
        self._record = Record.new(layout.TAP)
        self._ring = Ring(self._record["ring"], np.zeros((frames, channels), np.float32))
        self._prepare()
        if len(producer.open_taps) == MAX_TAPS:
            raise RuntimeError(f"a mixer has at most {MAX_TAPS} taps open: close one first")
        self._id, _ = producer.lend(self._record, OPEN_TAP, self._record.address)
        producer.open_taps.add(self._id)

    def _prepare(self) -> None:
        """Complete the record before rendering can see it."""

    def close(self) -> None:
        if self._id in self._producer.open_taps:
            self._producer.send(CLOSE_TAP, self._id)
            self._producer.open_taps.remove(self._id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class WindowTap(Tap):
    """The newest frames, through a triple buffer: each side owns one window, and they swap the third."""

    def _prepare(self) -> None:
        self._windows = [np.zeros_like(self._ring.items) for _ in range(3)]
        addresses = np.array([self._record.keep(window) for window in self._windows], np.int64)
        self._front = 0
        self._record.set(windows=addresses, middle=(1,), back=2)
        self._middle = self._record["middle"]

    def read(self) -> NDArray[np.float32]:
        """The window that ends with the last finished `render`. What came before the tap reads as silence."""
        if self._middle.acquire() & FRESH:
            self._front = self._middle.exchange(self._front) & ~FRESH
        return self._windows[self._front].copy()


class FifoTap(Tap):
    """Every frame, in order, as long as the reader keeps up."""

    def read(self) -> NDArray[np.float32]:
        """All frames since the last call, as `(frames, channels)`."""
        return self._ring.take()

    @property
    def dropped_frames(self) -> int:
        """How many frames found the FIFO full."""
        return self._record["dropped"].acquire()
