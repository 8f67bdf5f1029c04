"""Rule 4: pump is free on a SINK_THREAD sink, and fills the queue to its target on a HOST_PUMP sink."""

import math
import statistics
import sys
import time
from dataclasses import dataclass, field

from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.checks.interface import FirstRun, first_run
from conformance.findings import Failed, Finding, Incident, Inconclusive, Passed, Starved
from conformance.instruments import clock, real, source, threads, tracing
from conformance.instruments.gate import Gate
from conformance.instruments.wait_watch import WaitWatch
from conformance.lab import Lab
from conformance.trial import FRAME, Trial

CPU_LIMIT = 200e-6
_LONG_STALL = 15


class TracingBudget:
    """Following every line of a pump that is far from free could take minutes, and change no verdict."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._spent_at = time.thread_time() + (1.0 if trial.facts.schedule == "SINK_THREAD" else math.inf)

    def check(self) -> None:
        if time.thread_time() > self._spent_at:
            self._spent_at = math.inf
            if min(self._trial.timed_pump(time.thread_time) for _ in range(9)) > 1.5 * CPU_LIMIT:
                raise Inconclusive("pump does too much work for the kit to follow it. See pump-is-free.")


@check(
    "4",
    observe=first_run,
    watches=Incident.WRONG_THREAD,
    fix="A SINK_THREAD sink never renders in pump. A HOST_PUMP sink renders only in start and pump. "
    "Move the call, or declare the other schedule.",
)
def renders_where_declared(run: FirstRun) -> Finding:
    """The sink renders where its schedule says."""
    return Passed(f"As a {run.schedule} sink, it rendered on: {', '.join(sorted(run.threads)[:4])}.")


@check(
    "4",
    unless=(exempt.offline,),
    watches=Incident.PUMP_HANG,
    seconds=2.0,
    fix="Never wait in pump. Ask the device how much room it has, render that much, and return.",
)
def pump_does_not_wait(lab: Lab) -> Finding:
    """pump does not sleep, wait or spin."""
    with lab.trial() as trial:
        trial.start()
        watch = lab.subject.opaque.wait_watch() if lab.subject.opaque else WaitWatch()
        quickest, budget = math.inf, TracingBudget(trial)

        def pump(times: int, interval: float) -> None:
            nonlocal quickest
            for _ in range(times):
                if watch.pumps >= 10 and watch.verdict():
                    return
                if watch.pumps > 12:  # enough to have shown a spin, which is costly too
                    budget.check()
                watch.pump_begins(min(0.5, trial.seconds_in.get("pump", 0.0)))
                with tracing.observing(watch):
                    trial.pump()
                quickest = min(quickest, trial.seconds_in["pump"])
                clock.rest(interval)

        pump(65, FRAME)
        pump(200, 0)
        for stalls in range(8):  # the device runs dry, which a pump may answer by waiting for it
            if watch.verdict() or (stalls >= 3 and not watch.suspicious):
                break
            watch.after_stall = True
            if trial.facts.schedule == "SINK_THREAD":
                late = trial.hold(Gate(trial.lateness + 2 * FRAME))
                if clock.wait_for(late.entered, trial.longest_silence):
                    clock.rest(trial.lateness)
                    pump(1, 0)
                    clock.wait_for(late.done, trial.lateness)
                clock.rest(FRAME)
            else:
                trial.stall()
            pump(1, FRAME)
            watch.after_stall = False
            pump(1, FRAME)
        for hidden in (True, False) if trial.page else ():
            trial.set_hidden(hidden)
            pump(4, FRAME)
        if wait := watch.verdict():
            # An odd wait, or one for a lock, is what a lock shared with rendering looks like from here.
            shared = wait.on_lock or 2 * wait.pumps < watch.pumps
            lines = [source.describe(wait.where, "main", wait.what)]
            message = f"pump {wait.what}, in {wait.pumps} of {watch.pumps} calls."
            return Failed(message, lines, yields_to=["2"] if shared else [])
        if not trial.recorder.calls:
            trial.play()
    message = f"None of {watch.pumps} pumps did: once a frame, back to back, or around an underrun."
    if threads.LINUX:
        return Passed(message)
    if quickest > 0.001:
        return Inconclusive(
            "Every pump took over 1 ms, and only on Linux can the kit see a wait in native code."
        )
    return Passed(
        message, not_examined=["An occasional wait in native code inside pump (seen on Linux only)."]
    )


@check(
    "4",
    unless=(exempt.host_pump,),
    seconds=0.7,
    fix="On a SINK_THREAD sink, pump should at most check a flag. Move its work to a thread of the sink's.",
)
def pump_is_free(lab: Lab) -> Finding:
    """pump takes a median of at most 200 µs of CPU time."""
    # Windows counts a thread's CPU time in ticks of 16 ms, so there the time on the wall has to do.
    timer = real.now if sys.platform == "win32" else time.thread_time
    costs: list[float] = []
    with lab.trial() as trial:
        trial.warm_up()
        give_up = real.now() + 3
        while len(costs) < 31 and (len(costs) < 5 or real.now() < give_up):
            costs.append(trial.timed_pump(timer))
            clock.rest(FRAME)
    median = statistics.median(costs)
    message = f"pump took a median of {median * 1e6:,.0f} µs of CPU time, over {len(costs)} calls."
    measurements = {"median pump CPU time (µs)": round(median * 1e6, 1)}
    if median <= CPU_LIMIT:
        return Passed(message, measurements=measurements)
    if (lab.crowded and median < 3 * CPU_LIMIT) or timer is real.now:
        return Inconclusive(f"{message} Other work on the machine may account for that.")
    return Failed(
        f"{message} The limit is 200 µs.",
        trial.where("pump"),
        measurements,
        yields_to=["2"] * (min(costs) < CPU_LIMIT),
    )


@check(
    "4",
    unless=(exempt.host_pump, exempt.offline),
    seconds=2.1,
    fix="Pace the sink's thread by the device, never by pump: a game that stalls must not silence it.",
)
def rendering_goes_on_without_pumps(lab: Lab) -> Finding:
    """A SINK_THREAD sink goes on rendering when the host stops pumping."""

    def go_on(trial: Trial, pumping: bool) -> None:
        began = trial.recorder.now()
        trial.play(until=lambda: trial.recorder.latest_at > began + clock.REAL_HOLD, pumping=pumping)
        trial.leap(_LONG_STALL)
        leaps.append(trial)
        trial.play(0.05, pumping=pumping)
        trial.play(blocks=2, pumping=pumping)

    leaps: list[Trial] = []
    passed = Passed(f"It went on through {clock.REAL_HOLD:g} s without a pump.")
    with lab.trial() as trial:
        trial.warm_up()
        last_pump = trial.recorder.now()
        try:
            go_on(trial, pumping=False)
            return passed
        except Starved:
            stopped, thread = trial.recorder.latest_at, trial.recorder.latest_thread
            timeline = trial.recorder.timeline(stopped)
            lines = source.blame(thread.frame, thread.name, "stays here") if thread and thread.alive else []
    when = f"once its clock showed {_LONG_STALL} s" if leaps else f"{max(0.0, stopped - last_pump):.2f} s"
    with lab.trial() as trial:  # the same again with pumps, in case it stops either way
        trial.warm_up()
        trial.disturbed = True
        try:
            go_on(trial, pumping=True)
        except Starved:
            if len(leaps) < 2:
                raise
            return passed  # it is the leap of the clock that it cannot take
    message = f"Rendering stopped {when} after the last pump. With pumps it goes on."
    return Failed(message, [*lines, *trial.where("pump")], timeline=timeline)


@dataclass
class Pump:
    frames: int
    seconds: float
    lead: float
    """How many frames rendering was ahead of the clock when the pump returned."""
    began: float


def _pump(trial: Trial) -> Pump:
    recorder = trial.recorder
    frames, began = recorder.frames, recorder.now()
    trial.pump()
    now = recorder.now()
    return Pump(recorder.frames - frames, now - began, recorder.frames - now * trial.facts.sample_rate, began)


def _paced(trial: Trial, pumps: int) -> list[Pump]:
    made = []
    for _ in range(pumps):
        made.append(_pump(trial))
        clock.rest(FRAME)
    return made


def _own_pumps_only(trial: Trial) -> None:
    if trial.recorder.calls_off_main:
        raise Inconclusive("Another thread renders too, so what a pump renders cannot be counted.")


@check(
    "4",
    unless=(exempt.sink_thread, exempt.offline),
    seconds=1.2,
    fix="Render in a loop until the queue is at its target, with no limit on the blocks in one pump.",
)
def pump_reaches_its_target(lab: Lab) -> Finding:
    """One pump fills the queue: pumps right after it render no more than the elapsed time and one block."""
    with lab.trial() as trial:
        trial.start()
        rate, shortfalls, rounds = trial.facts.sample_rate, [], 5
        for _ in range(rounds):
            trial.stall(min(1.2 * trial.latency_seconds + FRAME, 1.0))
            first, extra, worst = _pump(trial), 0, 0.0
            for _ in range(50):
                if not (frames := _pump(trial).frames):
                    break
                extra += frames
                allowed = (trial.recorder.now() - first.began) * rate + trial.recorder.largest_block
                worst = max(worst, extra - allowed)
            if worst > 0:
                shortfalls.append((first, extra))
        _own_pumps_only(trial)
        # A device that takes a large period at once can empty the queue between two pumps, but not often.
        if 2 * len(shortfalls) > rounds:
            first, extra = shortfalls[-1]
            message = (
                f"After a stall one pump rendered {first.frames:,} frames, and left {extra:,} more to "
                f"the pumps right after it. That happened {len(shortfalls)} times in {rounds}."
            )
            return Failed(message, trial.where("pump"), timeline=trial.recorder.timeline(first.began))
        trial.play()
    return Passed(f"After each of {rounds} stalls, one pump was enough.")


@dataclass
class Stall:
    trial: Trial
    latency: int = 0
    before: list[Pump] = field(default_factory=list)
    after: dict[float, list[Pump]] = field(default_factory=dict)
    """By the length of the stall. Rendering may have `stopped` after the last."""
    stopped: Starved | None = None

    @property
    def seconds(self) -> float:
        return max(self.after)


def stall_the_host(lab: Lab) -> Stall:
    with lab.trial() as trial:
        trial.start()
        stall = Stall(trial, before=_paced(trial, 30))
        # Short stalls too, since a sink may make up for those, and start afresh only after a long one.
        for dry in (0.07, 0.3, 1.0):
            trial.stall(seconds := dry + trial.latency_seconds)
            stall.after[seconds] = _paced(trial, 4)
            _own_pumps_only(trial)
            try:
                trial.play(blocks=2)
            except Starved as starved:
                if trial.muted_by_page():
                    raise
                stall.stopped = starved
                break
        stall.latency = trial.latency()
        return stall


@check(
    "4",
    observe=stall_the_host,
    unless=(exempt.sink_thread, exempt.offline),
    seconds=2.3,
    fix="After an underrun, refill only to the target. The audio that was missed is gone; do not make it up.",
)
def pump_never_bursts(stall: Stall) -> Finding:
    """No pump renders more than latency_frames plus its own duration."""
    trial = stall.trial
    rate, block = trial.facts.sample_rate, trial.recorder.largest_block
    # A queue that is always longer than declared is a wrong latency_frames, which determinism judges.
    filled = max(pump.lead + (pump.began + pump.seconds) * rate / 100 for pump in stall.before)
    usual = statistics.median(pump.lead for pump in stall.before[:9])
    limit = stall.latency
    if usual > limit + block:
        limit = int(min(filled, usual + FRAME * rate) + block + trial.seconds_in["start"] * rate)
    pumps = [("in steady play", pump) for pump in stall.before]
    pumps += [(f"after a stall of {key:.1f} s", pump) for key, after in stall.after.items() for pump in after]
    when, worst = max(pumps, key=lambda each: each[1].frames - each[1].seconds * rate)
    if worst.frames - worst.seconds * rate > limit:
        return Failed(
            f"One pump rendered {worst.frames:,} frames in {worst.seconds * 1000:.1f} ms, {when}. "
            f"latency_frames is {stall.latency:,}.",
            trial.where("pump"),
            timeline=trial.recorder.timeline(worst.began),
        )
    return Passed(
        f"The largest pump rendered {worst.frames:,} frames, stalls of up to {stall.seconds:.1f} s included."
    )


@check(
    "4",
    observe=stall_the_host,
    unless=(exempt.sink_thread, exempt.offline),
    fix="Ask the device what is still queued in every pump, and restart it after an underrun.",
)
def pump_recovers_after_a_stall(stall: Stall) -> Finding:
    """Rendering goes on after the host has stalled."""
    if not stall.stopped:
        return Passed(f"It went on after {len(stall.after)} stalls, of up to {stall.seconds:.1f} s.")
    trial = stall.trial
    early = not any(pump.frames for pump in stall.before[12:])
    when = (
        "even before the host stalled" if early else f"after the host had stalled for {stall.seconds:.1f} s"
    )
    lines = trial.error.lines if trial.error else trial.where("pump")
    timeline = trial.recorder.timeline(trial.recorder.latest_at)
    return Failed(f"Pumps rendered nothing, {when}. {stall.stopped.message}", lines, timeline=timeline)
