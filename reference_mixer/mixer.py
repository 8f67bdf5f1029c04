"""The mixer, as the game and the sink see it."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from reference_mixer.engine import layout
from reference_mixer.engine.kernel import kernel, render_array
from reference_mixer.engine.layout import MAX_BUSES, PLAY, REFUSED, STOLE
from reference_mixer.handles import Bus, Voice, gains, speed
from reference_mixer.limits import MAX_FRAMES, MAX_PRIORITY, MAX_QUEUE, MAX_VOICES, number, whole
from reference_mixer.producer import Producer
from reference_mixer.sound import Sound
from reference_mixer.state import BUILT_IN_BUSES, new_state
from reference_mixer.stream import Feed, Stream
from reference_mixer.tap import FifoTap, WindowTap
from reference_sink.buffers import as_samples
from reference_sink.contract import MAX_SAMPLE_RATE, AudioFormat, IAudioSink

_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Stats:
    """Counts since the mixer was made."""

    rendered_frames: int
    late_commands: int
    """Commands whose frame had already been rendered."""
    corrections: int
    """Times that live play moved the simulation's timeline against the output."""
    skipped_sounds: int
    """Sounds that began and ended within a stretch that a correction skipped."""
    starved_frames: int
    """Frames of silence in place of a stream that was not decoded in time, summed over the streams."""
    voices: int
    """How many were sounding or paused when `render` last returned. The one figure here that can fall."""
    stolen_voices: int
    refused_voices: int
    cut_voices: int
    """Voices ended without a fade, since twice `max_voices` were sounding."""
    overlapping_renders: int
    """Calls of `render` that got silence, since another was running."""


@dataclass(frozen=True)
class NativeRender:
    """`render` for a native audio callback. It needs no GIL, and is valid while this object lives."""

    address: int
    """Of a C function: `void render(void *state, float *out, int64_t frames)`."""
    state: int
    format: AudioFormat
    _mixer: "Mixer" = field(repr=False)


class Mixer:
    """Mixes sounds, each on an exact frame. One thread gives commands; any thread renders, one at a time.

    A command given after `n` calls of `step` takes effect on output frame
    `n * sample_rate // steps_per_second + delay_frames`. With `live`, the mixer moves that frame when the
    game's clock and the device's have come apart.
    """

    def __init__(
        self,
        format: AudioFormat,
        delay_frames: int = 1024,
        max_voices: int = 32,
        steps_per_second: float = 60,
        *,
        live: bool = False,
        queue_capacity: int = 16_384,
    ) -> None:
        if not hasattr(format, "sample_rate") or not hasattr(format, "channels"):
            raise TypeError(f"format must be an AudioFormat, not {format!r}")
        self._format = AudioFormat(format.sample_rate, format.channels)
        self._rate, self._channels = self._format.sample_rate, self._format.channels
        self._delay = whole("delay_frames", delay_frames, 0, MAX_FRAMES)
        self._steps_per_second = _step_rate(steps_per_second)
        self._live = bool(live)
        self._state = new_state(
            self._rate,
            self._channels,
            whole("max_voices", max_voices, 1, MAX_VOICES),
            whole("queue_capacity", queue_capacity, 1, MAX_QUEUE),
        )
        margin = _margin(self._rate, self._steps_per_second)
        lead = max(self._delay, margin)
        self._state.set(live=self._live, target_lead=lead, max_lead=2 * lead + margin, seen_clock=self._delay)
        self._address = self._state.address
        self._producer = Producer(self._state, self._rate, self._delay)
        self._buses = {name: Bus(self._producer, index, 0) for index, name in enumerate(BUILT_IN_BUSES)}
        self._feeds: dict[int, Feed] = {}
        self._steps = self._stolen = self._refused = 0
        # numba's dispatcher allocates when it first meets a type of array.
        self.render(np.empty(0, np.float32))
        self.render(np.empty((0, self._channels), np.float32))

    @classmethod
    def for_sink(cls, sink: IAudioSink, **options: Any) -> Self:
        """A mixer with the sink's format and a safe delay, live unless the sink is offline.

        The options are the constructor's keywords.
        """
        offline = getattr(sink, "offline", False)
        latency = whole("the sink's latency_frames", sink.latency_frames, 0, MAX_FRAMES)
        steps = _step_rate(options.setdefault("steps_per_second", getattr(sink, "steps_per_second", 60)))
        options.setdefault("live", not offline)
        options.setdefault(
            "delay_frames", latency + (0 if offline else _margin(sink.format.sample_rate, steps))
        )
        whole(
            "delay_frames, which must cover the sink's latency,", options["delay_frames"], latency, MAX_FRAMES
        )
        return cls(sink.format, **options)

    @property
    def format(self) -> AudioFormat:
        return self._format

    @property
    def delay_frames(self) -> int:
        return self._delay

    @property
    def steps_per_second(self) -> float:
        return self._steps_per_second

    @property
    def live(self) -> bool:
        return self._live

    @property
    def stats(self) -> Stats:
        """Readable from any thread."""
        stage = self._state["stage"]
        return Stats(
            **{name: self._state[name].acquire() for name in layout.COUNTERS},
            starved_frames=stage["starved_frames"].acquire(),
            cut_voices=stage["cut_voices"].acquire(),
            stolen_voices=self._stolen,
            refused_voices=self._refused,
        )

    def play(
        self,
        sound: Sound | Stream,
        volume: float = 1.0,
        pan: float = 0.0,
        pitch: float = 1.0,
        loop: bool = False,
        bus: str = "sfx",
        priority: int = 0,
    ) -> Voice:
        """Start a voice. At the voice limit it replaces another, or is refused and is not `active`."""
        left, right = gains(volume, pan)
        priority = whole("priority", priority, -MAX_PRIORITY, MAX_PRIORITY)
        bus_index = self.bus(bus)._index
        loop = bool(loop)
        if isinstance(sound, Stream) and sound._whole is not None:
            sound = sound._whole
        memory: Sound | Feed
        if isinstance(sound, Sound):
            memory, address, ratio = sound, sound._source.address, sound._sample_rate / self._rate
        elif isinstance(sound, Stream):
            memory = Feed(sound, loop)
            address, ratio = memory.source.address, memory.sample_rate / self._rate
        else:
            raise TypeError(f"play needs a Sound or a Stream, not {type(sound).__name__}")
        voice_id, outcome = self._producer.lend(
            memory, PLAY, address, speed(pitch, ratio), bus_index, priority, loop, left, right
        )
        if outcome == STOLE:
            self._stolen += 1
        if outcome == REFUSED:
            self._refused += 1
        elif isinstance(memory, Feed):
            self._feeds[voice_id] = memory
            if not self._live:
                memory.fill()
            memory.start_thread()
        return Voice(self._producer, voice_id, ratio, volume, pan, pitch)

    def step(self) -> None:
        """End a simulation step. If a stream's file proved to be damaged, raise that error afterwards."""
        self._producer.step_to(int((self._steps + 1) * self._rate // self._steps_per_second) + self._delay)
        self._steps += 1
        for voice_id, feed in list(self._feeds.items()):
            if voice_id not in self._producer.lent and feed.error is None:
                del self._feeds[voice_id]
            elif not self._live:  # rendering may outrun any thread, and must not depend on one
                feed.fill()
        for voice_id, feed in self._feeds.items():
            if feed.error is not None:
                del self._feeds[voice_id]
                raise feed.error

    def bus(self, name: str) -> Bus:
        """The bus of that name: "master", "sfx", "music", or one from `add_bus`."""
        try:
            return self._buses[name]
        except (KeyError, TypeError):
            known = ", ".join(map(repr, self._buses))
            raise ValueError(f"unknown bus {name!r}: there are {known}, and add_bus makes more") from None

    def add_bus(self, name: str, parent: str = "master", volume: float = 1.0) -> Bus:
        if not isinstance(name, str):
            raise TypeError(f"a bus's name must be a string, not {name!r}")
        if name in self._buses:
            raise ValueError(f"there is a bus named {name!r} already")
        if len(self._buses) == MAX_BUSES:
            raise ValueError(f"a mixer has at most {MAX_BUSES} buses")
        bus = Bus(self._producer, len(self._buses), self.bus(parent)._index)
        bus.set(volume=volume)
        self._buses[name] = bus
        return bus

    def window_tap(self, frames: int = 2048) -> WindowTap:
        """Open a tap that always gives the newest `frames` frames of output."""
        return WindowTap(self._producer, frames, self._channels)

    def fifo_tap(self, frames: int = 65_536) -> FifoTap:
        """Open a tap that holds up to `frames` frames of output until they are read."""
        return FifoTap(self._producer, frames, self._channels)

    def render(self, buffer: Any) -> None:
        """Overwrite a buffer with the next interleaved float32 frames. For an array it allocates nothing."""
        if type(buffer) is np.ndarray and buffer.dtype == _FLOAT32:
            try:
                if render_array(self._address, buffer):
                    return
            except TypeError:  # read-only or strided, which as_samples puts into words
                pass
        render_array(self._address, as_samples(buffer, self._channels))

    def native_render(self) -> NativeRender:
        """The code that `render` runs, as a C function."""
        return NativeRender(kernel.address, self._address, self._format, self)


def _step_rate(value: float) -> float:
    rate = number("steps_per_second", value, 1, MAX_SAMPLE_RATE)
    return int(rate) if rate.is_integer() else rate


def _margin(sample_rate: int, steps_per_second: float) -> int:
    """How unevenly a live game may run its steps: two of them, or two frames of a 60 Hz display."""
    return math.ceil(2 * sample_rate / min(steps_per_second, 60))
