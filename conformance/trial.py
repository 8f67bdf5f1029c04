"""One sink's life, with the kit as its host."""

import itertools
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

from conformance import members
from conformance.findings import Failed, Incident, Inconclusive, Refused, Starved
from conformance.hosts.page import HostedPage, HostError
from conformance.instruments import clock, real, source, threads, tracing, waits
from conformance.instruments.chase import Chase, Outpaced
from conformance.instruments.gate import Gate
from conformance.instruments.noise import Noise
from conformance.instruments.recorder import Recorder, Source
from conformance.instruments.threads import ThreadState
from reference_sink import AudioRender
from reports.model import SinkFacts, SourceLine, Span

if TYPE_CHECKING:
    from conformance.lab import Lab

FRAME = 1 / 60


class Calls:
    """The host's call into the sink that is under way, for the heartbeat that reveals a hang."""

    current: object | None = None


def _call(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    Calls.current = object()
    try:
        return tracing.enter(function, *args, **keywords)
    except SystemExit as stop:
        raise RuntimeError(f"the sink called sys.exit({stop.code!r})").with_traceback(
            stop.__traceback__
        ) from None
    finally:
        Calls.current = None


class RenderError(Exception):
    """Raised by the kit's render function, on purpose."""


class SinkRaised(Inconclusive):
    """A call that must not raise did, which has been reported."""


class Trial:
    def __init__(self, lab: "Lab", page: HostedPage | None, fill: Source | None) -> None:
        self._lab, self.page = lab, page
        self.main = threads.current()
        self.built_at = real.now()
        self.disturbed = False
        """The kit has done something that a sink may answer with an error."""
        self.ignored: set[Incident] = set()
        self.situation = ""
        """What the kit is doing to the sink, as a sentence for any incident."""
        self.story: Callable[[list[SourceLine]], list[SourceLine]] | None = None
        """Puts the interleaving that led up to any incident before that incident's own lines."""
        self.seconds_in: dict[str, float] = {}
        """How long the latest call of each kind took."""
        self.error: Failed | None = None
        """The latest exception out of `pump` or one of the sink's threads."""
        self._gates: list[Gate] = []
        self._chase: Chase | None = None
        self._disposed = self._opened = False
        threading.excepthook = self._on_thread_error
        busy = threads.busy_ns(self.main.native_id)
        self.sink = self.construct()
        self._constructor_waited = (
            real.now() - self.built_at - (threads.busy_ns(self.main.native_id) - busy) / 1e9
        )
        try:
            self.facts = self.declared()
        except Failed as fault:
            lab.report(Incident.BAD_MEMBER, fault)
            with suppress(Exception):
                _call(self.sink.dispose)
            raise SinkRaised("The sink's members are not valid.") from None
        self.recorder = Recorder(self.facts, fill or Noise(), self.report)
        self.recorder.hooks.append(self._on_render)

    # The runner reads off a stack, from the names `construct`, `start`, `pump`, `dispose`, `read` and
    # `set_hidden`, which call a frozen interpreter was in.

    def construct(self) -> Any:
        self.main.unobserved = True  # no rule looks into it, and it may be heavy
        try:
            return _call(self._lab.subject.factory(), **({"page": self.page} if self.page else {}))
        except HostError:
            raise
        except Exception as error:
            raise Refused(
                f"The constructor raised {source.headline(error)}", source.raised_at(error)
            ) from None
        finally:
            self.main.unobserved = False

    def _record(self, name: str, function: Callable[..., Any], *args: Any) -> Exception | None:
        """Call the sink, and return what it raised."""
        span = self.recorder.begin(name)
        self.recorder.host_call = name
        self._chase = Chase(self.facts, self._lab.settings.timeout / 2)
        try:
            _call(function, *args)
        except Outpaced:
            self.ignored.update(Incident)
            raise Inconclusive(
                "The sink's blocks are too small for the kit to render in real time."
            ) from None
        except HostError:
            raise
        except Exception as error:
            return error
        finally:
            self._chase = self.recorder.host_call = None
            Chase.end(self.main)
            span.end = self.recorder.now()
            self.seconds_in[name] = span.end - span.begin
        return None

    def start(self, again: AudioRender | None = None) -> None:
        """Start the sink or, given a render function, start it `again`, which it may refuse."""
        with self.page.gesture() if self.page else nullcontext():
            if not again:
                self.recorder.epoch = real.now()
            error = self._record("start", self.sink.start, again or self.recorder.render)
        if error and not again and not isinstance(error, RenderError):
            self.ignored.update(Incident)
            raise Refused(f"start raised {source.headline(error)}", source.raised_at(error))

    def pump(self, through: Callable[[], None] | None = None) -> None:
        if error := self._record("pump", through or self.sink.pump):
            self.error = Failed(f"pump raised {source.headline(error)}", source.raised_at(error))
            if not self.disturbed and not self._disposed:
                raise self._broken(self.error)

    def timed_pump(self, timer: Callable[[], float]) -> float:
        """What a pump costs by that timer, without the kit's own bookkeeping."""
        pump, cost = self.sink.pump, 0.0

        def timed() -> None:
            nonlocal cost
            began = timer()
            tracing.enter(pump)
            cost = timer() - began

        self.pump(timed)
        return cost

    def dispose(self) -> None:
        self._disposed = True
        error = self._record("dispose", self.sink.dispose)
        if error and not self.disturbed:
            if self.recorder.calls or not self.error:
                self.report(
                    Incident.CRASH,
                    Failed(f"dispose raised {source.headline(error)}", source.raised_at(error)),
                )
            self.ignored.add(Incident.LATE_RENDER)
        if (lines := self.recorder.mark_disposed()) is not None:
            ended = f"raised {source.headline(error)}" if error else "returned"
            fault = Failed(f"dispose {ended} while a render call was in flight.", lines)
            fault.timeline = self.recorder.timeline(self.recorder.disposed_at)
            self.report(Incident.LATE_RENDER, fault)

    def read(self, name: str) -> Any:
        return _call(getattr, self.sink, name)

    def set_hidden(self, hidden: bool) -> None:
        assert self.page
        self.page.set_hidden(hidden)
        for listener in list(self.page.listeners):
            if error := self._record("hide" if hidden else "show", listener):
                # As in a browser, it stops nothing else. What it left undone is for rule 6 to judge.
                self.error = Failed(f"A listener raised {source.headline(error)}", source.raised_at(error))

    def declared(self) -> SinkFacts:
        facts = members.declared(self.sink, self.read)
        facts.page = (self._lab.settings.page_name or self.page.name) if self.page else None
        return facts

    def latency(self) -> int:
        """`latency_frames`, or what it has grown to, since growing is a fault of its own."""
        try:
            return max(self.facts.latency_frames, self.declared().latency_frames)
        except Failed:
            return self.facts.latency_frames

    def report(self, incident: Incident, fault: Failed) -> None:
        if incident in self.ignored or (self.page and self.page.failure):
            return
        self.ignored.add(incident)
        if incident is Incident.OVERLAP:
            self.ignored.add(Incident.LATE_RENDER)  # the sink may not know of its second thread
        fault.message = f"{fault.message} {self.situation}".strip()
        if self.story:
            fault.lines = self.story(fault.lines)
        elif incident is Incident.LATE_RENDER:
            fault.lines = [*self.where("dispose"), *fault.lines]
        fault.lines = fault.lines or self.where("start")  # as when a library calls render directly
        fault.timeline = fault.timeline or self.recorder.timeline(self.recorder.now())
        self._lab.report(incident, fault)

    def render_site(self) -> list[SourceLine]:
        """The line that called `render` last."""
        return source.blame(self.recorder.latest_site, note="calls render") or self.where("start")

    def where(self, member: str) -> list[SourceLine]:
        return source.definition(self.sink, member)

    def _on_render(self, thread: ThreadState, span: Span, buffer: object) -> None:
        if not self._opened:
            self._opened = True
            self._lab.runner.opening(False)
        if thread is self.main and self._chase:
            self._chase(thread, span)

    def leave_if_kept_waiting(self) -> None:
        """A sink that took far longer to open than it did alone was probably waiting for its device.

        It leaves by way of `dispose`, since killing it could strand a lock file.
        """
        usual = self._lab.baseline.opening_seconds if self._lab.crowded and self._lab.baseline else 0
        slow_host = self.page and self.page.recording  # a browser may take its time
        if (
            usual
            and not slow_host
            and self._constructor_waited + (self.recorder.first_at or 0.0) > 1 + 3 * usual
        ):
            raise Refused("The sink had to wait for its device, which another scenario had open.")

    def _on_thread_error(self, raised: threading.ExceptHookArgs) -> None:
        if raised.exc_value is not None and not isinstance(raised.exc_value, SystemExit):
            name = threads.current().name
            message = f"Thread '{name}' died of {source.headline(raised.exc_value)}"
            self.error = Failed(message, source.raised_at(raised.exc_value, name))

    def _broken(self, error: Failed) -> Inconclusive:
        if not self.recorder.calls:
            self.disturbed = True
            return Refused(f"The sink never rendered. {error.message}", error.lines)
        self.report(Incident.CRASH, error)
        self.disturbed = True
        return SinkRaised(f"The sink broke down. {error.message}")

    # Playing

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
            if pumping:
                self.pump()
            if self.facts.offline:
                clock.rest(0.001)
            elif real.now() < began + 3 * FRAME:  # most plays are short, and there are many
                clock.wait_for(done, FRAME)
            else:
                clock.rest(FRAME)
            if self.recorder.calls != seen or self.recorder.in_flight or clock.holding():
                seen, patience = self.recorder.calls, self._patience()
            elif patience.spent(5 if self.muted_by_page() or (self.error and not self.disturbed) else 1):
                raise self._starved()

    def idle(self, seconds: float) -> None:
        """Pump once a frame, whether or not anything is rendered."""
        patience = clock.Patience(seconds)
        while not patience.spent():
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

    def expire_waits(self, *, main: bool, others: bool) -> None:
        """From now on the sink's timed waits run out at once."""

        def chosen(thread: ThreadState) -> bool:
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
            self.main.skew = 0.0
