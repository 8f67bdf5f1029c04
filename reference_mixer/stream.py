"""Music that is decoded as it plays."""

import os
import threading
import time
import weakref

import numpy as np

from reference_mixer.engine import layout
from reference_mixer.limits import number
from reference_mixer.records import Record, Ring, aligned_zeros
from reference_mixer.sound import Sound

_BLOCK = 8192


class Stream:
    """A file that each voice decodes for itself, `buffer_seconds` ahead of rendering."""

    def __init__(self, path: str | os.PathLike[str], buffer_seconds: float = 2.0) -> None:
        from reference_mixer.decoder import Decoder

        self.buffer_seconds = number("buffer_seconds", buffer_seconds, 0.01, 60.0)
        with Decoder(path) as decoder:
            self.sample_rate, self.channels = decoder.sample_rate, decoder.channels
            self.frames = decoder.frames or sum(map(len, decoder.blocks()))
        # Looping a tiny file would mean opening it thousands of times a second.
        self._whole = Sound.load(path) if self.frames <= _BLOCK else None
        self.path = os.path.abspath(path)

    def __repr__(self) -> str:
        return f"Stream({self.path!r})"


class Feed:
    """One playing of a stream: a decoder, and the ring through which it reaches the rendering thread."""

    def __init__(self, stream: Stream, loop: bool) -> None:
        from reference_mixer.decoder import Decoder

        self.error: Exception | None = None
        self._decoder = decoder = Decoder(stream.path)
        self.sample_rate = decoder.sample_rate
        self._loop = loop
        self._seconds = stream.buffer_seconds
        self._written = 0
        self._finished = False
        self._lock = (
            threading.Lock()
        )  # between the game's thread and the decoding one; never the rendering one
        capacity = max(2, round(self._seconds * decoder.sample_rate))
        self._samples = aligned_zeros((capacity + 1) * decoder.channels, np.float32).reshape(capacity + 1, -1)
        self._ring = Ring(Record.new(layout.RING), self._samples[:capacity])
        self.source = Record.new(
            layout.SOURCE,
            samples=self._samples,
            channels=decoder.channels,
            length=decoder.frames or stream.frames,
            period=capacity,
            ring=self._ring.record.array,
        )
        self.fill(capacity // 8)  # enough to begin with, and quick
        if self.error is not None:
            raise self.error

    def start_thread(self) -> None:
        """Keep the ring full from a thread, which ends with the file or once this feed is let go."""
        args = weakref.ref(self), self._seconds / 16
        threading.Thread(target=_keep_full, args=args, name="stream decoder", daemon=True).start()

    def fill(self, frames: int = layout.NEVER) -> bool:
        """Decode up to so many frames, if there is room. Return whether more will follow."""
        capacity = len(self._ring.items)
        with self._lock:
            end = min(self._written + frames, self._ring.read.acquire() + capacity)
            while self._written < end and not self._finished:
                self._decode(min(end - self._written, capacity - self._written % capacity, _BLOCK))
            return not self._finished

    def _decode(self, frames: int) -> None:
        try:
            block = self._decoder.read(frames)
            if not len(block) and self._loop:
                self._decoder.rewind()
                block = self._decoder.read(frames)
        except Exception as error:  # the voice ends here, and `Mixer.step` raises this
            self.error, block = error, self._samples[:0]
        if not len(block):
            self._finished = True
            self._ring.total.exchange(self._written)
            block = np.zeros_like(self._samples[:1])  # what the last frame is resampled towards
        slot = self._written % len(self._ring.items)
        self._samples[slot : slot + len(block)] = block
        if slot == 0:
            self._samples[-1] = block[0]
        self._written += len(block)
        self._ring.written.exchange(self._written)


def _keep_full(reference: "weakref.ref[Feed]", interval: float) -> None:
    while (feed := reference()) is not None and feed.fill():
        del feed
        time.sleep(interval)
