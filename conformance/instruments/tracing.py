"""Reports each Python line of the sink's threads, however they were made, to one observer."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from conformance.instruments import real, threads
from conformance.instruments.source import Origin, frames, origin
from conformance.instruments.threads import ThreadState


class Observer:
    """Its methods run on the observed thread, which stands still meanwhile. They are not traced."""

    wants_c_calls = False

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        """`event` is `call`, `line` or `return`; or `kit call` or `kit return`, with the kit's frame."""

    def c_call(self, thread: ThreadState, frame: FrameType, function: Any) -> None:
        """A built-in function is about to be called."""

    def touches_file(self, thread: ThreadState, frame: FrameType, what: str) -> None:
        """The line that `frame` is on is about to."""

    def blocks(self, thread: ThreadState) -> None:
        """The thread is about to begin `thread.waiting`."""

    def wakes(self, thread: ThreadState, satisfied: bool) -> None:
        """`thread.waiting` is over. It was not `satisfied` if it ran out of time."""


class HotLoops:
    """Tells the steps that have run so often in one pump that another look would only cost time."""

    def __init__(self) -> None:
        self._runs: dict[tuple[int, int], int] = {}

    def clear(self) -> None:
        self._runs.clear()

    def has(self, frame: FrameType, event: str) -> bool:
        step = id(frame.f_code), frame.f_lasti
        runs = self._runs[step] = self._runs.get(step, 0) + 1
        return runs > _HOT and not event.startswith("kit")


_HOT = 100
observer: Observer | None = None
_IMPORT = sys.modules["_frozen_importlib"]._find_and_load.__code__
# In Python 3.11, settrace and setprofile raise while another thread is inside them, running an audit hook.
_installing = real.allocate_lock()


@contextmanager
def observing(new: Observer) -> Iterator[None]:
    global observer
    observer = new
    try:
        yield
    finally:
        observer = None


def _on_call(frame: FrameType, event: str, _: Any) -> Any:
    thread = threads.current()
    if thread.kit_frame is not None or thread.unobserved or frame.f_code in ENTRIES:
        return None
    importing = frame.f_code is _IMPORT and frame.f_locals["name"] not in sys.modules
    if origin(frame.f_code.co_filename) is not Origin.KIT and not importing:
        return _on_step(frame, event, None)
    _mute(thread, frame)  # an import too, which can run millions of lines
    if watcher := observer:
        watcher.step(thread, frame, "kit call")
        if importing and frame.f_back:
            watcher.touches_file(thread, frame.f_back, f"imports {frame.f_locals['name']}")
    return _on_kit_step


def _mute(thread: ThreadState, frame: FrameType) -> None:
    thread.kit_frame = frame
    frame.f_trace_lines = False


def _on_step(frame: FrameType, event: str, _: Any) -> Any:
    if (watcher := observer) and event != "exception" and not (thread := threads.current()).unobserved:
        if watcher.wants_c_calls and sys.getprofile() is None:
            with _installing:
                sys.setprofile(_on_profile)
        watcher.step(thread, frame, event)
    return _on_step


def _on_kit_step(frame: FrameType, event: str, _: Any) -> Any:
    if event == "return":
        thread = threads.current()
        thread.kit_frame = None
        if (watcher := observer) and not thread.unobserved:
            watcher.step(thread, frame, "kit return")
    return _on_kit_step


def _on_profile(frame: FrameType, event: str, function: Any) -> None:
    if event == "c_call" and (watcher := observer) and frame.f_trace is _on_step:
        thread = threads.current()
        if not thread.unobserved:
            watcher.c_call(thread, frame, function)


def enter(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Call the sink's code. It is traced, except on the main thread while nothing observes it."""
    if observer is None and threads.current().role == "main":
        return function(*args, **keywords)
    trace, profile = sys.gettrace(), sys.getprofile()
    with _installing:
        sys.settrace(_on_call)
    try:
        return function(*args, **keywords)
    finally:
        with _installing:
            sys.settrace(trace)
            sys.setprofile(profile)


ENTRIES = {enter.__code__}
"""Kit functions that lead into the sink's code rather than out of it."""


def adopt(thread: ThreadState, kit_frame: FrameType) -> None:
    """Begin to trace a driver's thread, from inside the kit function that it has called."""
    if thread.role == "main" or sys.gettrace() is _on_call:
        return
    if thread.role == "driver":
        # Never released, so that the thread's Python state, and its trace function, outlive the callback.
        ctypes.pythonapi.PyGILState_Ensure()
    for frame in frames(kit_frame.f_back):
        if origin(frame.f_code.co_filename) is not Origin.KIT:
            frame.f_trace = _on_step
    _mute(thread, kit_frame)
    kit_frame.f_trace = _on_kit_step
    with _installing:
        sys.settrace(_on_call)


def in_sink(frame: FrameType | None) -> bool:
    """Whether `frame` runs on the sink's behalf, and not on the kit's."""
    for each in frames(frame):
        if origin(each.f_code.co_filename) is Origin.KIT:
            return each.f_code in ENTRIES
    return threads.current().role == "driver"
