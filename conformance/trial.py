"""One sink's life: playing it, and provoking it."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from conformance.findings import Incident, Inconclusive, Refused, Starved
from conformance.hosted_sink import Calls, HostedSink, RenderError
from conformance.hosts.page import HostedPage
from conformance.instruments import clock, real, threads, tracing, waits
from conformance.instruments.explorer import OthersPaused
from conformance.instruments.gate import Gate
from conformance.instruments.recorder import Source
from conformance.instruments.threads import ThreadState

if TYPE_CHECKING:
    from conformance.lab import Lab

FRAME = 1 / 60


class Trial(HostedSink):
    def __init__(self, lab: "Lab", page: HostedPage | None, fill: Source | None) -> None:
        super().__init__(lab, page, fill)
        self._gates: list[Gate] = []

    def play(
        self,
        seconds: float = 0.0,
        blocks: int = 1,
        until: Callable[[], object] = lambda: True,
        pumping: bool = True,
    ) -> None:
        """Pump once a frame for `seconds`, for `blocks` render calls, and `until` that is true."""
        recorder, began = self.recorder, real.now()
        calls, frames = recorder.calls + blocks, recorder.frames + blocks * self.facts.sample_rate / 20

        def done() -> bool:
            self.leave_if_kept_waiting()
            enough = recorder.calls >= calls or recorder.frames >= frames  # a long block counts for several
            return enough and real.now() >= began + seconds and bool(until())

        seen, patience = self.recorder.calls, self._patience()
        while not done():
            rendered = recorder.frames
            if pumping:
                self.pump()
            if self.facts.offline:  # no faster than it would play, since it may have only so much to render
                clock.wait_for(
                    done, min(FRAME, max(0.001, (recorder.frames - rendered) / self.facts.sample_rate))
                )
            elif real.now() < began + 3 * FRAME:  # most plays are short, and there are many
                clock.wait_for(done, FRAME)
            else:
                clock.rest(FRAME)
            if self.recorder.calls != seen or self.recorder.in_flight or clock.holding():
                seen, patience = self.recorder.calls, self._patience()
            elif patience.spent(5 if self.muted_by_page() or (self.error and not self.disturbed) else 1):
                raise self._starved()

    def idle(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Pump once a frame, whether or not anything is rendered, for `seconds` or `until` that is true."""
        patience = clock.Patience(seconds)
        while not patience.spent() and not until():
            self.pump()
            clock.rest(min(FRAME, patience.left))

    def muted_by_page(self) -> bool:
        return self.page is not None and all(context.state != "running" for context in self.page.contexts)

    @property
    def longest_silence(self) -> float:
        """How long a sink may go without rendering before it counts as stopped."""
        rate = self.facts.sample_rate
        ahead = 0 if self.facts.offline else max(0.0, self.recorder.frames / rate - self.recorder.now())
        return (
            clock.REAL_HOLD
            + min(ahead, 10)
            + (self.facts.latency_frames + 2 * self.recorder.largest_block) / rate
        )

    def _patience(self) -> clock.Patience:
        on_main = self.facts.schedule == "HOST_PUMP" or Incident.WRONG_THREAD in self.ignored
        settled = self.recorder.calls_off_main or (self.recorder.calls and on_main)
        return clock.Patience(max(self.longest_silence, 0 if settled else self._lab.settings.timeout))

    def _starved(self) -> Inconclusive:
        if self.muted_by_page():
            return Starved("The page's audio context is not running, so the sink has nothing to render.")
        if self.error and not self.disturbed:
            return self._broken(self.error)
        if not self.recorder.calls:
            return Refused(f"The sink made no render call in {self._lab.settings.timeout:g} s.")
        cause = f" {self.error.message}" if self.error else ""
        return Starved(f"The sink stopped rendering after {self.recorder.calls:,} calls.{cause}")

    def warm_up(self) -> None:
        """Start, and play until rendering is under way."""
        self.start()
        self.play(blocks=3)
        self.play(min(self.latency_seconds, 0.05))

    @property
    def latency_seconds(self) -> float:
        return self.facts.latency_frames / self.facts.sample_rate

    @property
    def gap(self) -> float:
        """About the longest time from one render call to the next, in steady play."""
        block = self.recorder.largest_block / self.facts.sample_rate
        begins = [span.begin for span in self.recorder.renders()[-40:]]
        longest = max((later - earlier for earlier, later in itertools.pairwise(begins)), default=block)
        return max(0.002, min(longest, self.latency_seconds + block))

    # Provoking

    def hold(self, gate: Gate) -> Gate:
        self._gates.append(gate)
        self.recorder.hooks.append(gate)
        self.disturbed = True
        return gate

    @property
    def lateness(self) -> float:
        """A delay that is sure to empty the sink's queue."""
        return max(0.25, 1.2 * self.latency_seconds)

    def late_block(self, seconds: float | None = None) -> None:
        """Hold one render call until the device has run dry."""
        self.play(blocks=0, until=self.hold(Gate(seconds or self.lateness)).done)

    def failing_block(self) -> None:
        """Play until one render call has raised."""
        self.play(blocks=0, until=self.fail_next_render())

    def stall(self, seconds: float | None = None) -> None:
        """Leave the sink without a pump, as a host does while it loads a level."""
        self.disturbed = True
        clock.rest(seconds or self.lateness)

    def hide_and_show(self) -> None:
        """If there is a page."""
        for hidden in (True, False) if self.page else ():
            self.set_hidden(hidden)
            self.idle(0.08)

    def fail_next_render(self) -> Callable[[], bool]:
        """Have one render call raise. Returns a function that tells whether it has."""
        pending = [RenderError("the conformance kit raised this inside render, on purpose")]

        def fail(*_: object) -> None:
            with suppress(IndexError):
                raise pending.pop()

        self.disturbed = True
        self.recorder.hooks.append(fail)
        return lambda: not pending

    def leap(self, seconds: float) -> None:
        """Let so much time pass at once, for every clock and timed wait of the sink's."""
        self.disturbed = self._lab.spoiled = True
        # Native code may now be given a deadline that is so much further off by its own clock.
        Calls.excused_until = max(Calls.excused_until, real.now()) + seconds
        waits.leap(seconds)

    @contextmanager
    def others_paused(self) -> Iterator[None]:
        """The sink's threads stop before their next line, unless the main thread seems to wait for them."""
        usual = self._lab.baseline.opening_seconds if self._lab.baseline else 0.0
        pause = OthersPaused(self.main, usual, self.built_at)
        try:
            with tracing.observing(pause):
                yield
        finally:
            pause.over = True

    def expire_waits(self, *, main: bool, others: bool, during: Gate | None = None) -> None:
        """From now on the sink's timed waits run out at once, or only `during` a hold."""

        def chosen(thread: ThreadState) -> bool:
            if during and (during.done() or not during.entered()):
                return False
            return main if thread is self.main else others and thread.born >= self.built_at

        self.disturbed = True
        waits.expire_early(chosen)

    def threads(self) -> list[ThreadState]:
        """The threads that this sink has started, and that are still alive."""
        return threads.started_by_sink(self.built_at)

    def end(self) -> None:
        try:
            for gate in self._gates:
                gate.open()
            if not self._disposed:
                self.dispose()
        finally:
            waits.expire_early(None)
            waits.set_clocks_right()
            self.main.skew = 0.0
