import random

import numpy as np
import pytest

from conformance.instruments.listening import Mark, compare
from conformance.instruments.noise import STEP, noise

FRAMES = 12_000


@pytest.fixture(params=range(12))
def case(request):
    """Rendered noise, a place in it, a length, and whether the device is real."""
    draw = random.Random(request.param)
    rendered = noise(FRAMES, draw.choice([1, 2, 6]))
    length = draw.choice([1, 8, 128, 441, 2000])
    while True:  # a place where no neighbour of the tests' happens to be like the frame that is due
        at = draw.randrange(4000, 7000)
        others = rendered[[at + length, at - length, at + 8 + length]]
        if (np.abs(others - rendered[at]).max(axis=1) > 2 * STEP).all():
            return rendered, at, length, request.param % 2 == 0


def silence(rendered, frames):
    return np.zeros((frames, rendered.shape[1]), np.float32)


def hear(rendered, *pieces, real_device=True, **options):
    played = np.concatenate([silence(rendered, 300), *pieces, silence(rendered, 300)])
    return compare(rendered, played, real_device=real_device, **options)


@pytest.mark.parametrize(
    "convert",
    [lambda x: x, lambda x: np.trunc(x * 32_767) / 32_768, lambda x: np.round(x * 32_767) / 32_767],
    ids=["exact", "truncated", "rounded"],
)
def test_faithful_output_passes_at_16_bits_too(case, convert):
    rendered, at, _, real = case
    hearing = hear(rendered, convert(rendered[:at]), real_device=real)
    assert (hearing.fault, hearing.frames, hearing.silences, hearing.lost) == (None, at, 0, 0)
    assert hearing.muted() is None


def test_dropped(case):
    rendered, at, length, real = case
    hearing = hear(rendered, rendered[:at], rendered[at + length :], real_device=real, queue_frames=FRAMES)
    assert hearing.fault.startswith(f"Frame {at:,} was dropped: playing jumped over {length:,} frames")
    assert (hearing.frames, hearing.difference.frame) == (at, at)


@pytest.mark.parametrize("gap", [0, 200])
def test_repeated_even_after_an_underrun(case, gap):
    rendered, at, length, real = case
    hearing = hear(rendered, rendered[:at], silence(rendered, gap), rendered[at - length :], real_device=real)
    assert hearing.fault.startswith(f"Frame {at - length:,} was repeated")


def test_reordered(case):
    rendered, at, length, real = case
    length += 8  # fewer frames cannot be told from altered ones
    first, second, rest = np.split(rendered[at:], [length, 2 * length])
    hearing = hear(rendered, rendered[:at], second, first, rest, real_device=real)
    assert hearing.fault.startswith(f"Frame {at:,} was reordered")


@pytest.mark.parametrize("change", [2 * STEP, 0.5, np.nan, np.inf])
@pytest.mark.parametrize("after_silence", [False, True])
def test_altered(case, change, after_silence):
    rendered, at, length, real = case
    played = rendered.copy()
    played[at : at + length, -1] += change
    gap = silence(rendered, 100 * after_silence)
    hearing = hear(rendered, played[: at - 3], gap, played[at - 3 :], real_device=real)
    assert hearing.fault.startswith(f"Frame {at:,} was altered")
    assert hearing.difference.channel == rendered.shape[1] - 1


def test_silence_is_no_fault(case):
    rendered, at, length, real = case
    hearing = hear(rendered, rendered[:at], silence(rendered, length), rendered[at:], real_device=real)
    assert (hearing.fault, hearing.frames, hearing.silences, hearing.lost) == (None, FRAMES, 1, 0)


def test_only_a_real_device_may_lose_frames_in_an_underrun(case):
    rendered, at, length, _ = case
    pieces = rendered[:at], silence(rendered, 300), rendered[at + length :]
    hearing = hear(rendered, *pieces)
    assert (hearing.fault, hearing.frames, hearing.lost) == (None, FRAMES - length, length)
    assert hearing.muted() is None
    assert hear(rendered, *pieces, real_device=False).fault.startswith(f"Frame {at:,} was dropped")


def test_a_driver_may_flush_its_queue_once_soon_after_an_underrun(case):
    rendered, at, length, _ = case

    def flushed(after, *more):
        pieces = rendered[: at - after], silence(rendered, 300), rendered[at - after : at]
        return hear(rendered, *pieces, rendered[at + length : 9500], *more, queue_frames=2000)

    assert (flushed(500).fault, flushed(500).lost) == (None, length)
    assert "dropped" in flushed(2001).fault
    assert "dropped" in flushed(500, rendered[9600:]).fault


def test_a_scrap_between_two_underruns_is_no_fault(case):
    rendered, at, length, _ = case
    gap = silence(rendered, 50)
    scrap = rendered[at + length : at + length + 1]
    assert hear(rendered, rendered[:at], gap, scrap, gap, rendered[at + length + 1 :]).fault is None


def test_frames_that_are_missing_without_a_delay_are_muted(case):
    rendered, at, length, _ = case
    hearing = hear(rendered, rendered[:at], silence(rendered, length), rendered[at + length :])
    assert hearing.muted() == range(at, at + length)
    assert hear(rendered, rendered[at:]).muted() == range(at)


def test_nothing_is_heard_in_silence():
    rendered = noise(1000, 2)
    assert hear(rendered).frames == compare(rendered, rendered[:0], real_device=False).frames == 0


def test_a_wait_counts_from_the_render_call_to_the_output():
    rendered = noise(3000, 2)
    hearing = hear(rendered, rendered[:1000], silence(rendered, 700), rendered[2000:])
    marks = [Mark(1000, 1000, 100), Mark(1000, 2000, 1100), Mark(1000, 3000, 1900)]
    assert hearing.waits(marks) == [(marks[0], 1300 - 100), (marks[2], 3000 - 1900)]
