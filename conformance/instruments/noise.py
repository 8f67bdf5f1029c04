"""What the kit plays: noise too quiet to hurt, in which every frame can be told from every other."""

import functools
import random

import numpy as np
from numpy.typing import NDArray

STEP = 1 / 32768
"""One step of 16-bit audio. Every sample is a multiple of it, so a 16-bit device can play it exactly."""
LOUD = 256
"""A gain for output that reaches no ear, at which clipping and limiting show too."""

_PERIOD = 262_139  # samples; a prime, so that frames repeat only after as many frames


@functools.cache
def _table() -> NDArray[np.float32]:
    """Up to 96 steps, which is -50.7 dBFS."""
    draws = np.frombuffer(random.Random(0).randbytes(_PERIOD), np.uint8).astype(np.int32)
    steps = (draws // 2 * 93 // 128 + 4) * (draws % 2 * 2 - 1)  # too far from 0 to be rounded to silence
    return (steps * STEP).astype(np.float32)


class Noise:
    """Fills each buffer with the next part of one endless signal."""

    def __init__(self, gain: int = 1) -> None:
        self._table = _table() if gain == 1 else _table() * np.float32(gain)
        self._position = 0

    def __call__(self, samples: NDArray[np.float32]) -> None:
        while len(samples):
            part = self._table[self._position : self._position + len(samples)]
            # Through a memoryview, since numpy would let go of the GIL and so stir the sink's threads.
            samples[: len(part)].data.cast("B")[:] = part.data.cast("B")
            self._position = (self._position + len(part)) % _PERIOD
            samples = samples[len(part) :]


def noise(frames: int, channels: int, gain: int = 1) -> NDArray[np.float32]:
    """The first frames of that signal."""
    samples = np.empty(frames * channels, np.float32)
    Noise(gain)(samples)
    return samples.reshape(frames, channels)
