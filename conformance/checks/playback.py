"""Determinism, where the kit can hear the output: what was rendered is what is played."""

from contextlib import suppress

import numpy as np

from conformance.catalogue import check
from conformance.findings import Failed, Finding, Incident, Inconclusive, NotApplicable, Passed, Starved
from conformance.instruments import listening
from conformance.instruments.noise import noise
from conformance.lab import Lab
from reports.model import SinkFacts


def _inaudible(facts: SinkFacts) -> Finding | None:
    return None if facts.page else NotApplicable("The kit cannot hear this sink. --sink-loopback lets it.")


@check(
    "determinism",
    unless=(_inaudible,),
    seconds=1.6,
    fix="Hand every rendered frame to the device once, in order and unchanged. Do not reuse a buffer until "
    "the device has taken it, and keep what a partial write left over.",
)
def plays_what_was_rendered(lab: Lab) -> Finding:
    """No frame is dropped, repeated, reordered or altered on its way out."""
    with lab.trial(audible=True) as trial:
        assert trial.page
        trial.start()
        trial.play(0.7, blocks=3)
        with suppress(Starved):
            trial.stall()
            trial.play(0.1)
            trial.late_block()
            trial.play(0.1)
            trial.set_hidden(True)
            trial.idle(0.1)
            trial.set_hidden(False)
            trial.idle(0.1 + 2 * trial.latency_seconds)
        if Incident.BAD_BUFFER in lab.incidents:
            return Inconclusive("Nothing could be rendered into the sink's buffers.")
        channels, heard = trial.facts.channels, trial.page.name
        played = [context.played() for context in trial.page.contexts]
        if any(frames.shape[1] != channels for frames in played):
            return Failed(
                "The audio context does not have the channel count of format.", trial.where("format")
            )
        hearing = listening.compare(
            noise(trial.recorder.frames, channels), np.concatenate(played), real_device=False
        )
    if hearing.fault:
        lines = trial.where("pump" if trial.facts.schedule == "HOST_PUMP" else "start")
        return Failed(hearing.fault, lines, difference=hearing.difference, heard=heard, yields_to=["1"])
    if not hearing.frames:
        return Failed(
            "The context ran, but played none of the rendered frames.", trial.where("pump"), heard=heard
        )
    return Passed(f"{hearing.frames:,} frames were played as rendered, on the {heard}.", heard=heard)
