"""Tries a sink once for each line that it runs, with a thread paused before that line."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from conformance.findings import Incident, Inconclusive, NotApplicable, Starved
from conformance.instruments import clock, explorer, real, threads, tracing
from conformance.instruments.explorer import Pause, Point, Survey
from conformance.instruments.gate import Gate, off_main
from conformance.instruments.threads import ThreadState
from conformance.lab import Lab
from conformance.trial import FRAME, Trial

_LIBRARY_SECONDS = 1.5  # lines outside the user's own code are tried while this lasts
_LIMIT_SECONDS = 180


@dataclass(frozen=True)
class Phase:
    """A stretch of a sink's life."""

    name: str
    provoke: Callable[[Trial], object] | None
    """Brings it about, in steady play. Without it, the phase begins with the constructor."""
    seconds: Callable[[Trial], float] = lambda trial: 0.0
    is_dispose: bool = False


def _hold_briefly(trial: Trial) -> None:
    trial.play(blocks=0, until=trial.hold(Gate(0.01)).entered)


def _show_again(trial: Trial) -> None:
    trial.set_hidden(True)
    trial.idle(0.05)
    trial.set_hidden(False)


STARTING = Phase("as the sink starts", None)
PLAYING = Phase("in steady play", lambda trial: None, lambda trial: 0.3)
LATE = Phase(
    "around a late block", lambda trial: trial.hold(Gate(trial.lateness)), lambda trial: trial.lateness + 0.2
)
FAILING = Phase("after render raised", Trial.fail_next_render, lambda trial: 0.3)
HIDING = Phase("as the page was hidden", lambda trial: trial.set_hidden(True), lambda trial: 0.1)
SHOWING = Phase("as the page was shown again", _show_again, lambda trial: 0.1)
DISPOSING = Phase("during dispose", lambda trial: None, is_dispose=True)
DISPOSING_MID_RENDER = Phase("during a dispose that met a render call", _hold_briefly, is_dispose=True)


@dataclass
class Chart:
    """What a sink does in a phase when nothing is paused."""

    phase: Phase
    points: dict[Point, float]
    gap: float
    thread_changes: int
    off_main: bool
    seconds_in: dict[str, float]


def _enter(trial: Trial, phase: Phase, arm: Callable[[], None]) -> None:
    trial.start()
    if phase.provoke:
        trial.play(blocks=3)
        if not phase.is_dispose:
            arm()
        phase.provoke(trial)


def _dispose(trial: Trial, arm: Callable[[], None]) -> None:
    trial.expire_waits(main=True, others=True)
    arm()
    trial.dispose()


def chart(lab: Lab, phase: Phase) -> Chart:
    if lab.subject.opaque:
        raise NotApplicable("The kit can pause a thread before a line only in Python code.")
    survey = Survey()
    if not phase.provoke:
        survey.arm()
    began = real.now()
    with tracing.observing(survey), lab.trial() as trial:
        _enter(trial, phase, survey.arm)
        opening = trial.recorder.epoch - began + trial.seconds_in["start"]
        if not phase.provoke:
            trial.play(blocks=3)
            trial.play(min(trial.latency_seconds, 0.05))
        trial.idle(phase.seconds(trial))
        gap, points = trial.gap, survey.points.copy()
        _dispose(trial, survey.arm)
        if phase.is_dispose:
            clock.wait_for(lambda: not trial.threads(), 2 * gap)
            points = survey.points.copy()
    recorder, seconds_in = trial.recorder, {**trial.seconds_in, "opening": opening}
    return Chart(phase, points, gap, recorder.thread_changes, recorder.calls_off_main > 0, seconds_in)


class Attempt:
    """One sink, with one pause. A subclass says what the other threads are made to do."""

    def __init__(self, lab: Lab, chart: Chart, point: Point, born_after: float) -> None:
        self.lab, self.chart, self.point = lab, chart, point
        self.main = threads.current()
        self.pause = Pause(explorer.at(point, born_after), self.meanwhile)
        self.trial: Trial | None = None

    def meanwhile(self, paused: ThreadState) -> None:
        """Runs on the paused thread, which goes on when this returns."""
        raise NotImplementedError

    def finish(self, trial: Trial) -> None:
        """Runs on the main thread, once the point is reached or should have been."""
        raise NotImplementedError

    def run(self) -> bool:
        """Whether the point was reached."""
        phase = self.chart.phase
        if not phase.provoke:
            self.pause.arm()
        with tracing.observing(self.pause), self.lab.trial() as trial:
            self.trial, trial.story, trial.disturbed = trial, self.pause.story, True
            trial.situation = f"The kit had paused one thread {phase.name}."
            _enter(trial, phase, self.pause.arm)
            if not phase.is_dispose:
                patience = clock.Patience(1.5 * self.chart.points[self.point] + 2 * self.chart.gap + 0.05)
                with suppress(Starved):
                    trial.play(blocks=0, until=lambda: self.pause.thread or patience.spent())
            self.finish(trial)
        return self.pause.thread is not None


class DisposeRace(Attempt):
    """`dispose` runs while a thread is paused, or the sink's threads run while `dispose` is."""

    stage = "playing"

    def _until_disposed(self) -> Callable[[], bool]:
        stuck: list[Callable[[], bool]] = []

        def over() -> bool:
            if self.pause.thread is self.main and not self.pause.resumed:
                return False
            stuck[:] = stuck or [explorer.standstill(self.main, self.chart.seconds_in["dispose"])]
            return self.stage == "disposed" or stuck[0]()

        return over

    def _hold_next_render(self) -> Gate:
        assert self.trial
        return self.trial.hold(Gate(clock.REAL_HOLD, self._until_disposed(), when=off_main))

    def meanwhile(self, paused: ThreadState) -> None:
        if paused is self.main:
            clock.hold(self._hold_next_render().entered, 2 * self.chart.gap + 0.005)
            return
        usual = self.chart.seconds_in
        # The constructor, start or pump may be waiting for this thread, and then there is no race here.
        stuck = explorer.standstill(self.main, usual["opening"] + usual.get("pump", 0) + FRAME)
        clock.hold(lambda: self.stage != "playing" or stuck(), self.lab.settings.timeout)
        if self.stage == "disposing":
            clock.hold(self._until_disposed(), clock.REAL_HOLD)
            self._hold_next_render()

    def finish(self, trial: Trial) -> None:
        self.stage = "disposing"
        _dispose(trial, self.pause.arm if self.chart.phase.is_dispose else lambda: None)
        self.stage = "disposed"
        # The recorder goes on watching after this, so a render that comes later still is not missed.
        clock.wait_for(lambda: self.pause.resumed or not self.pause.thread, clock.REAL_HOLD)
        driver = self.pause.thread and self.pause.thread.role == "driver"
        clock.wait_for(lambda: self.lab.incidents or not (trial.threads() or driver), self.chart.gap + 0.005)


class OverlapRace(Attempt):
    """Another thread enters `render`, and is held there, while the paused one is let go."""

    gate: Gate | None = None

    def meanwhile(self, paused: ThreadState) -> None:
        if self.trial:
            turn = 2 * self.chart.gap + 0.005
            patience = clock.Patience(turn)
            self.gate = Gate(
                clock.REAL_HOLD,
                lambda: Incident.OVERLAP in self.lab.incidents or patience.spent(self.pause.resumed),
                when=lambda thread: thread is not paused and not self.pause.resumed,
            )
            clock.hold(
                self.trial.hold(self.gate).entered, turn + FRAME * (self.trial.recorder.calls_off_main == 0)
            )

    def finish(self, trial: Trial) -> None:
        def over() -> bool:
            return not self.pause.thread or (
                self.pause.resumed and (not self.gate or not trial.recorder.in_flight)
            )

        with suppress(Starved):
            patience = clock.Patience(clock.REAL_HOLD)
            trial.play(blocks=0, until=lambda: over() or patience.spent())


@dataclass
class Tally:
    tried: int = 0
    missed: int = 0
    """Points that did not come round again, and library lines left when their time ran out."""

    def __str__(self) -> str:
        left = f"; library or rarely run lines left out: {self.missed}" if self.missed else ""
        return f"No pause brought it about. Lines tried: {self.tried}{left}"


def _in_order(points: list[Point], tally: Tally) -> Iterator[Point]:
    began = real.now()
    for point in sorted(points, key=lambda point: not point.in_own_code):
        if real.now() - began > _LIMIT_SECONDS:
            raise Inconclusive(
                f"After {_LIMIT_SECONDS} s only {tally.tried} of {len(points)} lines had been tried."
            )
        if point.in_own_code or real.now() - began < _LIBRARY_SECONDS:
            yield point
        else:
            tally.missed += 1


def try_points(lab: Lab, kind: type[Attempt], chart: Chart, points: list[Point], tally: Tally) -> None:
    """Stops at the first incident, which is then the check's finding."""
    for point in _in_order(points, tally):
        if lab.incidents & {
            Incident.OVERLAP if kind is OverlapRace else Incident.LATE_RENDER,
            Incident.CRASH,
        }:
            return
        # A thread left by an earlier sink must not take the pause, unless it is a pool's that they share.
        reached = kind(lab, chart, point, real.now()).run()
        reached = reached or (point.in_own_code and kind(lab, chart, point, 0.0).run())
        tally.tried += reached
        tally.missed += not reached
