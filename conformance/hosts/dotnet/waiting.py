"""Makes the main thread's managed waits the kit's own, which it can see, place and let expire early.

The runtime hands them to the thread's SynchronizationContext: a contended lock, Join, and any wait for an
event, a semaphore, a monitor or a task. Thread.Sleep is not among them.
"""

import itertools
import math
from typing import Any

from System.Threading import SynchronizationContext

from conformance.hosts.dotnet import bridge, places
from conformance.instruments import threads, tracing, waits
from conformance.instruments.threads import Wait

_TIMED_OUT = 258


class _Heard:
    """While it is entered, the waits are the sink's."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


heard = _Heard()


def hear(on: bool) -> None:
    SynchronizationContext.SetSynchronizationContext(bridge.wait_context if on else None)


def _is_for_a_lock(stack: list[tuple[Any, int]]) -> bool:
    """By the name of what the user's code called. Older runtimes show no frame for Monitor.Enter."""
    inner = list(itertools.takewhile(lambda frame: not places.is_users(frame[0].Module.Assembly), stack))
    called = inner[-1][0]
    owner = called.DeclaringType.FullName if called.DeclaringType else ""
    return "Enter" in called.Name or owner in ("System.Threading.SemaphoreSlim", "ConformanceKit.Waits")


def _on_wait(milliseconds: int) -> int:
    if not heard.depth or not milliseconds or threads.current().role != "main":
        return 0
    depth, heard.depth, result = heard.depth, 0, _TIMED_OUT

    def attempt(seconds: float) -> bool:
        nonlocal result
        result = bridge.wait_context.Attempt(-1 if seconds < 0 else math.ceil(seconds * 1000))
        return bool(result != _TIMED_OUT)

    try:
        if not attempt(0):
            stack = places.stack()
            timeout = None if milliseconds < 0 else milliseconds / 1000
            wait = Wait("lock" if _is_for_a_lock(stack) else "signal", timeout)
            where = places.culprit(stack) or places.UNKNOWN
            tracing.enter(places.stand_in(where), waits.foreign, wait, attempt)
    except Exception:
        return 0  # the runtime makes the wait itself
    finally:
        heard.depth = depth
    return result + 1


bridge.on_wait.set(_on_wait)
