"""Rule 1: the render function runs on one thread at a time."""

from contextlib import suppress

from conformance import interleavings
from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.findings import Finding, Incident, Inconclusive, Passed, Refused, Starved
from conformance.instruments import clock
from conformance.instruments.gate import Gate
from conformance.instruments.threads import ThreadState
from conformance.lab import Lab
from conformance.trial import Trial
from reports.model import Span

_WATCH = 2.0
_FIX = "Render from one thread, or hand over only once the other thread has left render."


def _watch(trial: Trial, lab: Lab, gate: Gate) -> None:
    """Play until the gate has let its calls through, or an overlap has made that pointless."""
    trial.play(blocks=0, until=lambda: gate.done() or Incident.OVERLAP in lab.incidents)
    gate.open()


@check("1", watches=Incident.OVERLAP, seconds=_WATCH, fix=_FIX)
def render_calls_never_overlap(lab: Lab) -> Finding:
    """No two render calls overlap, as the sink starts or in steady play."""
    with lab.trial() as trial:
        # Long enough for a thread that start has just made, or for the next tick of a timer, to come in.
        first = trial.hold(Gate(0.15, lambda: lab.incidents))
        trial.hold(Gate(0.02, calls=20, when=lambda _: first.done()))

        def slow_mixer(thread: ThreadState, span: Span, buffer: object) -> None:
            """Half of every block's time, so that a hand-over that comes only now and then meets a call."""
            clock.hold(lambda: False, span.frames / trial.facts.sample_rate / 2)

        trial.recorder.hooks.append(slow_mixer)
        trial.start()
        trial.play(blocks=3)
        patience = clock.Patience(max(0.0, _WATCH - trial.recorder.now(), lab.settings.soak))
        trial.play(until=lambda: patience.spent() or lab.incidents)
    recorder = trial.recorder
    moves = (
        f"moved between threads {recorder.thread_changes:,} times"
        if recorder.thread_changes
        else "kept to one thread"
    )
    return Passed(f"None overlapped. Over {recorder.calls:,} slow calls, rendering {moves}.")


@check(
    "1",
    provokes=Incident.OVERLAP,
    seconds=2.3,
    fix="A late block is still in flight: wait for it rather than rendering a replacement elsewhere.",
)
def no_overlap_after_a_late_block(lab: Lab) -> Finding:
    """No second render call begins while one is late, or during the recovery."""
    with lab.trial() as trial:
        trial.warm_up()
        trial.situation = "The kit had made one render call late."
        late = trial.hold(Gate(clock.REAL_HOLD))
        recovery = trial.hold(Gate(0.02, calls=5, when=lambda _: late.done()))
        _watch(trial, lab, late)
        with suppress(Starved):
            _watch(trial, lab, recovery)
    return Passed(f"None began while a call was held for {clock.REAL_HOLD:g} s, or in the calls after it.")


@check(
    "1",
    provokes=Incident.OVERLAP,
    seconds=1.5,
    fix="Before a watchdog or an error handler starts a new renderer, it must join the old one.",
)
def no_overlap_after_a_failure(lab: Lab) -> Finding:
    """No two render calls overlap when the sink's own time-outs expire, the host stalls or render raises."""
    with lab.trial() as trial:
        trial.warm_up()
        trial.situation = "The kit had held one render call, and let the sink's time-outs expire."
        held = trial.hold(Gate(0.25))
        trial.play(blocks=0, until=held.entered)
        trial.main.skew += 60
        trial.expire_waits(main=False, others=True, during=held)
        _watch(trial, lab, held)
    with lab.trial() as trial:
        trial.warm_up()
        trial.situation = "The kit had stalled the host, and then held render calls."
        trial.stall()
        held = trial.hold(Gate(0.1, calls=2))
        if trial.recorder.calls_off_main:
            clock.wait_for(held.entered, 2 * trial.gap)
        trial.idle(0.3, until=held.done)
    with lab.trial() as trial:
        trial.situation = "The kit had held the first render call, and let other threads' time-outs expire."
        held = trial.hold(Gate(0.15))
        trial.expire_waits(main=False, others=True, during=held)
        with suppress(Refused):  # a sink may give up on a device that seems not to open
            trial.start()
            trial.idle(0.3, until=held.done)
    with lab.trial() as trial:
        trial.warm_up()
        trial.situation = "The kit had made one render call raise."
        trial.failing_block()
        trial.hold(Gate(0.05, calls=5))
        trial.idle(0.3)
    return Passed("None overlapped when time-outs expired during a held call, or after a stall or an error.")


@check(
    "1",
    provokes=Incident.OVERLAP,
    seconds=0.4,
    fix="Remember that the sink has started, and raise or return at the top of start.",
)
def no_overlap_on_second_start(lab: Lab) -> Finding:
    """A second start does not bring a second renderer."""
    with lab.trial() as trial:
        trial.warm_up()
        trial.situation = "The kit had called start a second time."
        trial.ignored.add(Incident.LATE_RENDER)  # a sink that started twice may stop only once
        held = trial.hold(Gate(0.2 + 2 * trial.gap + (trial.recorder.first_at or 0.0)))
        trial.play(blocks=0, until=held.entered)
        trial.start(again=trial.recorder.render)
        _watch(trial, lab, held)
    with lab.trial() as trial:
        trial.situation = "The kit had called start twice, before the sink's threads had run."
        trial.ignored.add(Incident.LATE_RENDER)
        with trial.others_paused():
            trial.start()
            trial.start(again=trial.recorder.render)
            held = trial.hold(Gate(0.1, calls=2))
        trial.idle(0.3 + (lab.baseline.first_render_seconds if lab.baseline else 0), until=held.done)
    return Passed("None came when start was called again at once, or during a held render call.")


@check(
    "1",
    provokes=Incident.OVERLAP,
    seconds=1.0,
    fix="Testing a flag and then setting it is two steps. Hand over with a lock that only renderers take.",
)
def no_overlap_under_any_interleaving(lab: Lab) -> Finding:
    """Where rendering moves between threads, no pause before any line lets two calls overlap."""
    tally = interleavings.Tally()
    for phase in (interleavings.STARTING, interleavings.PLAYING):
        chart = interleavings.chart(lab, phase)
        if chart.thread_changes > (phase is interleavings.PLAYING):
            interleavings.try_points(lab, interleavings.OverlapRace, chart, list(chart.points), tally)
    return Passed(
        f"{tally}." if tally.tried else "Only one thread renders, so there is no hand-over to race."
    )


@check(
    "1",
    unless=(exempt.no_page,),
    provokes=Incident.OVERLAP,
    seconds=1.0,
    fix="A visibility listener should only suspend and resume. Leave rendering where it is.",
)
def no_overlap_across_hiding(lab: Lab) -> Finding:
    """No two render calls overlap as the page is hidden and shown."""
    with lab.trial() as trial, suppress(Starved):
        trial.warm_up()
        trial.situation = "The kit had hidden and shown the page."
        held = trial.hold(Gate(0.3))
        trial.play(blocks=0, until=held.entered)
        trial.hide_and_show()
        _watch(trial, lab, held)
        trial.set_hidden(True)
        trial.idle(0.1)
        trial.hold(Gate(0.1, calls=2))
        trial.set_hidden(False)
        trial.idle(0.25)
    if trial.recorder.calls < 4:
        return Inconclusive("The sink did not render for long enough to be hidden.")
    return Passed("None did, with a call held through hiding, and the first calls held after it.")
