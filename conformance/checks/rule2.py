"""Rule 2: rendering takes no lock that the main thread also takes."""

from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.checks.rule4 import TracingBudget
from conformance.findings import Failed, Finding, Incident, Inconclusive, NotApplicable, Passed, Starved
from conformance.hosted_sink import Calls
from conformance.instruments import clock, real, source, threads, tracing
from conformance.instruments.gate import Gate, off_main
from conformance.instruments.stands import Stands
from conformance.lab import Lab
from conformance.members import PROPERTIES
from conformance.trial import FRAME, Trial
from reports.model import SourceLine

PUMPS = 120
# A pump that renders, or that paces rendering, has to meet it somewhere. That is a fault of rule 4.
_DRIVEN_BY_PUMP = ["renders-where-declared", "rendering-goes-on-without-pumps"]
_FIX = (
    "Keep locks, conditions, queues and busy flags out of pump and the properties. Let the rendering thread "
    "publish plain values, which the main thread only reads."
)


def _game_frame(trial: Trial) -> None:
    trial.pump()
    for name in PROPERTIES:
        try:
            trial.read(name)
        except Exception:
            continue  # an unreadable member is the interface's fault


def _own_thread(trial: Trial) -> None:
    trial.warm_up()
    if not trial.recorder.calls_off_main:
        raise Inconclusive("The sink rendered only on the main thread, although it declares SINK_THREAD.")
    trial.expire_waits(main=True, others=False)  # a pump that sleeps is for rule 4 to judge


def _recovers_unpumped(trial: Trial) -> bool:
    """Make a block late, and tell whether rendering then goes on."""
    gap, late = trial.gap, trial.hold(Gate(trial.lateness, when=off_main))
    clock.wait_for(late.done, trial.lateness + 0.1 + 2 * gap)
    calls = trial.recorder.calls
    return clock.wait_for(lambda: trial.recorder.calls > calls + 2, 0.1 + 4 * gap)


@check("2", unless=(exempt.renders_on_main,), seconds=2.4, fix=_FIX)
def rendering_goes_on_during_pump(lab: Lab) -> Finding:
    """Rendering goes on wherever the main thread stands inside pump or a property."""
    with lab.trial() as trial:
        _own_thread(trial)
        opaque = lab.subject.opaque
        stands, began = opaque.stands(trial) if opaque else Stands(trial), real.now()
        budget = TracingBudget(trial)

        def stand_through_a_frame(spare: bool) -> bool:
            with tracing.observing(stands):
                stands.next_round(spare)
                _game_frame(trial)
            return stands.stoppage is None

        for number in range(PUMPS):
            if not stand_through_a_frame(spare=real.now() < began + number * FRAME):
                break
            if not opaque:
                budget.check()
            clock.rest(began + number * FRAME - real.now())
        else:
            trial.play()
            if _recovers_unpumped(trial):  # the next pump may be the one that deals with the underrun
                stand_through_a_frame(spare=False)
        if not (stop := stands.stoppage):
            return Passed(
                f"It went on at each of {stands.stands} stands, over {PUMPS} pumps and property reads."
            )
        # Only the stand can be blamed if rendering now comes back, and then goes on with no pump at all.
        trial.play()
        try:
            if not stop.on_lock:
                trial.play(stop.seconds, pumping=False)
                trial.play(pumping=False)
        except Starved:
            if not trial.facts.offline:
                raise
            unseen = ["A flag shared with pump, since this offline sink renders only when it is pumped."]
            return NotApplicable("It renders only when it is pumped.", not_examined=unseen)
        how = "waited for a lock that the main thread held" if stop.on_lock else "stopped"
        return Failed(
            f"Rendering {how} for as long as the main thread stood in this line ({stop.seconds:.2f} s), "
            "and came back when it moved on.",
            stop.lines,
            timeline=trial.recorder.timeline(stop.began),
            yields_to=_DRIVEN_BY_PUMP,
        )


@check("2", unless=(exempt.renders_on_main,), watches=Incident.BLOCKED_BY_RENDER, fix=_FIX)
def pump_returns_during_render(lab: Lab) -> Finding:
    """pump and the properties return while a render call is in flight."""
    with lab.trial() as trial:
        _own_thread(trial)
        longest = clock.REAL_HOLD + 5 * trial.seconds_in.get("pump", 0.0)
        stuck: list[SourceLine] = []
        call, patience = None, clock.Patience(longest)

        def main_is_stuck() -> bool:
            nonlocal call, patience
            if Calls.current is None or Calls.current is not call:
                call, patience = Calls.current, clock.Patience(longest)
            holder = threads.current()
            if patience.spent(20 if trial.main.blocked_by(holder) else 1):
                stuck.extend(source.blame(trial.main.frame, "main", "waits here") or trial.where("pump"))
                stuck.extend(source.blame(holder.frame, holder.name, "is inside render"))
            return bool(stuck)

        gate = trial.hold(Gate(PUMPS * longest, main_is_stuck, when=off_main))
        trial.play(blocks=0, until=gate.entered)
        for _ in range(PUMPS):
            if stuck:
                break
            _game_frame(trial)
        if stuck:
            return Failed(
                "The main thread could not return until the kit let a held render call go.",
                stuck,
                yields_to=_DRIVEN_BY_PUMP,
            )
    return Passed(f"{PUMPS} pumps and property reads returned while one render call was held.")
