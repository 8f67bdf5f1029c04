"""What commands and the passing of time do to voices and buses, apart from making sound.

The rendering thread and the game's thread each run this on a stage of their own, so they agree on when
a voice ends.
"""

from typing import Any

import numpy as np

from reference_mixer.engine import layout
from reference_mixer.engine.jit import internal
from reference_mixer.engine.layout import CHANGE, DEFAULT_FADE, NEVER, ONE, PLAY, SET_BUS, STOP
from reference_mixer.engine.memory import (
    acquire,
    address_of,
    bus_at,
    clear,
    copy,
    increase,
    integers_at,
    release,
    ring_at,
    source_at,
    voice_at,
)
from reference_mixer.engine.vector import ramp_level

BUS_SIZE = layout.BUS.itemsize
VOICE_SIZE = layout.VOICE.itemsize
_level = internal(ramp_level)


@internal
def nth_voice(stage: Any, index: int) -> Any:
    return voice_at(integers_at(stage.voices)[index])


@internal
def nth_bus(stage: Any, index: int) -> Any:
    return bus_at(stage.buses + index * BUS_SIZE)


@internal
def frames_before(end: int, position: int, speed: int, frames: int) -> int:
    """How many of the next `frames` frames are read from before `end`."""
    if position + speed * frames <= end:
        return frames
    return max(0, (end - position + speed - 1) // speed)


@internal
def find(stage: Any, voice_id: int) -> int:
    """The index of a voice, or -1 if it has ended or was stolen. Ids rise with the index."""
    low, high = 0, stage.count
    while low < high:
        middle = (low + high) >> 1
        voice = nth_voice(stage, middle)
        if voice.id == voice_id:
            return -1 if voice.stolen else int(middle)
        if voice.id < voice_id:
            low = middle + 1
        else:
            high = middle
    return -1


@internal
def hand_back(stage: Any, owner_id: int) -> None:
    """Tell the game's thread that it may free a voice's or a tap's memory. It sees that there is room."""
    if stage.audible:
        ring = stage.released
        written = ring.written.value
        integers_at(ring.data)[written % ring.capacity] = owner_id
        release(ring.written, written + 1)


@internal
def _remove(stage: Any, index: int) -> None:
    voice = nth_voice(stage, index)
    stage.count -= 1
    copy(stage.voices + 8 * index, stage.voices + 8 * (index + 1), 8 * (stage.count - index))
    integers_at(stage.voices)[stage.count] = address_of(voice)
    hand_back(stage, voice.id)


@internal
def _aim(ramp: Any, left: float, right: float, frames: int) -> None:
    """Go from the present level to a new one, which the last of `frames` frames reaches."""
    remaining, length = np.float32(ramp.remaining), np.float32(max(frames, 1))
    ramp.left_slope = (_level(ramp.left, ramp.left_slope, remaining) - np.float32(left)) / length
    ramp.right_slope = (_level(ramp.right, ramp.right_slope, remaining) - np.float32(right)) / length
    ramp.left, ramp.right, ramp.remaining = left, right, frames


@internal
def _change(owner: Any, command: Any, frames: int) -> None:
    """Give a voice or a bus its new gain. A paused one's gain is zero, and it halts on reaching that."""
    gain = owner.gain
    same_gain = gain.left == np.float32(command.left) and gain.right == np.float32(command.right)
    if not same_gain or owner.paused != command.flag:
        _aim(gain, command.left, command.right, frames)
    owner.paused = command.flag


@internal
def _stop(stage: Any, index: int, frames: int) -> None:
    voice = nth_voice(stage, index)
    if frames == DEFAULT_FADE:
        frames = stage.ramp_frames if voice.sounded else 0
    if frames == 0:
        _remove(stage, index)
    elif not voice.stopping or frames < voice.fade.remaining:
        voice.stopping = True
        _aim(voice.fade, 0.0, 0.0, frames)


@internal
def _make_room(stage: Any) -> None:
    """Cut off the oldest voice that was stolen, or else is fading out, or else would end by itself."""
    choice, lowest = 0, NEVER
    for index in range(stage.count):
        voice = nth_voice(stage, index)
        worth = 0 if voice.stolen else 1 if voice.stopping else 3 if voice.wraps else 2
        if worth < lowest:
            choice, lowest = index, worth
    _remove(stage, choice)
    increase(stage.cut_voices, 1)


@internal
def _play(stage: Any, command: Any) -> None:
    victim = find(stage, command.victim) if command.victim else -1
    if victim >= 0:
        nth_voice(stage, victim).stolen = True
        _stop(stage, victim, np.int64(DEFAULT_FADE))  # type: ignore[arg-type]
    if stage.count == stage.capacity:
        _make_room(stage)
    voice = nth_voice(stage, stage.count)
    stage.count += 1
    clear(address_of(voice), VOICE_SIZE)
    voice.id, voice.priority, voice.bus = command.target, command.priority, command.bus
    voice.speed, voice.gain.left, voice.gain.right = command.speed, command.left, command.right
    voice.fade.left = voice.fade.right = 1.0
    voice.source = source_at(command.address)
    if not stage.audible:
        voice.source.ring = 0  # on the timeline a stream is a sound like any other
    voice.wraps = command.flag or voice.source.ring
    voice.end = (voice.source.period if voice.wraps else voice.source.length) * ONE


@internal
def _has_sounded(stage: Any, bus: int) -> bool:
    """Whether a voice on or under a bus has been heard, so that a sudden change could click."""
    for index in range(stage.count):
        voice = nth_voice(stage, index)
        ancestor = voice.bus
        while ancestor > bus:
            ancestor = nth_bus(stage, ancestor).parent
        if voice.sounded and ancestor == bus:
            return True
    return False


@internal
def obey(stage: Any, command: Any) -> None:
    """Carry out a command for a voice or a bus."""
    if command.op == PLAY:
        _play(stage, command)
    elif command.op == SET_BUS:
        stage.bus_count = max(stage.bus_count, command.target + 1)
        bus = nth_bus(stage, command.target)
        bus.parent = command.bus
        _change(bus, command, stage.ramp_frames if _has_sounded(stage, command.target) else 0)
    else:
        index = find(stage, command.target)
        if index >= 0 and command.op == STOP:
            _stop(stage, index, command.frames)
        elif index >= 0 and command.op == CHANGE:
            voice = nth_voice(stage, index)
            voice.speed = command.speed
            _change(voice, command, stage.ramp_frames if voice.sounded else 0)


@internal
def _decoded_frames(stage: Any, voice: Any, frames: int) -> int:
    """How many of `frames` frames a stream has ready. A frame needs the one after it, to resample."""
    ring = ring_at(voice.source.ring)
    written = acquire(ring.written)
    end = (written - 1 - ring.read.value) * ONE
    ready = frames_before(end, voice.position & (ONE - 1), voice.speed, frames)
    if ready < frames and written <= acquire(ring.total):
        increase(stage.starved_frames, frames - ready)
    return ready


@internal
def plan(stage: Any, frames: int) -> None:
    """Work out how many of the next `frames` frames each bus and voice plays before it halts."""
    for index in range(stage.bus_count):  # a parent comes before its children
        bus = nth_bus(stage, index)
        playing = nth_bus(stage, bus.parent).playing if index else frames
        bus.playing = min(playing, bus.gain.remaining if bus.paused else NEVER)
    for index in range(stage.count):
        voice = nth_voice(stage, index)
        playing = nth_bus(stage, voice.bus).playing
        if voice.paused:
            playing = min(playing, voice.gain.remaining)
        if voice.stopping:
            playing = min(playing, voice.fade.remaining)
        voice.playing = _decoded_frames(stage, voice, playing) if voice.source.ring else playing


@internal
def _tick(ramp: Any, frames: int) -> None:
    ramp.remaining = max(0, ramp.remaining - frames)


@internal
def advance(stage: Any, frames: int) -> None:
    """Let the planned frames pass. Ramps go on even where a voice has halted."""
    for index in range(stage.bus_count):
        _tick(nth_bus(stage, index).gain, frames)
    for index in range(stage.count - 1, -1, -1):
        voice = nth_voice(stage, index)
        _tick(voice.gain, frames)
        _tick(voice.fade, frames)
        voice.sounded |= voice.playing > 0
        position = voice.position + voice.speed * voice.playing
        ended = voice.stopping != 0 and voice.fade.remaining == 0
        if voice.source.ring:
            ring = ring_at(voice.source.ring)
            release(ring.read, ring.read.value + (position >> 32) - (voice.position >> 32))
            ended |= ring.read.value >= acquire(ring.total)
        if position >= voice.end:
            position %= voice.end
            ended |= not voice.wraps
        voice.position = position
        if ended:
            _remove(stage, index)
