"""The producer's end of the command queue, and the choices made on the simulation's timeline."""

from typing import Any

from reference_mixer.engine import layout
from reference_mixer.engine.jit import entry, internal
from reference_mixer.engine.layout import (
    ASK,
    CHANGE,
    DONE,
    FULL,
    NEVER,
    PLAY,
    REFUSED,
    STALE,
    STEP,
    STOLE,
    STOP,
)
from reference_mixer.engine.memory import acquire, address_of, command_at, copy, release, state_at
from reference_mixer.engine.stage import advance, find, nth_voice, obey, plan

COMMAND_SIZE = layout.COMMAND.itemsize


@internal
def nth_command(queue: Any, index: int) -> Any:
    return command_at(queue.data + index % queue.capacity * COMMAND_SIZE)


@internal
def _choose_victim(stage: Any, limit: int, command: Any) -> int:
    """At the limit, name the oldest voice of the lowest priority, unless that outranks the new one."""
    if stage.count < limit:
        return DONE
    count, lowest, victim = 0, NEVER, 0
    for index in range(stage.count):
        voice = nth_voice(stage, index)
        if not voice.stolen:
            count += 1
            if voice.priority < lowest:
                lowest, victim = voice.priority, voice.id
    if count < limit:
        return DONE
    command.victim = victim
    return STOLE if lowest <= command.priority else REFUSED


@entry("int64(int64, boolean)")
def submit(address: int, even_if_stale: bool) -> int:
    """Apply the state's draft command to the timeline and queue it, or change nothing and say why."""
    state = state_at(address)
    command, stage, queue = state.draft, state.timeline, state.queue
    outcome = DONE
    if command.op == STEP:
        frames = command.frame - state.clock.value
        plan(stage, frames)
        advance(stage, frames)
        release(state.clock, command.frame)
        return DONE
    if command.op == PLAY:
        outcome = _choose_victim(stage, state.max_voices, command)
        if outcome == REFUSED:
            return REFUSED
    elif command.op == ASK:
        return STALE if find(stage, command.target) < 0 else DONE
    elif command.op in (CHANGE, STOP) and find(stage, command.target) < 0 and not even_if_stale:
        return STALE
    written = queue.written.value
    if written - acquire(queue.read) == queue.capacity:
        return FULL
    obey(stage, command)
    copy(address_of(nth_command(queue, written)), address_of(command), COMMAND_SIZE)
    release(queue.written, written + 1)
    return outcome
