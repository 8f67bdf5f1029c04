"""The consumer's end of the command queue: render a block, obeying each command on its frame."""

from typing import Any

from reference_mixer.engine.jit import c_function, entry, internal
from reference_mixer.engine.layout import CHUNK, CLOSE_TAP, DEFAULT_FADE, ONE, OPEN_TAP, PLAY, STOP
from reference_mixer.engine.memory import (
    acquire,
    address_of,
    call_kernel,
    clear,
    exchange,
    increase,
    release,
    source_at,
    state_at,
)
from reference_mixer.engine.mixing import mix
from reference_mixer.engine.stage import advance, hand_back, obey, plan
from reference_mixer.engine.taps import feed_taps, publish_windows, switch_tap
from reference_mixer.engine.timeline import nth_command


@internal
def _count_late(state: Any, written: int) -> int:
    """Move the commands whose frame is already rendered to the next one, and count them."""
    read = index = state.queue.read.value
    while index < written and nth_command(state.queue, index).frame + state.offset < state.now:
        nth_command(state.queue, index).frame = state.now - state.offset
        index += 1
    return int(index - read)


@internal
def _correct_delay(state: Any, late: int) -> None:
    """Move the game's timeline against the output if it has fallen behind, or run too far ahead."""
    clock = acquire(state.clock)
    lead = clock + state.offset - state.now
    # A game that stands still is corrected once, when it moves again.
    behind = (lead < 0 and clock != state.seen_clock) or (late > 0 and lead < state.target_lead)
    state.seen_clock = clock
    if behind or lead > state.max_lead:
        shift = state.target_lead - lead
        state.offset += shift
        for index in range(state.queue.read.value, state.queue.read.value + late):
            nth_command(state.queue, index).frame -= shift
        increase(state.corrections, 1)


@internal
def _obey(state: Any, command: Any, overdue: int) -> None:
    """Carry out a command. One from a long stretch that a correction skipped may be over already."""
    stale = overdue > state.stale_frames
    if stale and command.op == STOP and command.frames < overdue:
        command.frames = DEFAULT_FADE
    plays_once = command.op == PLAY and not command.flag
    if stale and plays_once and source_at(command.address).length * ONE // command.speed < overdue:
        hand_back(state.stage, command.target)
        increase(state.skipped_sounds, 1)
        command.op, command.target, command.frames = STOP, command.victim, DEFAULT_FADE
    if command.op == OPEN_TAP or command.op == CLOSE_TAP:
        switch_tap(state, command)
    else:
        obey(state.stage, command)


@c_function("void(voidptr, CPointer(float32), int64)")
def kernel(state_pointer: Any, out_pointer: Any, frames: int) -> None:
    """Overwrite `frames` frames at `out_pointer`."""
    state, out = state_at(address_of(state_pointer)), address_of(out_pointer)
    if frames <= 0:
        return
    if exchange(state.busy, 1):  # a sink that breaks rule 1 gets silence, and corrupts nothing
        clear(out, 4 * state.channels * frames)
        increase(state.overlapping_renders, 1)
        return
    queue = state.queue
    read, written = queue.read.value, acquire(queue.written)
    late = _count_late(state, written)
    if late:
        increase(state.late_commands, late)
    if state.live:
        _correct_delay(state, late)
    end = state.now + frames
    while state.now < end:
        span = min(end - state.now, CHUNK)
        while read < written:
            command = nth_command(queue, read)
            wait = command.frame + state.offset - state.now
            if wait > 0:
                span = min(span, wait)
                break
            _obey(state, command, -wait)
            read += 1
        plan(state.stage, span)
        mix(state, out, span)
        advance(state.stage, span)
        feed_taps(state, out, span)
        out += 4 * state.channels * span
        state.now += span
    publish_windows(state)
    release(queue.read, read)
    release(state.voices, state.stage.count)
    release(state.rendered_frames, end)
    release(state.busy, 0)


@entry("boolean(int64, float32[::1])", "boolean(int64, float32[:, ::1])", nogil=True)
def render_array(address: int, out: Any) -> bool:
    """Run the kernel on an array, or return False if its shape does not fit."""
    state = state_at(address)
    if out.size % state.channels or (out.ndim == 2 and out.shape[-1] != state.channels):
        return False
    call_kernel(state.kernel, address, address_of(out), out.size // state.channels)
    return True
