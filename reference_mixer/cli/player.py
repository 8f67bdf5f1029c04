"""Plays files through a sink, as a game's main loop would."""

import math
import os
import sys
import time

from reference_mixer import Mixer, Stream
from reference_mixer.cli.display import Display
from reference_sink.contract import IAudioSink

_WINDOW_SECONDS = 0.08
_PATIENCE_SECONDS = 10


def play(groups: list[list[Stream]], sink: IAudioSink, volume: float) -> None:
    """Play each group after the last, and dispose of the sink."""
    try:
        mixer = Mixer.for_sink(sink, max_voices=max(map(len, groups)))
        rate = mixer.format.sample_rate
        tap = mixer.window_tap(max(1, round(_WINDOW_SECONDS * rate)))
        sink.start(mixer.render)
        host = _Host(mixer, sink)
        with Display(sys.stdout, rate) as display:
            for group in groups:
                voices = [mixer.play(stream, volume, bus="music") for stream in group]
                length = max(stream.frames / stream.sample_rate for stream in group)
                display.begin(" + ".join(os.path.basename(stream.path) for stream in group), length)
                start = mixer.stats.rendered_frames
                while any(voice.active for voice in voices) or mixer.stats.voices:
                    host.run_a_frame()
                    display.draw(tap.read(), (mixer.stats.rendered_frames - start) / rate)
            # A very short file has yet to begin, and any file's last frames have yet to be played.
            end = mixer.stats.rendered_frames + mixer.delay_frames + sink.latency_frames
            while mixer.stats.rendered_frames <= end or mixer.stats.voices:
                host.run_a_frame()
    finally:
        sink.dispose()


class _Host:
    """Steps and pumps, in real time unless the sink is offline."""

    def __init__(self, mixer: Mixer, sink: IAudioSink) -> None:
        self._mixer, self._sink = mixer, sink
        self._due = time.perf_counter()
        self._rendered = self._idle_steps = 0

    def run_a_frame(self) -> None:
        mixer = self._mixer
        # A sink that has stalled is waited for, or the mixer would skip a short file to catch up.
        if self._idle_steps * mixer.format.sample_rate <= mixer.delay_frames * mixer.steps_per_second:
            mixer.step()
        self._sink.pump()
        if mixer.live:
            step = 1 / mixer.steps_per_second
            self._due = max(self._due + step, time.perf_counter() - step)
            time.sleep(max(0.0, self._due - time.perf_counter()))
        rendered = mixer.stats.rendered_frames
        self._idle_steps = self._idle_steps + 1 if rendered == self._rendered else 0
        self._rendered = rendered
        if self._idle_steps > math.ceil(_PATIENCE_SECONDS * mixer.steps_per_second):
            raise RuntimeError(f"the sink has rendered nothing for {_PATIENCE_SECONDS} s")
