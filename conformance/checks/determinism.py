"""Determinism: the output does not depend on the sink, and rendering stays within the declared latency."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conformance.catalogue import check
from conformance.checks import _exemptions as exempt
from conformance.findings import Failed, Finding, Incident, Inconclusive, Passed, Starved
from conformance.instruments import real, threads
from conformance.instruments.lead import Lead
from conformance.lab import Lab
from conformance.trial import Trial
from reference_sink import AudioFormat

_MORE_STARTS_SECONDS = 2.0
_LATENCY_FIX = (
    "Declare all that is rendered ahead: the queue's target, the device's own buffer, and one period. "
    "If the lead keeps growing, pace rendering by the device."
)


@check(
    "determinism",
    needs_mixer=True,
    seconds=2.4,
    fix="Leave the buffer alone until render returns, and give each call a buffer of its own.",
)
def scene_matches_offline_render(lab: Lab) -> Finding:
    """The reference scene, rendered in the sink's own blocks, is the offline render to the bit."""
    from conformance import scenes

    blocks: list[NDArray[np.float32]] = []

    def fill(samples: NDArray[np.float32]) -> None:
        mixer.render(samples)
        if trial.recorder.frames - len(samples) // format.channels < frames:
            blocks.append(samples.copy())

    scenes.warm_up()
    with lab.trial(fill=fill) as trial:
        format, latency = (
            AudioFormat(trial.facts.sample_rate, trial.facts.channels),
            trial.facts.latency_frames,
        )
        frames = latency + scenes.REFERENCE_STEPS * format.sample_rate // scenes.STEPS_PER_SECOND
        scene = scenes.reference(lab.settings.seed)
        mixer = scenes.staged(scene, format, latency)
        trial.start()
        try:
            trial.play(until=lambda: trial.recorder.frames >= frames or Incident.BAD_BUFFER in lab.incidents)
        except Starved:
            if not trial.facts.offline:
                raise
            frames = trial.recorder.frames  # it has rendered all that it was made to
    if Incident.BAD_BUFFER in lab.incidents:
        return Inconclusive("The scene could not be rendered into the sink's buffers.")
    live = np.concatenate(blocks).reshape(-1, format.channels)[:frames]
    if fault := scenes.mismatch(scenes.rendered(scene, format, latency, [frames]), live):
        return fault
    return Passed(f"{frames:,} frames, rendered in {len(blocks):,} blocks, matched to the bit.")


def _ahead(trial: Trial, lead: Lead) -> Failed | None:
    latency = trial.latency()
    if lead.excess <= latency:
        return None
    return Failed(
        f"{lead.worst_at:.2f} s after start, rendering was {lead.worst_lead:,.0f} frames ahead of the clock. "
        f"latency_frames is {latency:,}; one block and 1% of drift allow "
        f"{lead.worst_lead - lead.excess:,.0f} more.",
        trial.where("latency_frames"),
        {"furthest ahead of the clock (frames)": round(lead.worst_lead)},
        trial.recorder.timeline(lead.worst_at),
        # Two renderers, or a pump that ignores the queue, get ahead too. So does a burst, for a moment.
        yields_to=[
            "1",
            "pump-reaches-its-target",
            *([] if lead.mostly_over(latency) else ["pump-never-bursts"]),
        ],
    )


@check("determinism", unless=(exempt.offline,), seconds=2.2, fix=_LATENCY_FIX)
def stays_within_latency(lab: Lab) -> Finding:
    """Rendering never gets further ahead of the clock than latency_frames, even after a late block."""
    with lab.trial() as trial:
        lead = Lead(trial.recorder, trial.facts)
        trial.start()
        trial.play(max(1.6, lab.settings.soak), blocks=3)
        # A lead that is still setting records will pass any latency in the end.
        give_up = trial.recorder.now() + 15
        trial.play(
            blocks=0,
            until=lambda: (
                lead.excess > trial.facts.latency_frames
                or not lead.worst_at + 0.8 > trial.recorder.now() < give_up
            ),
        )
        timeline, measurements = trial.recorder.timeline(), lead.measurements()
        with suppress(Starved):
            trial.late_block()
            trial.play(0.2)
        message = f"It was at most {max(0, lead.furthest):,.0f} frames ahead, of {trial.latency():,} allowed."
        return _ahead(trial, lead) or Passed(message, measurements=measurements, timeline=timeline)


@dataclass
class _Start:
    lead: Lead
    first_render: float
    hides_lead: bool
    """But for a delay, it would have been too far ahead."""
    held_up: bool
    """The machine delayed it by enough for that."""


def _start_once(lab: Lab, settle: bool) -> _Start:
    with lab.trial() as trial:
        lead, in_line = Lead(trial.recorder, trial.facts), threads.seconds_in_line()
        trial.start()
        trial.play(blocks=0, until=lambda: trial.recorder.calls)
        with suppress(Starved):
            trial.play(min(0.3, 0.04 + trial.latency_seconds), blocks=3)
            in_line = threads.seconds_in_line() - in_line
            if settle and trial.facts.schedule == "SINK_THREAD":  # a driver's queue is slow to settle
                trial.play(min(1.5, 0.3 + 3 * trial.latency_seconds))
        if fault := _ahead(trial, lead):
            raise fault
        latency = trial.latency()
        held_up = lead.excess + in_line * trial.facts.sample_rate > latency
        return _Start(lead, trial.recorder.first_at or 0.0, lead.ideal_excess > latency, held_up)


@check("determinism", unless=(exempt.offline,), seconds=0.8, fix=_LATENCY_FIX)
def starts_within_latency(lab: Lab) -> Finding:
    """The queue that the sink builds as it starts is no longer than latency_frames."""
    # Any delay in starting hides as much lead, so this takes the best of several short runs.
    assert lab.baseline
    starts = [_start_once(lab, settle) for settle in (False, False, False, True)]
    survives, give_up = starts[-1].lead.margin * 1000, real.now() + _MORE_STARTS_SECONDS
    while 2 * sum(each.hides_lead for each in starts) > len(starts) and real.now() < give_up:
        starts.append(_start_once(lab, settle=False))
    slow = min(each.first_render for each in starts) > 2 * lab.baseline.first_render_seconds + 0.005
    if (lab.crowded and slow) or all(each.hides_lead and each.held_up for each in starts):
        return Inconclusive("The machine held up every start, which would hide some of the sink's lead.")
    message = f"It was not, in {len(starts)} starts."
    if lab.baseline.facts.schedule == "HOST_PUMP" or lab.subject.opaque:
        return Passed(message)
    return Passed(
        f"{message} Its queue would carry it through a {survives:.0f} ms hold of the GIL.",
        measurements={"longest hold of the GIL survived (ms)": round(survives, 1)},
    )
