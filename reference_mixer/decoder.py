"""Reads an audio file from start to end, and says so when it is damaged."""

import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from reference_mixer.samples import check_shape, check_values
from reference_sink.contract import AudioFormat

_BLOCK = 1 << 16
_UNKNOWN_LENGTH = (1 << 63) - 1
_PLACEHOLDER_SIZES = range(0x7F00_0000, 1 << 32)  # what a program that writes to a pipe puts in a header
_SIZE_IN_LOG = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_MP3_FRAME_START = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")


class _ForwardFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile seeks after each read of a seekable file, which disturbs the MP3 decoder."""
        return False


class Decoder:
    """Raises OSError for a file that cannot be opened, and ValueError for one that cannot be played."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._bytes = open(self.path, "rb", buffering=0)  # noqa: SIM115
        self._close_bytes = weakref.finalize(self, self._bytes.close)
        self._close_bytes.atexit = False  # a thread may still be decoding
        with self._naming_the_file():
            if not self._bytes.read(1):
                raise ValueError("the file is empty")
            has_mp3_length = _has_mp3_length(self._bytes)
        self.rewind()
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self._guessed = self._file.format == "MP3" and not has_mp3_length
        self.frames: int | None = (
            None if self._guessed or self._file.frames == _UNKNOWN_LENGTH else self._file.frames
        )
        """As the file states it, if it does."""
        with self._naming_the_file():
            if _is_cut_short(self._file.extra_info):
                raise ValueError("the file is truncated: it ends before its audio does")
            check_shape(_BLOCK if self.frames is None else self.frames, self.channels)
            AudioFormat(self.sample_rate, self.channels)

    def rewind(self) -> None:
        """Begin anew, which, unlike seeking, works for every format."""
        self._bytes.seek(0)
        self._position = 0
        with self._naming_the_file():
            # libsndfile closes a descriptor that it cannot make sense of, so it gets its own.
            self._file = _ForwardFile(os.dup(self._bytes.fileno()))

    def read(self, frames: int) -> NDArray[np.float32]:
        """The next frames, as `(frames, channels)`; fewer only at the end."""
        with self._naming_the_file():
            wanted = min(frames, self._file.frames - self._position)  # a tag may follow the audio
            block: NDArray[np.float32] = self._file.read(wanted, "float32", always_2d=True)
            check_values(block, self._position)
            self._position += len(block)
            if len(block) < frames:
                self._check_end()
        return block

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        while len(block := self.read(_BLOCK)):
            yield block

    def _check_end(self) -> None:
        if self.frames is not None and self._position < self.frames:
            raise ValueError(
                f"the file is truncated or corrupt: {self._position:,} of its {self.frames:,} frames decode"
            )
        check_shape(self._position, self.channels)
        if self._guessed and self._position == self._file.frames:
            place = self._bytes.tell()
            unread = self._bytes.read(1 << 14)
            self._bytes.seek(place)
            if _MP3_FRAME_START.match(unread) and len(_MP3_FRAME_START.findall(unread)) > 2:
                raise ValueError(
                    "this MP3 does not state its length, and libsndfile stops before its end: encode it again"
                )

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            reason = f"libsndfile says: {error.error_string}"
            raise ValueError(
                f"{self.path}: the file is corrupt, or not in a known format ({reason})"
            ) from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._close_bytes()


def _is_cut_short(log: str) -> bool:
    """libsndfile plays what is left of a truncated file, and mentions the loss only in its log."""
    sizes = [(int(stated), int(found)) for stated, found in _SIZE_IN_LOG.findall(log)]
    return ("lacks an end-of-stream bit" in log and "Junk after the last page" in log) or any(
        stated > found + 1 and stated not in _PLACEHOLDER_SIZES for stated, found in sizes
    )


def _has_mp3_length(file: BinaryIO) -> bool:
    """Whether a Xing or Info header follows any ID3 tag. Without one, an MP3's length is a guess."""
    file.seek(0)
    head = file.read(10)
    tag_size = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
    file.seek(10 + tag_size if head.startswith(b"ID3") else 0)
    return re.search(b"Xing|Info", file.read(64)) is not None
