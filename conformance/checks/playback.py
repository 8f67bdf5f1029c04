"""Determinism, where the kit can hear the output: what was rendered is what is played."""

import itertools
import statistics
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from conformance.catalogue import check
from conformance.findings import Failed, Finding, Incident, Inconclusive, NotApplicable, Passed, Starved
from conformance.hosts.loopback import RECORDING_MS, Loopback
from conformance.instruments import clock, listening
from conformance.instruments.noise import LOUD, Noise, noise
from conformance.lab import Lab
from conformance.trial import Trial
from reports.model import Span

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


def _play(trial: Trial, seconds: float) -> None:
    """Until most of that much has been rendered, so that a busy machine does not shorten what is heard."""
    frames, patience = 0.9 * seconds * trial.facts.sample_rate, clock.Patience(5 * seconds)
    trial.play(seconds, blocks=3, until=lambda: trial.recorder.frames >= frames or patience.spent())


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


def _require_faithful(trial: Trial, hearing: listening.Hearing, heard: str) -> None:
    if hearing.fault:
        lines = trial.render_site()
        raise Failed(hearing.fault, lines, difference=hearing.difference, heard=heard, yields_to=["1"])


def _on_page(lab: Lab) -> Finding:
    with lab.trial(audible=True, fill=Noise(LOUD)) as trial:
        assert trial.page
        trial.start()
        _play(trial, 0.7)
        _disturb(trial, lab)
        channels, heard = trial.facts.channels, trial.page.name
        played = [context.played() for context in trial.page.contexts]
        if not played:
            return Inconclusive("The sink made no audio context to listen to.")
        if any(frames.shape[1] != channels for frames in played):
            return Failed(
                "The audio context does not have the channel count of format.", trial.where("format")
            )
        hearing = listening.compare(
            noise(trial.recorder.frames, channels, LOUD), np.concatenate(played), real_device=False
        )
    _require_faithful(trial, hearing, heard)
    if not hearing.frames:
        message = "The page played none of the rendered frames."
        return Failed(message, trial.where("pump"), heard=heard, yields_to=["runs-after-the-gesture"])
    return Passed(f"{hearing.frames:,} frames were played as rendered, on the {heard}.", heard=heard)


@dataclass
class _Life:
    trial: Trial
    hearing: listening.Hearing
    opened: bool
    """The sink had a stream of its own on the device."""
    calm: list[listening.Mark]
    """The render calls before the kit disturbed it."""

    @property
    def muted(self) -> range | None:
        """The first frames that silence replaced before the kit disturbed the sink. Empty stands for all."""
        muted = self.hearing.muted() if self.hearing.runs else range(0)
        return muted if muted is not None and muted.stop < self.calm[-1].rendered else None


def _live(lab: Lab, device: Loopback, speakers: str) -> _Life:
    assert lab.baseline
    facts, marks = lab.baseline.facts, []

    def mark(thread: object, span: Span, buffer: object) -> None:
        marks.append(listening.Mark(span.frames, trial.recorder.frames, recording.frames))

    with device.recording(facts.sample_rate, facts.channels, speakers) as recording:
        others = len(device.streams())
        with lab.trial(audible=True) as trial:
            trial.recorder.hooks.append(mark)
            trial.start()
            _play(trial, 0.7 + trial.latency_seconds)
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
    if hearing.fault and not hearing.runs and facts.channels > 2:
        raise Inconclusive(
            f"None of the output is as rendered, but with {facts.channels} channels the sink's library may "
            "have remixed it for other speaker positions. Listen to the sink in stereo."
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
    missing = []
    while (muted := life.muted) is not None:
        missing.append(muted)
        if len(missing) == _LIVES:
            return _silenced(life.trial, missing, device.name)
        life = _live(lab, device, speakers)
    return _measured(life, device.name)


def _silenced(trial: Trial, missing: list[range], heard: str) -> Finding:
    muted = missing[0]
    what = f"the {len(muted):,} frames from there" if muted else "everything that was rendered"
    message = f"Frame {muted.start:,} was dropped: silence was played for {what}"
    if len(set(missing)) > 1:
        doubt = "Each start lost other frames in this way, so underruns may be the cause."
        return Inconclusive(f"{message}. {doubt}", heard=heard)
    return Failed(f"{message}, in {_LIVES} starts.", trial.render_site(), heard=heard, yields_to=["1", "4"])


def _measured(life: _Life, heard: str) -> Finding:
    hearing, facts, rendered = life.hearing, life.trial.facts, life.trial.recorder.frames
    waits = hearing.waits(life.calm)
    if not waits or 2 * hearing.frames < rendered - facts.latency_frames:
        message = f"Only {hearing.frames:,} of {rendered:,} frames were heard, among silences."
        return Inconclusive(message, heard=heard)
    latency = statistics.median_low(wait for _, wait in waits)
    measurements: dict[str, float] = {
        "true latency (frames)": latency,
        "declared latency (frames)": facts.latency_frames,
        "silences, with those that the kit provoked (count)": hearing.silences,
        "lost around silences (frames)": hearing.lost,
    }
    if facts.schedule == "SINK_THREAD":
        # The queue at its lowest, in windows that each hold the start of a burst of render calls.
        windows = itertools.groupby(waits, lambda each: 2 * each[0].played // max(1, latency))
        lowest = statistics.median(min(wait - mark.frames for mark, wait in each) for _, each in windows)
        survives = max(0.0, 1000 * lowest / facts.sample_rate - RECORDING_MS)
        measurements["longest hold of the GIL survived, by the device's queue (ms)"] = round(survives, 1)
    return Passed(
        f"{hearing.frames:,} frames were played as rendered, on the {heard}. "
        f"The true latency was {latency:,} frames, and latency_frames is {facts.latency_frames:,}.",
        measurements=measurements,
        heard=heard,
    )
