"""Rule 5: when dispose returns, the sink has stopped calling the render function."""

from collections.abc import Callable, Collection

from conformance import interleavings
from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.checks.interface import FirstRun, first_run
from conformance.findings import Finding, Incident, Inconclusive, Passed
from conformance.instruments import clock, waits
from conformance.instruments.explorer import Point, standstill
from conformance.instruments.gate import Gate, off_main
from conformance.interleavings import DisposeRace, Phase, Tally
from conformance.lab import Lab
from conformance.trial import Trial

AFTERMATH = 1.1
"""Seconds for which the kit waits for a restart."""

_STUCK = 6
_ON_MAIN = "The sink renders only on the main thread, so no call is in flight during dispose."
_WAIT_FIX = "In dispose, tell the thread to stop and then wait until it has ended: join it, with no time-out."
_RACE_FIX = (
    "Checking a flag and then rendering is two steps, and dispose can run between them. Have dispose join "
    "every thread that can render or start a renderer, and set up the stop flag before starting them."
)


def _aftermath(trial: Trial, lab: Lab) -> None:
    clock.wait_for(lambda: Incident.LATE_RENDER in lab.incidents, AFTERMATH)


@check(
    "5",
    observe=first_run,
    watches=Incident.DISPOSE_HANG,
    fix="Do not wait for the rendering thread while holding what it needs to finish: a lock, a full queue, "
    "or the GIL. Wake it from any wait of its own first.",
)
def dispose_returns(run: FirstRun) -> Finding:
    """dispose does not hang."""
    measurements = {"dispose took (ms)": round(run.dispose_seconds * 1000, 1)}
    return Passed("It returned in every scenario.", measurements=measurements)


def _dispose_during_render(lab: Lab, hidden: bool) -> Finding:
    with lab.trial() as trial:
        trial.warm_up()
        if not trial.recorder.calls_off_main:
            return Passed(_ON_MAIN)
        patience = clock.Patience(clock.REAL_HOLD + 0.05)
        counting: list[bool] = []
        gate = trial.hold(Gate(lab.settings.timeout, lambda: patience.spent(len(counting)), when=off_main))
        trial.play(blocks=0, until=gate.entered)
        trial.situation = (
            f"The kit was holding that call{', had hidden the page' * hidden}, and let timed waits expire."
        )
        trial.expire_waits(main=True, others=True)
        counting.append(True)
        if hidden:
            trial.set_hidden(True)
        trial.dispose()
    return Passed(f"It waited for a call that was held for {clock.REAL_HOLD:g} s, while time-outs expired.")


@check("5", provokes=Incident.LATE_RENDER, seconds=2.1, fix=_WAIT_FIX)
def dispose_waits_for_render(lab: Lab) -> Finding:
    """dispose does not return while a render call is in flight, however long that takes."""
    return _dispose_during_render(lab, hidden=False)


@check("5", unless=(exempt.no_page,), provokes=Incident.LATE_RENDER, seconds=2.1, fix=_WAIT_FIX)
def dispose_waits_while_hidden(lab: Lab) -> Finding:
    """Nor does it on a page that has just been hidden."""
    return _dispose_during_render(lab, hidden=True)


def _dispose_after(trial: Trial, upset: str, provoke: Callable[[Trial], None] | None) -> None:
    if provoke:
        provoke(trial)
        calls = trial.recorder.calls  # for a hand-over to be complete
        trial.idle(0.1 + 3 * trial.gap, until=lambda: trial.recorder.calls > calls + 1)
    stuck: list[Callable[[], bool]] = []

    def waited_for() -> bool:
        if trial.recorder.host_call == "dispose":
            stuck[:] = stuck or [standstill(trial.main, 0.05)]
        if over := trial.recorder.disposed_at is not None or (bool(stuck) and stuck[0]()):
            waits.set_clocks_right()  # or the thread may have all that time to make up for
        return over

    gate = trial.hold(Gate(clock.REAL_HOLD, waited_for, when=off_main))
    clock.wait_for(gate.entered, 0.02 + 2 * trial.gap)
    if not provoke:
        trial.leap(_STUCK)
        trial.idle(0.06)
    trial.situation = f"The kit was holding a render call {upset}, and let timed waits expire."
    trial.expire_waits(main=True, others=True)
    trial.dispose()


@check(
    "5", provokes=Incident.LATE_RENDER, seconds=1.5, fix=f"{_WAIT_FIX} Do so whatever has gone wrong before."
)
def dispose_waits_after_an_upset(lab: Lab) -> Finding:
    """dispose still waits for a call in flight after a late block, an error or a stall, or if it is stuck."""
    upsets: dict[str, Callable[[Trial], None] | None] = {
        "after a late block": Trial.late_block,
        "after an error in render": Trial.failing_block,
        "after a stall of the host": Trial.stall,
        **({"after the page had been hidden": Trial.hide_and_show} if lab.subject.page_driven else {}),
        f"for what seemed {_STUCK} s": None,
    }
    for upset, provoke in upsets.items():
        with lab.trial() as trial:
            trial.warm_up()
            if not trial.recorder.calls_off_main:
                return Passed(_ON_MAIN)
            _dispose_after(trial, upset, provoke)
    return Passed(f"It waited for a call that was held {', '.join(upsets)}.")


@check(
    "5",
    watches=Incident.LATE_RENDER,
    seconds=1.3,
    fix=f"{_WAIT_FIX} Cancel timers, and have start and pump refuse a disposed sink.",
)
def no_render_after_dispose(lab: Lab) -> Finding:
    """No render call begins after dispose: not by itself, nor from a later pump or start."""
    with lab.trial() as trial:
        trial.warm_up()
        trial.dispose()
        _aftermath(trial, lab)
        left = [thread.name for thread in trial.threads()]
        _use_after_dispose(trial, lab)
    with lab.trial() as trial:
        trial.dispose()
        _use_after_dispose(trial, lab)
    note = f" These threads outlived dispose, and never rendered: {', '.join(left[:4])}." if left else ""
    return Passed(f"None began in {AFTERMATH:g} s, nor when pump and start were called.{note}")


def _use_after_dispose(trial: Trial, lab: Lab) -> None:
    trial.story = lambda lines: [*trial.where("start"), *lines] if "start" in trial.situation else lines
    trial.situation = "The kit had called pump on the disposed sink."
    trial.idle(0.04)
    trial.situation = "The kit had called start on the disposed sink."
    trial.start(again=trial.recorder.render)
    trial.idle(0.04 + (2 * lab.baseline.first_render_seconds if lab.baseline and trial.threads() else 0))
    trial.disturbed = True
    trial.dispose()


@check(
    "5",
    provokes=Incident.LATE_RENDER,
    seconds=1.6,
    fix="A handler that restarts rendering must check for dispose, and dispose must cancel or join it.",
)
def no_restart_after_dispose(lab: Lab) -> Finding:
    """A recovery from a late block or from an error does not outlive dispose."""
    for cause in ("a late block", "an error in render", "start"):
        with lab.trial() as trial:
            trial.situation = f"The kit had called dispose straight after {cause}."
            trial.start()
            if cause == "a late block":
                trial.play(blocks=3)
                trial.late_block()
            elif cause == "an error in render":
                trial.play(blocks=3)
                trial.failing_block()
            if cause != "start":
                trial.idle(0.02)
    _aftermath(trial, lab)  # which serves for all three sinks
    return Passed(
        f"Nothing rendered in {AFTERMATH:g} s, after dispose followed start, a late block or an error."
    )


def _race(lab: Lab, *phases: Phase, known: Collection[Point] = ()) -> Finding:
    tally = Tally()
    for phase in phases:
        chart = interleavings.chart(lab, phase)
        threaded = chart.off_main or any(not point.on_main for point in chart.points)
        points = [
            point
            for point in chart.points
            if threaded and point not in known and (phase.is_dispose or not point.on_main)
        ]
        interleavings.try_points(lab, DisposeRace, chart, points, tally)
    if tally.missed and not tally.tried and not known:
        return Inconclusive("The sink's threads never came to the same line twice, so none could be paused.")
    return Passed(f"{tally}." if tally.tried else "No other thread runs a Python line of its own then.")


@check("5", provokes=Incident.LATE_RENDER, seconds=1.0, fix=_RACE_FIX)
def dispose_wins_races_with_start(lab: Lab) -> Finding:
    """dispose holds with a new thread paused before any line, its first included."""
    return _race(lab, interleavings.STARTING)


@check("5", provokes=Incident.LATE_RENDER, seconds=1.2, fix=_RACE_FIX)
def dispose_wins_races_with_play(lab: Lab) -> Finding:
    """dispose holds with a thread paused before any line of steady play."""
    return _race(lab, interleavings.PLAYING)


@check("5", provokes=Incident.LATE_RENDER, seconds=1.5, fix=_RACE_FIX)
def dispose_wins_races_with_recovery(lab: Lab) -> Finding:
    """dispose holds with a thread paused at any line that follows a late block, an error or hiding."""
    known = interleavings.chart(lab, interleavings.PLAYING).points
    page = (interleavings.HIDING, interleavings.SHOWING) if lab.subject.page_driven else ()
    return _race(lab, interleavings.LATE, interleavings.FAILING, *page, known=known)


@check("5", provokes=Incident.LATE_RENDER, seconds=1.2, fix=_RACE_FIX)
def dispose_wins_races_with_shutdown(lab: Lab) -> Finding:
    """dispose holds when it is paused before any line itself, or a thread is paused on its way out."""
    return _race(lab, interleavings.DISPOSING, interleavings.DISPOSING_MID_RENDER)
