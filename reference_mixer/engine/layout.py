"""The records that Python and compiled code share. A field that names another record holds its address."""

import numpy as np

ONE = 1 << 32
"""Positions and speeds are 32.32 fixed point, in source frames, so they add up without rounding."""
NEVER = 1 << 62
LANES = 8
"""Frames in one vector."""
CHUNK = 512
"""Frames mixed at once, so that the sums stay in the first-level cache."""
BUS_FLOATS = 2 * (CHUNK + LANES)
MAX_BUSES = 64
MAX_TAPS = 8
DEFAULT_FADE = -1
FRESH = 4
"""Set beside a window's index until the reader has taken that window."""

# What a command does. STEP and ASK concern the simulation's timeline only, and are never queued.
PLAY, CHANGE, STOP, SET_BUS, OPEN_TAP, CLOSE_TAP, STEP, ASK = range(8)
# What became of a command.
DONE, STOLE, REFUSED, STALE, FULL = range(5)


def _record(integers: str = "", **others: np.dtype[np.void] | str) -> np.dtype[np.void]:
    return np.dtype([*((name, "i8") for name in integers.split()), *others.items()], align=True)


CELL = _record("value")
"""An integer that one thread writes and another reads, through `memory`'s atomic operations."""

RING = _record("capacity data", written=CELL, read=CELL, total=CELL)
"""A single-producer, single-consumer ring. The cells count items since the start, and never wrap."""

RAMP = _record("remaining", left="f4", right="f4", left_slope="f4", right_slope="f4")
"""A stereo gain that reaches `left` and `right` in `remaining` frames."""

SOURCE = _record("samples channels length period last_frame ring")
"""A sound or a stream. A loop wraps after `period` frames, which are followed by the first one again.

`last_frame` holds a sound's last frame and then silence: what a voice that ends resamples between.
"""

COMMAND = _record("frame op target address speed bus priority flag frames victim", left="f8", right="f8")
"""`flag` says that a PLAY loops, or that a CHANGE or SET_BUS pauses. `frames` is a STOP's fade."""

VOICE = _record(
    "id priority bus position speed end wraps playing sounded paused stopping stolen",
    gain=RAMP,
    fade=RAMP,
    source=SOURCE,
)
"""`playing` is how many frames of the current span it moves through."""

BUS = _record("parent paused playing sums in_use", gain=RAMP)

STAGE = _record(
    "count capacity voices bus_count buses ramp_frames audible",
    released=RING,
    starved_frames=CELL,
    cut_voices=CELL,
)
"""Voices and buses. `voices` lists addresses: `count` in use, oldest first, and then the free ones."""

TAP = _record("id windows back", ring=RING, middle=CELL, dropped=CELL)
"""A FIFO, or if it has `windows`, a history that is published through a triple buffer."""

COUNTERS = (
    "rendered_frames",
    "voices",
    "late_commands",
    "corrections",
    "skipped_sounds",
    "overlapping_renders",
)

STATE = _record(
    "kernel channels max_voices now offset seen_clock live target_lead max_lead stale_frames"
    " output tap_count taps",
    busy=CELL,
    **dict.fromkeys(COUNTERS, CELL),
    unity=RAMP,
    stage=STAGE,
    queue=RING,
    clock=CELL,
    draft=COMMAND,
    timeline=STAGE,
)
"""A whole mixer. `stage` is what is heard; `timeline` is its silent twin, which the game's thread moves.

A command's output frame is its own plus `offset`, which only a live correction changes. `clock` is the
frame of the commands being given now.
"""
