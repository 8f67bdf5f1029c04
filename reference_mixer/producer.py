"""The game's side of the command queue."""

import struct
import threading
from threading import get_ident

import numpy as np

from reference_mixer.engine import layout
from reference_mixer.engine.layout import FULL, REFUSED, STEP
from reference_mixer.engine.timeline import submit
from reference_mixer.records import Record, Ring

_pack_command = struct.Struct("=10q2d").pack_into  # layout.COMMAND


class QueueFullError(RuntimeError):
    """A command did not fit in the queue. Nothing has changed, so it can be given again."""


class Producer:
    """Stamps commands with their frame, and keeps memory alive for as long as rendering may read it."""

    def __init__(self, state: Record, sample_rate: int, frame: int) -> None:
        self.sample_rate = sample_rate
        self.frame = frame
        self.lent: dict[int, object] = {}
        self.open_taps: set[int] = set()
        self._state = state
        self._address = state.address
        self._draft = state["draft"].array.view(np.uint8).data
        self._live = bool(state.array["live"][0])
        self._capacity = int(state.array["queue"]["capacity"][0])
        self._owner: dict[str, tuple[int, str]] = {}
        self._owner_id: int | None = None
        self._last_id = 0
        # Each loan is handed back once, and `lend` keeps their number within this ring.
        self._max_lent = self._capacity + int(state.array["stage"]["capacity"][0]) + layout.MAX_TAPS + 1
        self._released = Ring(state["stage"]["released"], np.zeros(self._max_lent, np.int64))
        state["clock"].exchange(frame)

    def claim(self) -> None:
        """Make the calling thread the producer, unless another one is."""
        if get_ident() != self._owner_id:
            me = get_ident(), threading.current_thread().name
            self._owner_id, name = self._owner.setdefault("thread", me)  # atomic, should two race
            if self._owner_id != me[0]:
                raise RuntimeError(
                    f"a mixer has one producer thread: {name!r} gave the first command, so {me[1]!r} may not"
                )

    def send(
        self,
        op: int,
        target: int = 0,
        address: int = 0,
        speed: int = 0,
        bus: int = 0,
        priority: int = 0,
        flag: bool = False,
        frames: int = 0,
        left: float = 0.0,
        right: float = 0.0,
    ) -> int:
        """Give a command, and return what became of it."""
        if get_ident() != self._owner_id:
            self.claim()
        _pack_command(
            self._draft,
            0,
            self.frame,
            op,
            target,
            address,
            speed,
            bus,
            priority,
            flag,
            frames,
            0,
            left,
            right,
        )
        # In live play a voice can outlast its end on the timeline, and must still obey its handle.
        outcome = submit(self._address, self._live and target in self.lent)
        if outcome == FULL:
            raise QueueFullError(
                f"the command queue is full: {self._capacity:,} commands wait to be rendered."
                " Is the sink started and pumped? If so, raise queue_capacity"
            )
        return outcome

    def lend(
        self,
        memory: object,
        op: int,
        address: int,
        speed: int = 0,
        bus: int = 0,
        priority: int = 0,
        loop: bool = False,
        left: float = 0.0,
        right: float = 0.0,
    ) -> tuple[int, int]:
        """Give a command that starts a voice or a tap on `memory`; return its id and the outcome."""
        if get_ident() != self._owner_id:
            self.claim()
        if len(self.lent) >= self._max_lent:
            self.collect()
        self._last_id = new_id = self._last_id + 1
        self.lent[new_id] = memory
        try:
            outcome = self.send(op, new_id, address, speed, bus, priority, loop, 0, left, right)
        except QueueFullError:
            del self.lent[new_id]
            raise
        if outcome == REFUSED:
            del self.lent[new_id]
        return new_id, outcome

    def step_to(self, frame: int) -> None:
        self.claim()
        self.frame = frame
        self.send(STEP)
        self.collect()

    def collect(self) -> None:
        """Let go of what rendering has finished with."""
        for finished in self._released.take().tolist():
            del self.lent[finished]
