"""When rule 3 applies, and to which threads."""

from collections.abc import Callable
from contextlib import suppress

from conformance.findings import Failed, Starved
from conformance.instruments import real
from conformance.instruments.threads import ThreadState
from conformance.trial import Trial
from reports.model import SourceLine

WARM_UP_BLOCKS, WARM_UP_SECONDS = 16, 0.25
WATCH_BLOCKS, WATCH_SECONDS = 400, 2.0


class Watch:
    """The stretch of a trial that rule 3 judges, and the threads that it judges in it."""

    def __init__(self, trial: Trial, soak: float, on_begin: Callable[[], None]) -> None:
        self.trial, self._recorder, self._soak, self._on_begin = trial, trial.recorder, soak, on_begin
        self._began: tuple[float, int, int] | None = None
        self.renderers: set[ThreadState] = set()
        """Threads that have rendered since the warm-up."""
        self.faults: dict[str, Failed] = {}
        self.over = False
        trial.recorder.hooks.append(self._on_render)

    def _seconds(self, since: float, frames: int) -> float:
        """Time as the sink has lived it, which a slow machine cannot hurry."""
        return min(real.now() - since, (self._recorder.frames - frames) / self.trial.facts.sample_rate)

    def _on_render(self, thread: ThreadState, *_: object) -> None:
        recorder = self._recorder
        if self._began is None and recorder.host_call != "start":
            lived = self._seconds(recorder.epoch + (recorder.first_at or 0.0), 0)
            if recorder.calls > WARM_UP_BLOCKS or lived >= WARM_UP_SECONDS:
                self._on_begin()
                self._began = real.now(), recorder.calls, recorder.frames
        if self._began:
            self.renderers = {each for each in self.renderers if each.alive} | {thread}

    def covers(self, thread: ThreadState) -> bool:
        """Whether the thread may be the rendering one: a new thread can be known only once it renders."""
        if self._began is None or self.over:
            return False
        if thread.role == "main":
            return self._recorder.host_call == "pump" and self.trial.facts.schedule == "HOST_PUMP"
        return thread.has_rendered or thread.born > self._began[0]

    @property
    def blocks(self) -> int:
        return self._recorder.calls - self._began[1] if self._began else 0

    @property
    def progress(self) -> float:
        """1 when the watch has lasted long enough."""
        if self._began is None:
            return 0.0
        since, _, frames = self._began
        # A sink that runs at a fraction of its rate still has to come to an end.
        seconds = max(self._seconds(since, frames), (real.now() - since) / 4)
        return (
            seconds / self._soak
            if self._soak > WATCH_SECONDS
            else max(self.blocks / WATCH_BLOCKS, seconds / WATCH_SECONDS)
        )

    def run(self, enough: Callable[[], bool]) -> None:
        trial = self.trial
        trial.start()
        with suppress(Starved):  # why a sink stops is for other rules to judge
            trial.play(until=lambda: self.progress > 0.1 or enough())
            if not enough():
                trial.late_block()
                if trial.facts.schedule == "HOST_PUMP":
                    trial.play()
                    trial.stall()
                    trial.pump()
                trial.hide_and_show()
                trial.play(until=enough)
        self.over = True

    def fail(self, kind: str, message: str, lines: list[SourceLine]) -> None:
        if kind not in self.faults:
            timeline = self._recorder.timeline(self._recorder.now())
            self.faults[kind] = Failed(
                f"{message}, at block {self._recorder.calls:,}.", lines, timeline=timeline
            )
