"""Compares what was played with what was rendered, and names the first frame that went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from conformance.instruments.noise import STEP
from reports.model import SampleDifference

Frames = NDArray[np.float32]

_FINGERPRINT = 8  # frames that identify a place in the noise
_CHUNK = 8192


@dataclass(frozen=True)
class Mark:
    """A render call: its size, the frames rendered with it, and those that the device had played by then."""

    frames: int
    rendered: int
    played: int


@dataclass(frozen=True)
class Run:
    """Frames that were played as rendered, without a break."""

    rendered_at: int
    played_at: int
    frames: int

    @property
    def delay(self) -> int:
        return self.played_at - self.rendered_at


@dataclass
class Hearing:
    runs: list[Run] = field(default_factory=list)
    silences: int = 0
    lost: int = 0
    """Frames that went missing around a silence."""
    fault: str | None = None
    difference: SampleDifference | None = None

    @property
    def frames(self) -> int:
        """How many were heard as rendered."""
        return sum(run.frames for run in self.runs)

    def muted(self) -> range | None:
        """The first frames that are missing with no delay to show for it, which underruns seldom cause."""
        due, delay = 0, None
        for run in self.runs:
            if run.rendered_at > due and delay in (None, run.delay):
                return range(due, run.rendered_at)
            due, delay = run.rendered_at + run.frames, run.delay
        return None

    def waits(self, marks: Sequence[Mark]) -> list[tuple[Mark, int]]:
        """Each mark whose last frame was heard, with the frames that were played before that one was."""
        return [
            (mark, mark.rendered + run.delay - mark.played)
            for run in self.runs
            for mark in marks
            if run.rendered_at < mark.rendered <= run.rendered_at + run.frames
        ]


def difference(expected: Frames, actual: Frames, at: int, actual_at: int) -> SampleDifference:
    """The samples around `expected[at]` and `actual[actual_at]`, in the channel that differs most."""
    before = min(24, at, actual_at)
    wanted, got = expected[at - before : at + 40], actual[actual_at - before : actual_at + 40]
    wanted, got = wanted[: len(got)], got[: len(wanted)]
    channel = int(np.argmax(np.abs(wanted[before] - got[before]))) if before < len(got) else 0
    finite = [float(sample) if np.isfinite(sample) else None for sample in got[:, channel]]
    return SampleDifference(at, channel, at - before, wanted[:, channel].tolist(), finite)


def _alike(rendered: Frames, played: Frames) -> NDArray[np.bool_]:
    """By frame. It allows 16-bit truncation, and a scale of 32,767 one way and 32,768 the other."""
    return np.asarray((np.abs(rendered - played) <= STEP * (1.01 + np.abs(rendered))).all(axis=1))


def _agreeing(left: Frames, right: Frames) -> int:
    """How many leading frames agree."""
    length = min(len(left), len(right))
    for first in range(0, length, _CHUNK):
        part = slice(first, min(first + _CHUNK, length))
        close = _alike(left[part], right[part]) & right[part].any(axis=1)
        if not close.all():
            return first + int(np.argmin(close))
    return length


def find(piece: Frames, within: Frames, near: int = 0) -> int | None:
    """Where the first few frames of `piece` stand in `within`."""
    piece = piece[:_FINGERPRINT]
    places = np.arange(max(0, len(within) - len(piece) + 1))
    for offset, frame in enumerate(piece):
        places = places[_alike(within[places + offset], frame)]
    return int(places[np.argmin(np.abs(places - near))]) if len(places) and len(piece) else None


def compare(rendered: Frames, played: Frames, *, real_device: bool, queue_frames: int = 0) -> Hearing:
    """Silence is never a fault, and neither is a loss around it on a `real_device`.

    A driver may play on for a moment before it learns of an underrun and throws its queue away. So one loss
    of up to `queue_frames` still belongs to a silence that ended up to as many frames before it.
    """
    hearing = Hearing()
    edges = np.flatnonzero(np.diff(played.any(axis=1), prepend=False, append=False)).tolist()
    due = 0
    for begin, end in zip(edges[::2], edges[1::2], strict=True):
        hearing.silences += bool(hearing.runs)
        at, may_flush = begin, real_device and bool(hearing.runs)
        while at < end:
            same = _agreeing(rendered[due:], played[at:end])
            # After a silence, a frame or two may agree by chance.
            if same >= min(_FINGERPRINT, end - at) or (same and not real_device):
                hearing.runs.append(Run(due, at, same))
                due, at = due + same, at + same
                continue
            if end - at < _FINGERPRINT and (real_device or end == edges[-1]):
                break  # too short to be placed
            found = find(played[at:end], rendered, due)
            jump = 0 if found is None else found - due
            flushed = may_flush and at > begin and max(at - begin, jump) <= queue_frames
            if jump <= 0 or not (flushed or (real_device and at == begin)):
                if found is None:
                    due, at = due + same, at + same
                hearing.fault = _name(rendered, played[at:], due, found)
                hearing.difference = difference(rendered, played, min(due, len(rendered) - 1), at)
                return hearing
            hearing.lost, due, may_flush = hearing.lost + jump, due + jump, may_flush and not flushed
    return hearing


def _name(rendered: Frames, played: Frames, due: int, found: int | None) -> str:
    if found is None:
        return f"Frame {due:,} was altered: what was played in its place was never rendered."
    if found < due:
        return f"Frame {found:,} was repeated: it was played again where frame {due:,} was due."
    if find(rendered[due:], played) is not None:
        return f"Frame {due:,} was reordered: it was played only after frame {found:,}."
    return f"Frame {due:,} was dropped: playing jumped over {found - due:,} frames, to frame {found:,}."
