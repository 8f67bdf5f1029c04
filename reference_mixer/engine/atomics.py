"""Atomic operations on the cell at an address, for Python's side of a ring or a counter."""

from reference_mixer.engine import memory
from reference_mixer.engine.jit import entry


@entry("int64(int64)")
def acquire(address: int) -> int:
    return int(memory.acquire(memory.cell_at(address)))


@entry("int64(int64, int64)")
def exchange(address: int, value: int) -> int:
    return int(memory.exchange(memory.cell_at(address), value))
