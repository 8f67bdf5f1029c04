"""Determinism, where the kit can hear the output: what was rendered is what is played."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from conformance.catalogue import check
from conformance.findings import Failed, Finding, Incident, Inconclusive, NotApplicable, Passed, Starved
from conformance.hosts.loopback import Loopback
from conformance.instruments import listening
from conformance.instruments.noise import noise
from conformance.lab import Lab
from conformance.trial import Trial
from reports.model import SourceLine

_LIVES = 3
"""An underrun does not take the same frames from so many sinks in a row."""


@check(
    "determinism",
    seconds=2.0,
    fix="Hand every rendered frame to the device once, in order and unchanged. Do not reuse a buffer until "
    "the device has taken it, and keep what a partial write left over.",
)
def plays_what_was_rendered(lab: Lab) -> Finding:
    """No frame is dropped, repeated, reordered or altered on its way out."""
    if lab.subject.page_driven:
        return _on_page(lab)
    if lab.loopback:
        return _on_device(lab, lab.loopback)
    return NotApplicable("The kit cannot hear this sink. --sink-loopback lets it.")


def _disturb(trial: Trial, lab: Lab) -> None:
    """Put a playing sink through everything after which it may lose its place."""
    with suppress(Starved):
        trial.stall()
        trial.play(0.1)
        trial.late_block()
        trial.play(0.1)
        if trial.page:
            trial.set_hidden(True)
            trial.idle(0.1)
            trial.set_hidden(False)
        trial.idle(0.1 + 2 * trial.latency_seconds)
    if Incident.BAD_BUFFER in lab.incidents:
        raise Inconclusive("Nothing could be rendered into the sink's buffers.")


def _hands_over(trial: Trial) -> list[SourceLine]:
    return trial.where("pump" if trial.facts.schedule == "HOST_PUMP" else "start")


def _require_faithful(trial: Trial, hearing: listening.Hearing, heard: str) -> None:
    if hearing.fault:
        lines = _hands_over(trial)
        raise Failed(hearing.fault, lines, difference=hearing.difference, heard=heard, yields_to=["1"])


def _on_page(lab: Lab) -> Finding:
    with lab.trial(audible=True) as trial:
        assert trial.page
        trial.start()
        trial.play(0.7, blocks=3)
        _disturb(trial, lab)
        channels, heard = trial.facts.channels, trial.page.name
        played = [context.played() for context in trial.page.contexts]
        if any(frames.shape[1] != channels for frames in played):
            return Failed(
                "The audio context does not have the channel count of format.", trial.where("format")
            )
        hearing = listening.compare(
            noise(trial.recorder.frames, channels), np.concatenate(played), real_device=False
        )
    _require_faithful(trial, hearing, heard)
    if not hearing.frames:
        return Failed(
            "The context ran, but played none of the rendered frames.", trial.where("pump"), heard=heard
        )
    return Passed(f"{hearing.frames:,} frames were played as rendered, on the {heard}.", heard=heard)


@dataclass
class _Life:
    trial: Trial
    hearing: listening.Hearing
    opened: bool
    """The sink had a stream of its own on the device."""
    calm: list[tuple[int, int]]
    """How many frames had been rendered, and how many played, at each call before the kit disturbed it."""

    @property
    def muted(self) -> range | None:
        muted = self.hearing.muted() if self.hearing.runs else range(0)
        return muted if muted is not None and muted.stop < self.calm[-1][0] else None


def _live(lab: Lab, device: Loopback, speakers: str) -> _Life:
    assert lab.baseline
    facts, marks = lab.baseline.facts, []
    with device.recording(facts.sample_rate, facts.channels, speakers) as recording:
        others = len(device.streams())
        with lab.trial(audible=True) as trial:
            trial.recorder.hooks.append(lambda *_: marks.append((trial.recorder.frames, recording.frames)))
            trial.start()
            trial.play(0.7 + trial.latency_seconds, blocks=3)
            calm, opened = marks[:], len(device.streams()) > others
            _disturb(trial, lab)
            recording.wait(facts.sample_rate // 100)  # which shows that the device still runs
            played = recording.played()
    hearing = listening.compare(
        noise(trial.recorder.frames, facts.channels),
        played,
        real_device=True,
        queue_frames=2 * facts.latency_frames + trial.recorder.largest_block,
    )
    _require_faithful(trial, hearing, device.name)
    return _Life(trial, hearing, opened, calm)


def _speakers(lab: Lab, device: Loopback) -> str:
    """Past stereo, each library has its own speaker positions, and a device with others would remix them."""
    assert lab.baseline
    if lab.baseline.facts.channels <= 2:
        return ""
    with lab.trial() as trial:
        trial.warm_up()
        maps = [each for each in device.streams() if each.count(",") + 1 == trial.facts.channels]
    return maps[-1] if maps else ""


def _on_device(lab: Lab, device: Loopback) -> Finding:
    speakers = _speakers(lab, device)
    life = _live(lab, device, speakers)
    if not life.hearing.runs and not life.opened:
        return NotApplicable(f"The sink played nothing into the {device.name}, so it was not heard.")
    for lives in range(1, _LIVES + 1):
        if (muted := life.muted) is None:
            break
        if lives == _LIVES:
            what = f"the {len(muted):,} frames from there" if muted else "everything that was rendered"
            message = f"Frame {muted.start:,} was dropped: silence was played for {what}, in {lives} starts."
            return Failed(message, _hands_over(life.trial), heard=device.name, yields_to=["1", "4"])
        life = _live(lab, device, speakers)
        if life.muted != muted:
            break
    hearing, facts, latency = life.hearing, life.trial.facts, life.hearing.latency(life.calm)
    if latency is None or 2 * hearing.frames < life.trial.recorder.frames - facts.latency_frames:
        message = (
            f"Only {hearing.frames:,} of {life.trial.recorder.frames:,} frames were heard, among silences."
        )
        return Inconclusive(message, heard=device.name)
    return Passed(
        f"{hearing.frames:,} frames were played as rendered, on the {device.name}. "
        f"The true latency was {latency:,} frames, and latency_frames is {facts.latency_frames:,}.",
        measurements={
            "true latency (frames)": latency,
            "declared latency (frames)": facts.latency_frames,
            "silences, with those that the kit provoked (count)": hearing.silences,
            "lost around silences (frames)": hearing.lost,
        },
        heard=device.name,
    )
