"""Draws a spectrum in the terminal."""

import os
from typing import Self, TextIO

import numpy as np
from numpy.typing import NDArray

from reference_mixer.spectrum import band_edges, spectrum

RANGE_DB = 72
_ROWS = 12
_EIGHTHS, _PLAIN = " ▁▂▃▄▅▆▇█", "   ..::##"
_HIDE_CURSOR, _SHOW_CURSOR, _CLEAR_BELOW, _CLEAR_RIGHT = "\x1b[?25l", "\x1b[?25h", "\x1b[J", "\x1b[K"


class Display:
    """Names what is playing and, on a terminal, redraws its spectrum in place below that."""

    def __init__(self, out: TextIO, sample_rate: int) -> None:
        self._out = out
        self._sample_rate = sample_rate
        self._live = out.isatty() and os.environ.get("TERM") != "dumb"
        self._marks = _EIGHTHS if out.encoding.lower().startswith("utf") else _PLAIN
        self._length = 0.0

    def __enter__(self) -> Self:
        self._control(_HIDE_CURSOR)
        return self

    def __exit__(self, *_: object) -> None:
        self._control("\r" + _CLEAR_BELOW + _SHOW_CURSOR)

    def _control(self, text: str) -> None:
        if self._live:
            print(text, end="", file=self._out, flush=True)

    def begin(self, title: str, seconds: float) -> None:
        self._length = seconds
        self._control(_CLEAR_BELOW)
        text = "".join(character if character.isprintable() else "?" for character in title)
        text = text.encode(self._out.encoding, "replace").decode(self._out.encoding)
        print(f"{text} ({_clock(seconds)})", file=self._out, flush=True)

    def draw(self, window: NDArray[np.float32], seconds: float) -> None:
        if not self._live:
            return
        size = os.get_terminal_size(self._out.fileno())
        width, rows = max(1, (size.columns or 80) - 1), max(1, min(_ROWS, (size.lines or 24) - 4))
        eighths = np.rint((spectrum(window, self._sample_rate, width) / RANGE_DB + 1) * rows * 8).astype(int)
        lines = [
            "".join(self._marks[height] for height in np.clip(eighths - 8 * row, 0, 8).tolist())
            for row in reversed(range(rows))
        ]
        edges = band_edges(self._sample_rate, width)
        lines.append("".join(f"{_hertz(edge):<10}" for edge in edges[: max(1, width - 8) : 10]))
        lines.append(f"{_clock(min(seconds, self._length))} / {_clock(self._length)}   Ctrl-C stops")
        picture = (_CLEAR_RIGHT + "\n").join(line[:width] for line in lines)
        self._control(f"{picture}{_CLEAR_BELOW}\r\x1b[{len(lines) - 1}A")


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def _hertz(frequency: float) -> str:
    return f"{frequency:.0f} Hz" if frequency < 1000 else f"{frequency / 1000:.1f} kHz"
