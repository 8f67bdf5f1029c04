"""Rule 6: on a page, audio starts inside the user gesture, and is suspended while the page is hidden."""

from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.findings import Failed, Finding, Incident, Inconclusive, Passed, Starved
from conformance.hosts.page import HostedPage
from conformance.instruments import clock, source, threads
from conformance.lab import Lab
from conformance.trial import FRAME, Trial
from reports.model import SourceLine

_LONG_HIDING = 62
_GRACE = 0.15  # for a sink that follows the page from pump or from a thread, and not from a listener


def _page(trial: Trial) -> HostedPage:
    assert trial.page
    return trial.page


def _running(trial: Trial) -> bool:
    _page(trial).settle()
    return not trial.muted_by_page()


def _becomes(trial: Trial, running: bool) -> bool:
    for _ in range(3):
        if _running(trial) == running:
            return True
        trial.idle(FRAME)
    # A thread gets longer, since the machine may be keeping it from running.
    patience = clock.Patience(clock.REAL_HOLD if running else _GRACE)
    while _running(trial) != running:
        trial.idle(FRAME)
        if patience.spent(0.05 if any(threads.runnable(each.native_id) for each in trial.threads()) else 1):
            return False
    return True


def _listener(trial: Trial) -> list[SourceLine]:
    """The line to look at when the context does not follow the page."""
    if trial.error:
        return trial.error.lines
    codes = [code for each in _page(trial).listeners if (code := getattr(each, "__code__", None))]
    places = [(code.co_filename, code.co_firstlineno, code.co_name) for code in codes]
    return [source.describe(where, note="the listener") for where in places] or trial.where("start")


def _playing(trial: Trial) -> None:
    trial.start()
    if not _becomes(trial, running=True):
        raise Inconclusive("The context was not running after the gesture, so hiding could not be tried.")
    trial.idle(0.1)


def _queued(trial: Trial) -> int:
    return sum(context.queued_frames for context in _page(trial).contexts if context.state != "closed")


def _backlog(trial: Trial) -> int:
    return sum(context.backlog_frames for context in _page(trial).contexts if context.state != "closed")


def _cycle(trial: Trial, hidings: tuple[float, ...]) -> None:
    """Hide the page for so many seconds each, and raise `Failed` unless the sink follows."""
    usual = 0
    for _ in range(6):
        trial.pump()
        usual = max(usual, _queued(trial))
        clock.rest(FRAME)
    for number, seconds in enumerate(hidings, 1):
        when = f"hiding number {number}"
        trial.set_hidden(True)
        for _ in range(2 * bool(seconds)):
            if not _becomes(trial, running=False):
                raise Failed(f"The context ran while the page was hidden ({when}).", _listener(trial))
            if seconds == _LONG_HIDING:
                when = f"a hiding that the kit made seem {seconds} s long"
                trial.leap(seconds / 2)
            trial.idle(0.07 if seconds == _LONG_HIDING else seconds / 2)
            if _running(trial):
                raise Failed(
                    f"The context began to run again on a hidden page ({when}).", trial.where("pump")
                )
        most = _backlog(trial)
        trial.set_hidden(False)
        if not _becomes(trial, running=True):
            raise Failed(f"The context did not come back when the page was shown ({when}).", _listener(trial))
        calls = trial.recorder.calls
        for _ in range(4):
            trial.pump()
            most = max(most, _backlog(trial))
            clock.rest(FRAME)
        limit = max(usual, trial.latency()) + trial.recorder.largest_block
        if most > limit:
            message = f"The queue reached {most:,} frames across {when}; before, it held at most {usual:,}."
            causes = ["pump-reaches-its-target", "starts-within-latency", "stays-within-latency"]
            raise Failed(message, trial.render_site(), yields_to=causes)
        try:
            trial.play(blocks=0, until=lambda: trial.recorder.calls > calls)  # noqa: B023
        except Starved:
            message = f"Rendering did not come back when the page was shown ({when})."
            raise Failed(message, _listener(trial), yields_to=["4"]) from None


@check(
    "6",
    unless=(exempt.no_page,),
    fix="Create the audio context in start, or call its resume there. The gesture ends when start returns.",
)
def runs_after_the_gesture(lab: Lab) -> Finding:
    """On a visible page, the context is running once start has returned."""
    with lab.trial(audible=True) as trial:
        with trial.others_paused():
            trial.start()
            running = _running(trial)
            states = ", ".join(context.state for context in _page(trial).contexts)
        if not running:
            why = f"the context was {states}" if states else "the sink had made no audio context"
            return Failed(f"When the gesture ended, {why}.", trial.where("start"))
        trial.idle(0.1)
        if not _running(trial):
            return Failed("The context stopped running, although the page was visible.", trial.where("pump"))
    return Passed(f"It was running, on the {_page(trial).name}.")


@check(
    "6",
    unless=(exempt.no_page,),
    seconds=1.5,
    fix="Add a visibility listener in start that suspends the context when page.hidden is true, and "
    "resumes it otherwise. While hidden, render only up to the usual target.",
)
def follows_the_page(lab: Lab) -> Finding:
    """The context is suspended while the page is hidden, and comes back with no backlog when it is shown."""
    with lab.trial(audible=True) as trial:
        _playing(trial)
        # A short hiding, a long one and a flicker, since a sink may get only the first or the slow one right.
        _cycle(trial, (0.1, 0.6 + 2 * trial.latency_seconds, 0.0, 0.05))
        try:
            _cycle(trial, (_LONG_HIDING,))
            return Passed(f"It did, five times, on the {_page(trial).name}.")
        except Failed as failure:
            fault = failure
    with lab.trial() as control:  # the same leap on a visible page, in case that is what it cannot take
        _playing(control)
        control.leap(_LONG_HIDING)
        try:
            control.idle(0.2)
            _cycle(control, (0.05,))
        except Failed:
            return Passed(f"It did, four times, on the {_page(trial).name}.")
    return fault


@check(
    "6",
    unless=(exempt.no_page,),
    fix="In start, resume the context while the gesture lasts, and then suspend it if page.hidden is true.",
)
def starts_on_a_hidden_page(lab: Lab) -> Finding:
    """If the page is hidden at start, the context is suspended, and runs once the page is shown."""
    with lab.trial(audible=True, hidden=True) as trial:
        with trial.others_paused():
            trial.start()
            running = _running(trial)
        for moment in ("when start returned", "soon after start"):
            if running:
                return Failed(f"The context was running {moment}, on a hidden page.", trial.where("start"))
            trial.idle(0.1)
            running = _running(trial)
        trial.set_hidden(False)
        if not _becomes(trial, running=True):
            message = "The page was hidden at start, and the context did not run when it was shown."
            return Failed(message, trial.where("start"))
        _cycle(trial, (0.1, 0.05))
    return Passed(f"It was suspended until the {_page(trial).name} was shown.")


@check(
    "6",
    unless=(exempt.no_page,),
    fix="In dispose, close the context, and remove the very listener that was added, not a new lambda.",
)
def releases_the_page(lab: Lab) -> Finding:
    """After dispose, no listener is registered and every context is closed."""
    upsets = ("while hidden", "before the page was ever shown", "after render raised", "after a second start")
    for when in ("after playing", *upsets, "before start"):
        with lab.trial(audible=when not in upsets[2:], hidden="ever" in when) as trial:
            if when != "before start":
                trial.start()
                trial.idle(0.05)
            if when == "while hidden":
                trial.set_hidden(True)
                trial.idle(0.1)
            elif when == "after render raised":
                trial.idle(0.3, until=trial.fail_next_render())
                trial.idle(0.05)
            elif when == "after a second start":
                trial.ignored.add(Incident.LATE_RENDER)  # a sink that started twice may stop only once
                trial.start(again=trial.recorder.render)
            trial.dispose()
            page = _page(trial)
            page.settle()
            if page.listeners or any(context.state != "closed" for context in page.contexts):
                left = "a visibility listener registered" if page.listeners else "an audio context open"
                causes = ["second-start-does-nothing", "1"] * (when == "after a second start")
                return Failed(f"dispose {when} left {left}.", trial.where("dispose"), yields_to=causes)
    return Passed("Nothing was left after playing, hiding, an error or a second start, or before start.")
