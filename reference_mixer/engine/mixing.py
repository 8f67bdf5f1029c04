"""Turns a planned stage into samples."""

from typing import Any

import numpy as np

from reference_mixer.engine.jit import internal
from reference_mixer.engine.layout import ONE
from reference_mixer.engine.memory import clear, floats_at
from reference_mixer.engine.stage import frames_before, nth_bus, nth_voice
from reference_mixer.engine.vector import mix_span


@internal
def _sums(bus: Any, frames: int) -> Any:
    """A bus's sums, which are cleared on first use, so that an idle bus costs nothing."""
    if not bus.in_use:
        bus.in_use = True
        clear(bus.sums, 8 * frames)
    return bus.sums


@internal
def _mix_voice(voice: Any, sums: int) -> None:
    source, position, speed = voice.source, voice.position, voice.speed
    done = 0
    while done < voice.playing:
        samples, start, end = source.samples, 0, voice.end
        if voice.wraps:
            if position >= end:
                position %= end
        elif position < end - ONE:
            end -= ONE
        elif position < end:
            samples, start = source.last_frame, end - ONE
        else:
            break
        frames = frames_before(end, position, speed, voice.playing - done)
        mix_span(
            sums, done, frames, samples, source.channels, position - start, speed, voice.gain, voice.fade
        )
        position += speed * frames
        done += frames


@internal
def _clamped(sample: Any) -> Any:
    sample = sample if sample < np.float32(1) else np.float32(1)
    return sample if sample > np.float32(-1) else np.float32(-1)


@internal
def _write(out: int, channels: int, stereo: int, frames: int) -> None:
    samples, sums = floats_at(out), floats_at(stereo)
    if channels == 2:
        for index in range(2 * frames):
            samples[index] = _clamped(sums[index])
    elif channels == 1:
        for frame in range(frames):
            samples[frame] = _clamped((sums[2 * frame] + sums[2 * frame + 1]) * np.float32(0.5))
    else:
        clear(out, 4 * channels * frames)
        for index in range(2 * frames):
            samples[(index >> 1) * channels + (index & 1)] = _clamped(sums[index])


@internal
def mix(state: Any, out: int, frames: int) -> None:
    """Sum the voices into their buses, oldest first, and each bus into its parent; then write the output."""
    stage = state.stage
    for index in range(stage.count):
        voice = nth_voice(stage, index)
        _mix_voice(voice, _sums(nth_bus(stage, voice.bus), frames))
    clear(state.output, 8 * frames)
    for index in range(stage.bus_count - 1, -1, -1):
        bus = nth_bus(stage, index)
        if bus.in_use:
            bus.in_use = False
            sums = _sums(nth_bus(stage, bus.parent), frames) if index else state.output
            mix_span(sums, 0, frames, bus.sums, 2, 0, ONE, bus.gain, state.unity)
    _write(out, state.channels, state.output, frames)
