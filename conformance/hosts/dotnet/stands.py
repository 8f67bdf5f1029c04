"""Rule 2: makes the main thread stand at random instructions of Pump and the properties. Linux only.

The main thread calls one member over and over in managed code, and a signal stops it wherever it is. The
handler is libc's `sleep`, which takes the signal's number for its seconds, so that a stand ends by itself
even if the kit cannot end it. Any other signal ends it sooner, the garbage collector's included.
"""

import ctypes
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from System import GC

from conformance.hosts.dotnet import bridge, places, waiting
from conformance.instruments import clock, real
from conformance.instruments.stands import Stands
from conformance.instruments.tracing import Observer
from conformance.trial import Trial

AVAILABLE = sys.platform == "linux"

_TURNS = ("pump", "latency_frames", "pump", "format", "pump", "latency_frames", "pump", "schedule")
_FEWEST = 6 * len(_TURNS)
_LONGEST_FOR_THE_FEWEST = 4.0  # seconds of audio


@contextmanager
def _handled(number: int, function: str) -> Iterator[None]:
    libc, before = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libc.sigaction(number, None, before)
    libc.signal(number, getattr(libc, function))
    try:
        yield
    finally:
        libc.sigaction(number, before, None)


class RandomStands(Stands):
    """One stand in each round: in the first ones always, and then while there is spare time."""

    step = Observer.step

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        sink = trial.sink
        self._actions = {
            name: bridge.action(sink.members[name].method, sink.instance) for name in set(_TURNS)
        }
        self._fewest = min(_FEWEST, max(len(_TURNS), _LONGEST_FOR_THE_FEWEST / 2 / self._gap))
        self._rounds = 0
        waiting.hear(False)  # which would bring the main thread into Python

    def next_round(self, spare: bool) -> None:
        if spare or self._rounds < self._fewest:
            name = _TURNS[self._rounds % len(_TURNS)]
            self._rounds += 1
            with _handled(signal.SIGQUIT, "sleep"), _handled(signal.SIGURG, "getpid"):
                self._trial.pump(lambda: self._spin(name))

    def _disturbances(self) -> tuple[int, int]:
        """Standing in the collector, or in the kit's render function, stops rendering for any sink."""
        return GC.CollectionCount(0), self._recorder.calls - self._recorder.calls_off_main

    def _spin(self, name: str) -> None:
        call, action = places.stand_in(self._trial.sink.members[name].place), self._actions[name]
        loop, allocated, (_, renders) = bridge.Loop(), bridge.allocated(), self._disturbances()
        if call(bridge.run, action, ctypes.addressof(loop)) or renders != self._disturbances()[1]:
            return  # it throws or renders, which is for other checks to judge
        if bridge.allocated() != allocated:
            GC.Collect(0)  # so that none is due soon
        loop.again, loop.turned, before = 1, 0, self._disturbances()
        left, over = [False], real.allocate_lock()
        over.acquire()

        def stand() -> None:
            main = self._trial.main
            try:
                if clock.wait_for(lambda: loop.turned or left[0], clock.REAL_HOLD) and not left[0]:
                    signal.pthread_kill(main.ident, signal.SIGQUIT)
                    if frame := main.frame:
                        self._stand(main, frame, 0.0)
            finally:
                loop.again = 0
                while not left[0]:
                    signal.pthread_kill(main.ident, signal.SIGURG)
                    real.sleep(0.0005)
                over.release()

        real.start_new_thread(stand, ())
        try:
            thrown = call(bridge.run, action, ctypes.addressof(loop))
        finally:
            left[0] = True
            over.acquire()
        if thrown or self._disturbances() != before:
            self.stoppage = None
        elif self.stoppage:
            for line in self.stoppage.lines:
                line.note = line.note.replace("stands here", "stands somewhere in this method")
