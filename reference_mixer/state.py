"""Allocates all that a mixer renders with."""

import numpy as np

from reference_mixer.engine import layout
from reference_mixer.engine.kernel import kernel
from reference_mixer.records import Record, aligned_zeros

RAMP_SECONDS = 0.005
STALE_SECONDS = 0.25
BUILT_IN_BUSES = ("master", "sfx", "music")


def new_state(sample_rate: int, channels: int, max_voices: int, queue_capacity: int) -> Record:
    state = Record.new(
        layout.STATE,
        kernel=kernel.address,
        channels=channels,
        max_voices=max_voices,
        stale_frames=round(STALE_SECONDS * sample_rate),
        output=aligned_zeros(layout.BUS_FLOATS, np.float32),
        taps=np.zeros(layout.MAX_TAPS, np.int64),
    )
    state["unity"].set(left=1, right=1)
    state["queue"].set(capacity=queue_capacity, data=aligned_zeros(queue_capacity, layout.COMMAND))
    for name in ("stage", "timeline"):
        # A stolen voice fades out beside the one that replaces it.
        _fill_stage(state[name], 2 * max_voices, sample_rate, audible=name == "stage")
    return state


def _fill_stage(stage: Record, capacity: int, sample_rate: int, audible: bool) -> None:
    voices = aligned_zeros(capacity, layout.VOICE)
    buses = aligned_zeros(layout.MAX_BUSES, layout.BUS)
    buses["gain"]["left"] = buses["gain"]["right"] = 1
    if audible:
        sums = aligned_zeros(layout.MAX_BUSES * layout.BUS_FLOATS, np.float32)
        buses["sums"] = stage.keep(sums) + 4 * layout.BUS_FLOATS * np.arange(layout.MAX_BUSES)
    stage.set(
        capacity=capacity,
        voices=stage.keep(voices) + voices.itemsize * np.arange(capacity, dtype=np.int64),
        bus_count=len(BUILT_IN_BUSES),
        buses=buses,
        ramp_frames=max(1, round(RAMP_SECONDS * sample_rate)),
        audible=audible,
    )
