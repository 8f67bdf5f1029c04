"""Sees memory that the rendering thread has allocated and that is still there: new buffers, and growth."""

import array
import ctypes
import gc
import io
import mmap
import sys
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from conformance.instruments import source, waits
from conformance.instruments.source import Origin, Place, origin
from conformance.instruments.threads import ThreadState
from conformance.instruments.tracing import Observer

STACK_DEPTH = 8
_STEP_BYTES, _STEP_BLOCKS = 256, 70  # a deque grows by 528 bytes in one append of 64
_HAS_MANAGED_DICT = 1 << 4


def owner_of(buffer: Any) -> Any:
    """The object that owns a buffer's memory, unless that memory is native code's."""
    if isinstance(buffer, memoryview):
        return owner_of(buffer.obj)
    if isinstance(buffer, np.ndarray):
        return buffer if buffer.flags.owndata else owner_of(buffer.base)
    if isinstance(buffer, bytearray | array.array | mmap.mmap | io.BytesIO):
        return buffer
    if isinstance(buffer, ctypes.Array) and buffer._b_needsfree_:
        return buffer
    if type(buffer).__name__ == "__CDataOwn":  # from cffi's `new`
        return buffer
    inner = buffer._objects if isinstance(buffer, ctypes.Array) else None
    if isinstance(inner, dict):  # from ctypes' `from_buffer`
        return next((owner for owner in map(owner_of, inner.values()) if owner is not None), None)
    if type(buffer).__name__ in ("buffer", "_BytesIOBuffer"):  # cffi's view, and BytesIO's
        return owner_of(gc.get_referents(buffer)[-1])
    return None


def _traceback_of(owner: object) -> tracemalloc.Traceback | None:
    if sys.version_info < (3, 12) and type(owner).__flags__ & _HAS_MANAGED_DICT:
        # Python 3.11 looks such an object up by the wrong address: it forgets the dictionary in front of it.
        look_up = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_uint, ctypes.c_size_t)
        address = id(owner) - 4 * ctypes.sizeof(ctypes.c_void_p)
        frames = look_up(("_PyTraceMalloc_GetTraceback", ctypes.pythonapi))(0, address)
        return tracemalloc.Traceback(frames) if frames else None
    return tracemalloc.get_object_traceback(owner)


class HeapWatch(Observer):
    """tracemalloc does not say which thread made a block. The lines in the block's traceback do."""

    def __init__(self, watched: Callable[[ThreadState], bool]) -> None:
        self._watched = watched
        self._on = False
        self._lines: defaultdict[ThreadState, dict[tuple[str, int], str]] = defaultdict(dict)
        self._rendering_lines: dict[tuple[str, int], str] = {}
        self._held: list[int] = []
        self._stepped_at: int | None = None
        self.places: Counter[Place] = Counter()
        """Bytes held by each line, at the latest sample."""

    def begin(self) -> None:
        gc.freeze()  # so that the collection before each sample has little to look at
        tracemalloc.clear_traces()
        self._on = True

    def end(self) -> None:
        self._on = False
        gc.unfreeze()

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if self._on and self._watched(thread):
            lines = self._lines[thread]
            if (frame.f_code.co_filename, frame.f_lineno) not in lines:
                lines.update((where[:2], where[2]) for where in map(source.place, source.frames(frame)))

    def rendered(self, thread: ThreadState) -> None:
        self._rendering_lines.update(self._lines[thread])
        for ended in [each for each in self._lines.copy() if not each.alive]:
            lines = self._lines.pop(ended)
            self._rendering_lines.update(lines if ended.has_rendered else {})

    def _made_by_renderer(self, made: tracemalloc.Traceback | None) -> Place | None:
        stack = []
        for frame in reversed(made or ()):
            if frame.filename == waits.__file__:
                continue  # a clock's reading, which is the caller's
            if origin(frame.filename) is Origin.KIT:
                break
            if origin(frame.filename) is not Origin.STANDARD:
                if (function := self._rendering_lines.get((frame.filename, frame.lineno))) is None:
                    return None
                stack.append((frame.filename, frame.lineno, function))
        return source.culprit(stack)

    def new_buffer(self, buffer: object) -> Place | None:
        """The line that made a render buffer's memory, if the rendering thread ran it during the watch."""
        owner = owner_of(buffer)
        return None if owner is None else self._made_by_renderer(_traceback_of(owner))

    def sample(self, block: int) -> int:
        """Note how many bytes are held, at even intervals and at the same point of a block."""
        gc.collect()
        places: Counter[Place] = Counter()
        for group in tracemalloc.take_snapshot().statistics("traceback"):
            if where := self._made_by_renderer(group.traceback):
                places[where] += group.size
        self.places = places
        if self._held and places.total() >= max(self._held) + _STEP_BYTES:
            self._stepped_at = block
        self._held.append(places.total())
        return self._held[-1]

    def may_step_again(self, block: int) -> bool:
        return self._stepped_at is not None and block < self._stepped_at + _STEP_BLOCKS

    @property
    def growing(self) -> bool:
        """Whether the last quarter of the samples set a record, and stays above the middle half's low."""
        quarter = -(-len(self._held) // 4)
        if len(self._held) < 8:
            return False
        last, earlier = self._held[-quarter:], self._held[:-quarter]
        return max(last) > max(earlier) and min(last) > min(earlier[quarter:])
