"""Members, buffers and life cycle."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from conformance.catalogue import check
from conformance.findings import Failed, Finding, Incident, Passed, Starved
from conformance.instruments import clock
from conformance.lab import Baseline, Lab
from conformance.libraries import audio_libraries
from conformance.trial import FRAME, Trial
from reports.model import SinkFacts


@dataclass
class FirstRun:
    calls: int
    sizes: set[int]
    threads: set[str]
    schedule: str
    dispose_seconds: float


def first_run(lab: Lab) -> FirstRun:
    """The plainest life of a sink. It runs before every other scenario, with the device to itself."""
    with lab.trial() as trial:
        lab.runner.introduce(Baseline(trial.facts))
        trial.start()
        trial.play(blocks=0, until=lambda: trial.recorder.calls)
        first = trial.recorder.first_at or 0.0
        opening = trial.recorder.epoch + first - trial.built_at
        libraries = lab.subject.opaque.libraries if lab.subject.opaque else audio_libraries()
        lab.runner.introduce(Baseline(trial.facts, opening, first, libraries))
        trial.pump()
        with suppress(Starved):  # which other checks will have more to say about
            patience = clock.Patience(0.1)
            trial.play(blocks=0, until=lambda: trial.recorder.calls > 4 or patience.spent())
    renders = trial.recorder.renders()
    return FirstRun(
        trial.recorder.calls,
        {span.frames for span in renders},
        {span.thread for span in renders},
        trial.facts.schedule,
        trial.seconds_in["dispose"],
    )


def _unchanged(trial: Trial, before: SinkFacts, after: str) -> SinkFacts:
    now = trial.declared()
    for member, old, new in (
        ("format", (before.sample_rate, before.channels), (now.sample_rate, now.channels)),
        ("schedule", before.schedule, now.schedule),
        ("latency_frames", before.latency_frames, max(before.latency_frames, now.latency_frames)),
    ):
        if old != new:
            raise Failed(f"{member} changed from {old} to {new} after {after}.", trial.where(member))
    return now


@check(
    "interface",
    watches=Incident.BAD_MEMBER,
    seconds=0.7,
    fix="Give the sink format, schedule, latency_frames, start, pump and dispose. Settle the first three in "
    "the constructor, with the most latency that the sink will ever have.",
)
def members_are_settled(lab: Lab) -> Finding:
    """The members exist; format and schedule never change, and latency_frames never grows."""
    with lab.trial() as trial:
        before = trial.facts
        stages: dict[str, Callable[[], None]] = {
            "start": trial.start,
            "steady play": lambda: trial.play(blocks=3),
            "a late block": trial.late_block,
            "a stall of the host": trial.stall,
            "hiding and showing the page": trial.hide_and_show,
        }
        for name, stage in stages.items():
            with suppress(Starved):
                stage()
            for _ in range(4):  # a change may last only until the sink has recovered
                before = _unchanged(trial, before, name)
                trial.idle(FRAME / 2)
    return Passed("They were valid before start, and held through play, a late block and a stall.")


@check(
    "interface",
    observe=first_run,
    watches=Incident.BAD_BUFFER,
    fix="Pass a writable, C-contiguous buffer of whole float32 frames, such as "
    "numpy.zeros((frames, channels), numpy.float32). Convert to the device's sample type afterwards.",
)
def buffers_are_valid(run: FirstRun) -> Finding:
    """Every buffer is writable, C-contiguous, float32 and a whole number of frames."""
    low, high = min(run.sizes), max(run.sizes)
    sizes = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    return Passed(f"Every buffer in every scenario was valid. The first ones had {sizes} frames.")


@check(
    "interface",
    observe=first_run,
    watches=Incident.CRASH,
    fix="Start from the line or the stacks shown. To use a debugger, add --sink-in-process.",
)
def never_crashes(run: FirstRun) -> Finding:
    """The sink does not crash, freeze, hang while it opens, or raise in ordinary use."""
    return Passed("There was no crash or freeze, and no exception in ordinary use.")


@check(
    "interface",
    fix="Remember that the sink has started, and raise or return at the top of start.",
)
def second_start_does_nothing(lab: Lab) -> Finding:
    """A second start either raises or does nothing."""
    with lab.trial() as trial:
        trial.warm_up()
        trial.ignored.add(Incident.LATE_RENDER)  # a sink that started twice may stop only once
        calls: list[object] = []
        trial.start(again=calls.append)
        stopped_at = None
        try:
            trial.play(0.1, blocks=3)
        except Starved:
            stopped_at = trial.recorder.frames
        if calls:
            message = "A second start took effect: the sink called the render function that it was given."
            return Failed(message, trial.where("start"), yields_to=["1"])
    if stopped_at is not None:
        with lab.trial() as trial:  # the same again with one start, in case it stops either way
            trial.start()
            trial.play(until=lambda: trial.recorder.frames > stopped_at)
        return Failed("Rendering stopped after a second start.", trial.where("start"), yields_to=["4"])
    return Passed("The sink went on with its first render function.")


@check(
    "interface",
    provokes=Incident.CRASH,
    fix="Set every attribute that dispose uses in the constructor, and release only what is held.",
)
def dispose_is_safe_twice_and_before_start(lab: Lab) -> Finding:
    """dispose can be called before start, and twice."""
    for started in (False, True):
        with lab.trial() as trial:
            if started:
                trial.start()
                trial.play(blocks=0, until=lambda: trial.recorder.calls)
            trial.situation = "It was the first call." if started else "The sink had not been started."
            trial.dispose()
            trial.situation = "It was the second call."
            trial.dispose()
    return Passed("dispose returned before start, and twice in a row.")
