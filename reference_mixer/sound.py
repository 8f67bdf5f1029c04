"""A sound in memory."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reference_mixer.engine import layout
from reference_mixer.records import Record, aligned_zeros
from reference_mixer.samples import check_shape, check_values
from reference_sink.contract import AudioFormat

_MIN_PERIOD = 1024
"""A shorter sound is stored several times over, so that looping it seldom interrupts the inner loop."""


class Sound:
    """Mono or stereo float samples, `(frames,)` or `(frames, channels)`. It keeps its own copy."""

    def __init__(self, samples: ArrayLike, sample_rate: int) -> None:
        given = np.asarray(samples)
        if given.dtype.kind != "f":
            advice = ": divide integer samples by their full scale" if given.dtype.kind in "iu" else ""
            raise TypeError(f"samples must be floats from -1 to 1, not {given.dtype}{advice}")
        if given.ndim not in (1, 2):
            raise ValueError(
                f"samples must have the shape (frames,) or (frames, channels), not {given.shape}"
            )
        given = given[:, None] if given.ndim == 1 else given
        frames, channels = given.shape
        check_shape(frames, channels)
        check_values(given)
        self._sample_rate = AudioFormat(sample_rate, channels).sample_rate

        period = frames * -(-_MIN_PERIOD // frames)
        stored = aligned_zeros((period + 3) * channels, np.float32).reshape(-1, channels)
        stored[:period].reshape(-1, frames, channels)[:] = given
        stored[period], stored[period + 1] = given[0], given[-1]
        stored.flags.writeable = False
        self._samples = stored[:frames]
        self._source = Record.new(
            layout.SOURCE,
            samples=stored,
            channels=channels,
            length=frames,
            period=period,
            last_frame=stored[period + 1 :],
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Decode a whole WAV, FLAC, Ogg or MP3 file, or any other that libsndfile reads."""
        from reference_mixer.decoder import Decoder

        with Decoder(path) as decoder:
            return cls(np.concatenate(list(decoder.blocks())), decoder.sample_rate)

    @property
    def samples(self) -> NDArray[np.float32]:
        """Read-only, as `(frames, channels)`."""
        return self._samples

    @property
    def sample_rate(self) -> int:
        return self._sample_rate

    @property
    def frames(self) -> int:
        return len(self._samples)

    @property
    def channels(self) -> int:
        return int(self._samples.shape[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._samples, self._sample_rate)

    def __repr__(self) -> str:
        return f"<Sound: {self.frames:,} frames of {self.channels} channel(s) at {self.sample_rate:,} Hz>"
