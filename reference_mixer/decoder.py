"""Reads an audio file from start to end, and says so when it is damaged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from reference_mixer.samples import check_shape, check_values

_BLOCK = 1 << 16


class _ForwardFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile seeks after each read of a seekable file, which disturbs the MP3 decoder."""
        return False


class Decoder:
    """Raises OSError for a file that cannot be opened, and ValueError for one that cannot be played."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._position = 0
        with open(self.path, "rb") as file, self._naming_the_file():
            if not file.peek(1):
                raise ValueError("the file is empty")
            self._file = _ForwardFile(os.dup(file.fileno()))
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.frames: int = self._file.frames
        with self._naming_the_file():
            check_shape(self.frames, self.channels)

    def read(self, frames: int) -> NDArray[np.float32]:
        """The next frames, as `(frames, channels)`; fewer only at the end."""
        with self._naming_the_file():
            block: NDArray[np.float32] = self._file.read(frames, "float32", always_2d=True)
            check_values(block, self._position)
            self._position += len(block)
        return block

    def read_all(self) -> NDArray[np.float32]:
        blocks = [self.read(_BLOCK)]
        while len(blocks[-1]) == _BLOCK:
            blocks.append(self.read(_BLOCK))
        return np.concatenate(blocks)

    def rewind(self) -> None:
        with self._naming_the_file():
            self._position = self._file.seek(0)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{self.path}: corrupt, or not a known format: {error.error_string}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
