"""Compares what was played with what was rendered, and names the first frame that went wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conformance.instruments.noise import STEP
from reports.model import SampleDifference

Frames = NDArray[np.float32]

_TOLERANCE = 1.01 * STEP  # 16-bit rounding, or truncation with a scale of 32,767
_FINGERPRINT = 8  # frames that identify a place in the noise
_CHUNK = 8192


@dataclass
class Hearing:
    frames: int = 0
    """How many were heard as rendered."""
    silences: int = 0
    lost: int = 0
    """Frames that went missing around a silence."""
    fault: str | None = None
    difference: SampleDifference | None = None


def difference(expected: Frames, actual: Frames, at: int, actual_at: int) -> SampleDifference:
    """The samples around `expected[at]` and `actual[actual_at]`, in the channel that differs most."""
    before = min(24, at, actual_at)
    wanted, got = expected[at - before : at + 40], actual[actual_at - before : actual_at + 40]
    wanted, got = wanted[: len(got)], got[: len(wanted)]
    channel = int(np.argmax(np.abs(wanted[before] - got[before]))) if before < len(got) else 0
    finite = [float(sample) if np.isfinite(sample) else None for sample in got[:, channel]]
    return SampleDifference(at, channel, at - before, wanted[:, channel].tolist(), finite)


def _agreeing(left: Frames, right: Frames) -> int:
    """How many leading frames agree."""
    length = min(len(left), len(right))
    for first in range(0, length, _CHUNK):
        part = slice(first, min(first + _CHUNK, length))
        close = (np.abs(left[part] - right[part]) <= _TOLERANCE).all(axis=1) & right[part].any(axis=1)
        if not close.all():
            return first + int(np.argmin(close))
    return length


def find(piece: Frames, within: Frames, near: int = 0) -> int | None:
    """Where the first few frames of `piece` stand in `within`."""
    piece = piece[:_FINGERPRINT]
    places = np.arange(max(0, len(within) - len(piece) + 1))
    for offset, frame in enumerate(piece):
        places = places[(np.abs(within[places + offset] - frame) <= _TOLERANCE).all(axis=1)]
    return int(places[np.argmin(np.abs(places - near))]) if len(places) and len(piece) else None


def compare(rendered: Frames, played: Frames, *, real_device: bool) -> Hearing:
    """Silence is never a fault, and neither is a loss next to it on a `real_device`."""
    hearing = Hearing()
    sounding = np.flatnonzero(played.any(axis=1))
    end = int(sounding[-1]) + 1 if len(sounding) else 0
    due = at = 0
    while True:
        same = _agreeing(rendered[due:], played[at:end])
        hearing.frames, due, at = hearing.frames + same, due + same, at + same
        if end - at < _FINGERPRINT:
            return hearing
        silent = not played[at].any()
        if silent:
            hearing.silences += hearing.frames > 0
            at = int(sounding[np.searchsorted(sounding, at)])
            if _agreeing(rendered[due:], played[at : at + _FINGERPRINT]) == min(_FINGERPRINT, end - at):
                continue
        unbroken = played[at : at + _FINGERPRINT]
        unbroken = unbroken[: int(np.argmin(np.append(unbroken.any(axis=1), False)))]
        found = find(unbroken, rendered, due)
        if found is not None and found >= due and real_device and (silent or at == 0):
            hearing.lost, due = hearing.lost + found - due, found
        elif found != due:
            hearing.fault = _name(rendered, played, due, at, found)
            hearing.difference = difference(rendered, played, min(due, len(rendered) - 1), at)
            return hearing


def _name(rendered: Frames, played: Frames, due: int, at: int, found: int | None) -> str:
    if found is None:
        return f"Frame {due:,} was altered: what was played in its place was never rendered."
    if found < due:
        return f"Frame {found:,} was repeated: it was played again where frame {due:,} was due."
    if find(rendered[due:], played[at:]) is not None:
        return f"Frame {due:,} was reordered: it was played only after frame {found:,}."
    return f"Frame {due:,} was dropped: playing jumped over {found - due:,} frames, to frame {found:,}."
