"""Puts the kit's locks, clocks and thread starters in place of Python's own."""

import _thread
import ctypes
import functools
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from conformance.instruments import threads, tracing, waits
from conformance.instruments.source import Origin, origin

_CLOCKS = ("monotonic", "perf_counter", "time", "monotonic_ns", "perf_counter_ns", "time_ns")
_SILENT_FILE_CALLS = ("stat", "lstat", "fstat", "statvfs", "access", "readlink", "fsync", "pread", "pwrite")
_STARTERS = (
    (_thread, "start_new_thread"),
    (_thread, "start_new"),
    (_thread, "start_joinable_thread"),
    (threading, "_start_new_thread"),
    (threading, "_start_joinable_thread"),
)


def _traced_from_birth(start: Callable[..., Any]) -> Callable[..., Any]:
    def start_thread(function: Callable[..., Any], *options: Any, **named: Any) -> Any:
        for_sink, skew = tracing.in_sink(sys._getframe(1)), threads.current().skew

        def run(*args: Any, **keywords: Any) -> None:
            thread = threads.current()
            thread.role, thread.skew = ("sink", skew) if for_sink else ("kit", 0.0)
            try:
                tracing.enter(function, *args, **keywords) if for_sink else function(*args, **keywords)
            except Exception as error:  # out of a bare `_thread` thread, which has no handler of its own
                threading.excepthook(
                    threading.ExceptHookArgs((type(error), error, error.__traceback__, None))
                )
            finally:
                threads.retire(thread)

        return start(run, *options, **named)

    return start_thread


def _announced(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of `os` that raises no audit event, and that native code such as `partial` may call."""

    @functools.wraps(function)
    def stand_in(*args: Any, **keywords: Any) -> Any:
        thread, frame = threads.current(), sys._getframe()
        if (watcher := tracing.observer) and thread.kit_frame is frame and frame.f_back:
            watcher.touches_file(thread, frame.f_back, f"calls os.{function.__name__}")
        return function(*args, **keywords)

    wrapped = staticmethod(stand_in)
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if function in able:
            able.add(wrapped)
    return wrapped


def _traced_callback(function: Callable[..., Any]) -> Callable[..., Any]:
    def callback(*args: Any) -> Any:
        if threads.current().role != "driver":
            return function(*args)
        return tracing.enter(function, *args)

    tracing.ENTRIES.add(callback.__code__)
    return callback


def _callback_types(make_type: Callable[..., Any]) -> Callable[..., Any]:
    """Have ctypes callbacks traced from their first line, which may come long before their first render."""

    def make(*args: Any, **keywords: Any) -> Any:
        prototype = make_type(*args, **keywords)
        if "__new__" not in vars(prototype):
            plain = prototype.__new__

            def new(cls: type, *given: Any) -> Any:
                code = getattr(given[0], "__code__", None) if len(given) == 1 else None
                if code is not None and origin(code.co_filename) is not Origin.KIT:
                    given = (_traced_callback(given[0]),)
                return plain(cls, *given)

            prototype.__new__ = new
        return prototype

    return make


@contextmanager
def installed() -> Iterator[None]:
    """The calling thread becomes the main thread. Only code imported from now on is sure to be covered."""
    # `staticmethod`, so that one kept as a class attribute does not bind, just as a built-in would not.
    clocks = {name: staticmethod(waits.skewed(name)) for name in _CLOCKS}
    stand_ins: list[tuple[Any, str, Any]] = [
        *((time, name, clock) for name, clock in clocks.items()),
        (threading, "_time", clocks["monotonic"]),
        (queue, "time", clocks["monotonic"]),
        (time, "sleep", staticmethod(waits.sleep)),
        (threading, "Lock", waits.Lock),
        (_thread, "allocate_lock", waits.Lock),
        (threading, "_CRLock", waits.RLock),
        (threading, "_allocate_lock", waits.Signal),
        (threading.Thread, "join", waits.join),
        (threading, "_trace_hook", None),  # a coverage tool's, which would displace the kit's
        (threading, "excepthook", threading.excepthook),  # each trial sets its own
        *((os, name, _announced(getattr(os, name))) for name in _SILENT_FILE_CALLS if hasattr(os, name)),
        (ctypes, "CFUNCTYPE", _callback_types(ctypes.CFUNCTYPE)),
        *(
            (module, name, staticmethod(_traced_from_birth(getattr(module, name))))
            for module, name in _STARTERS
            if hasattr(module, name)
        ),
    ]
    thread = threads.current()
    with ExitStack() as undo:
        for owner, name, stand_in in [*stand_ins, (thread, "role", "main")]:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)
        yield
