"""Rule 3: what the rendering thread allocates, and which files it touches, while it runs the sink's code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from System.Threading import Thread

from conformance.hosts.dotnet import bridge, places, system_calls, waiting
from conformance.instruments import real, source, threads
from conformance.instruments.source import Place

if TYPE_CHECKING:
    from conformance.watch import Watch

_SET_UP_BYTES = 1024
_POOL_BYTES, _POOL_TIMES, _POOL_SHARE = 4096, 25, 0.05


@dataclass
class Stretch:
    """A run of the sink's code on one thread, with none of the kit's in it."""

    allocated: int = 0
    calls: dict[str, tuple[str, Place | None]] = field(default_factory=dict)
    """The first system call of each kind: what it did, and where."""


class Meter:
    """As a context manager, it measures one call of the host's."""

    def __init__(self, watch: "Watch") -> None:
        self._watch = watch
        self._running: dict[int, Stretch] = {}
        self._settled: set[threads.ThreadState] = set()
        self.stretches = 0
        self.set_up = 0
        """Bytes allocated once, as the queue first filled."""
        self.in_doubt = False
        """They came so late that only a busy machine can excuse them."""
        self._in_line = threads.seconds_in_line()
        self.pooled = 0
        """How many of them allocated on a thread of the pool."""

    def start(self) -> None:
        """This thread is about to run the sink's code."""
        thread = threads.current()
        if thread not in self._settled:
            self._settled.add(thread)  # its first stretch sets up the runtime's per-thread state
        elif self._watch.covers(thread):
            self._resume(Stretch())

    def _resume(self, stretch: Stretch) -> None:
        self._running[real.get_ident()] = stretch
        stretch.allocated -= bridge.allocated()

    def stop(self) -> Stretch | None:
        if stretch := self._running.pop(real.get_ident(), None):
            stretch.allocated += bridge.allocated()
        return stretch

    def judge(self, stretch: Stretch | None, where: Place, when: str) -> None:
        if stretch is None or self._watch.over:
            return
        self.stretches += 1
        name = threads.current().name
        for kind, (what, line) in stretch.calls.items():
            lines = [source.describe(line or where, name, what)]
            self._watch.fail(kind, f"The rendering thread {what}", lines)
        if stretch.allocated and not (
            self._is_set_up(stretch.allocated) or self._is_the_pools(stretch.allocated)
        ):
            what = f"allocates {stretch.allocated:,} managed bytes"
            lines = [source.describe(where, name, f"{what} {when}")]
            self._watch.fail("allocation", f"The rendering thread {what}", lines)

    def _is_set_up(self, allocated: int) -> bool:
        """An event sets itself up in its first wait, which a long queue puts off until after the warm-up."""
        trial = self._watch.trial
        late = (trial.recorder.frames - 2 * trial.facts.latency_frames) / trial.facts.sample_rate
        held_up = threads.seconds_in_line() - self._in_line  # which drains the queue as it fills
        if late > max(0.0, held_up) or trial.disturbed or self.set_up or allocated > _SET_UP_BYTES:
            return False
        self.in_doubt = late > 0
        self.set_up = allocated
        return True

    def _is_the_pools(self, allocated: int) -> bool:
        """Between work items the thread pool allocates now and then, as when a late block makes it grow."""
        if not Thread.CurrentThread.IsThreadPoolThread:
            return False
        self.pooled += 1
        return allocated <= _POOL_BYTES and self.pooled < max(_POOL_TIMES, self.stretches * _POOL_SHARE)

    def is_measuring(self) -> bool:
        return real.get_ident() in self._running

    def system_call(self, kind: str, what: str) -> None:
        if stretch := self.stop():
            if kind not in stretch.calls and kind not in self._watch.faults:
                stretch.calls[kind] = what, places.culprit(places.stack())
            self._resume(stretch)

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        if stretch := self.stop():
            self.judge(stretch, self._watch.trial.sink.members["pump"].place, "in this method")


current: Meter | None = None


@contextmanager
def metering(watch: "Watch") -> Iterator[Meter]:
    global current
    waiting.hear(False)  # being told of a wait allocates
    current = meter = Meter(watch)
    try:
        with system_calls.watching(meter.is_measuring, meter.system_call):
            yield meter
    finally:
        current = None
