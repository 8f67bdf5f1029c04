"""The rendering side of a tap. It never waits for the reader."""

from typing import Any

from reference_mixer.engine.jit import internal
from reference_mixer.engine.layout import FRESH, OPEN_TAP
from reference_mixer.engine.memory import acquire, copy, exchange, increase, integers_at, release, tap_at
from reference_mixer.engine.stage import hand_back


@internal
def switch_tap(state: Any, command: Any) -> None:
    """Carry out OPEN_TAP or CLOSE_TAP."""
    taps = integers_at(state.taps)
    if command.op == OPEN_TAP:
        taps[state.tap_count] = command.address
        tap_at(command.address).id = command.target
        state.tap_count += 1
        return
    for index in range(state.tap_count):
        if tap_at(taps[index]).id == command.target:
            state.tap_count -= 1
            taps[index] = taps[state.tap_count]
            hand_back(state.stage, command.target)
            return


@internal
def feed_taps(state: Any, out: int, frames: int) -> None:
    """Append output to each tap's ring. A history overwrites its oldest frames; a FIFO drops the newest."""
    frame_size = 4 * state.channels
    for index in range(state.tap_count):
        tap = tap_at(integers_at(state.taps)[index])
        ring = tap.ring
        written = ring.written.value
        kept = frames if tap.windows else min(frames, ring.capacity - (written - acquire(ring.read)))
        done = 0
        while done < kept:
            slot = (written + done) % ring.capacity
            piece = min(kept - done, ring.capacity - slot)
            copy(ring.data + slot * frame_size, out + done * frame_size, piece * frame_size)
            done += piece
        release(ring.written, written + kept)
        if kept < frames:
            increase(tap.dropped, frames - kept)


@internal
def publish_windows(state: Any) -> None:
    """Copy each history, oldest frame first, to the window that only this side holds; then swap that."""
    frame_size = 4 * state.channels
    for index in range(state.tap_count):
        tap = tap_at(integers_at(state.taps)[index])
        if tap.windows:
            ring = tap.ring
            window = integers_at(tap.windows)[tap.back]
            size, oldest = ring.capacity * frame_size, ring.written.value % ring.capacity * frame_size
            copy(window, ring.data + oldest, size - oldest)
            copy(window + size - oldest, ring.data, oldest)
            tap.back = exchange(tap.middle, tap.back | FRESH) & ~FRESH
