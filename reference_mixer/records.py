"""Python's hold on the memory that the engine works on."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from reference_mixer.engine import atomics
from reference_mixer.engine.layout import NEVER

_CACHE_LINE = 64


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype)


class Record:
    """One record of `engine.layout`. It keeps alive the arrays that it points to."""

    def __init__(self, array: NDArray[np.void]) -> None:
        self.array = array
        self.address: int = array.ctypes.data
        self._targets: list[NDArray[Any]] = []

    @classmethod
    def new(cls, dtype: np.dtype[np.void], **fields: object) -> "Record":
        return cls(aligned_zeros(1, dtype)).set(**fields)

    def set(self, **fields: object) -> "Record":
        """Fill fields in, before the engine sees them. An array is stored as its address."""
        for name, value in fields.items():
            self.array[name] = self.keep(value) if isinstance(value, np.ndarray) else value
        return self

    def keep(self, target: NDArray[Any]) -> int:
        """Keep an array alive, and return its address."""
        self._targets.append(target)
        return target.ctypes.data

    def __getitem__(self, name: str) -> "Record":
        part = Record(self.array[name])
        part._targets = self._targets
        return part

    def acquire(self) -> int:
        """Read this cell."""
        return atomics.acquire(self.address)

    def exchange(self, value: int) -> int:
        """Write this cell, and return what it held."""
        return atomics.exchange(self.address, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a mixer and its parts hold addresses, so they cannot be copied or pickled")


class Ring:
    """Python's end of a RING record, whose other end is the rendering thread."""

    def __init__(self, record: Record, items: NDArray[Any]) -> None:
        self.record = record.set(capacity=len(items), data=items, total=(NEVER,))
        self.items = items
        self.written, self.read, self.total = record["written"], record["read"], record["total"]
        self._taken = 0

    def take(self) -> NDArray[Any]:
        """As the consumer, remove and return all that has been written."""
        written = self.written.acquire()
        if written == self._taken:
            return self.items[:0].copy()
        start = self._taken % len(self.items)
        first = self.items[start : start + written - self._taken]
        items = np.concatenate([first, self.items[: written - self._taken - len(first)]])
        self._taken = written
        self.read.exchange(written)
        return items
