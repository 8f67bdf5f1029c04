"""The kit's calls into one sink, and what it makes of an exception out of each."""

import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

from conformance import members
from conformance.findings import Failed, Incident, Inconclusive, Refused
from conformance.hosts.page import HostedPage, HostError
from conformance.instruments import real, source, threads, tracing
from conformance.instruments.chase import CatchingUp, Chase, Outpaced
from conformance.instruments.noise import Noise
from conformance.instruments.recorder import Recorder, Source
from conformance.instruments.threads import ThreadState
from reference_sink import AudioRender
from reports.model import SinkFacts, SourceLine, Span

if TYPE_CHECKING:
    from conformance.lab import Lab


class Calls:
    """The host's call into the sink that is under way, for the heartbeat that reveals a hang."""

    current: object | None = None
    excused_until = 0.0
    """Until then the kit may be why a call does not return."""


def _call(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    Calls.current = object()
    try:
        return tracing.enter(function, *args, **keywords)
    except SystemExit as stop:
        raise RuntimeError(f"the sink called sys.exit({stop.code!r})").with_traceback(
            stop.__traceback__
        ) from None
    except Exception as error:
        if type(error).__module__ == "_pytest.outcomes" and type(error).__name__ == "Exit":
            raise KeyboardInterrupt from None  # the user has quit the debugger
        raise
    finally:
        Calls.current = None


class RenderError(Exception):
    """Raised by the kit's render function, on purpose."""


class SinkRaised(Inconclusive):
    """A call that must not raise did, which has been reported."""


class HostedSink:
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
        self._chase: Chase | None = None
        self._catching_up: CatchingUp | None = None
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
        self._disposed, self.main.gave_up_at = True, None
        if "start" not in self.seconds_in:
            self._lab.runner.opening(False)  # so it cannot be waiting for a device
        # The first run is short and plain, so a thread that renders on and on there is the sink's own doing.
        self._catching_up = CatchingUp(self.recorder, self.facts) if self._lab.baseline else None
        error = self._record("dispose", self.sink.dispose)
        self._catching_up = None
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
            wait = self.main.gave_up_at
            gives_up = [source.describe(wait, "main", "gives up waiting")] if wait else self.where("dispose")
            fault.lines = [*gives_up, *fault.lines]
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
        elif (catching_up := self._catching_up) and (seconds := catching_up(thread)):
            Calls.excused_until = max(Calls.excused_until, real.now() + 1 + seconds)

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
