"""What the game holds of a voice or a bus."""

from reference_mixer.engine.layout import ASK, CHANGE, DEFAULT_FADE, DONE, ONE, SET_BUS, STOP
from reference_mixer.limits import MAX_FADE_SECONDS, MAX_SPEED, MAX_VOLUME, number, real
from reference_mixer.producer import Producer


def gains(volume: float, pan: float) -> tuple[float, float]:
    """The left and right gain. Pan is a balance: it only attenuates the far side."""
    volume, pan = number("volume", volume, 0.0, MAX_VOLUME), number("pan", pan, -1.0, 1.0)
    return (volume * (1.0 - pan), volume) if pan > 0.0 else (volume, volume * (1.0 + pan))


def speed(pitch: float, rate_ratio: float) -> int:
    """Source frames per output frame, in fixed point."""
    limit = MAX_SPEED / rate_ratio
    if not 0.0 < real("pitch", pitch) <= limit:
        raise ValueError(f"pitch must be above 0 and, for this sound, at most {limit:g}, not {pitch!r}")
    return round(float(pitch) * rate_ratio * ONE) or 1


class Voice:
    """One playing of a sound. Once that has ended, or was stolen or refused, the handle does nothing."""

    __slots__ = ("_id", "_pan", "_paused", "_pitch", "_producer", "_rate_ratio", "_volume")

    def __init__(
        self, producer: Producer, voice_id: int, rate_ratio: float, volume: float, pan: float, pitch: float
    ) -> None:
        self._producer = producer
        self._id = voice_id
        self._rate_ratio = rate_ratio
        self._volume = volume
        self._pan = pan
        self._pitch = pitch
        self._paused = False

    @property
    def active(self) -> bool:
        """Whether it is playing, paused or fading at this step of the simulation."""
        return self._producer.send(ASK, self._id) == DONE

    def set(
        self, *, volume: float | None = None, pan: float | None = None, pitch: float | None = None
    ) -> None:
        """Change what is given, and keep the rest."""
        self._change(
            self._volume if volume is None else volume,
            self._pan if pan is None else pan,
            self._pitch if pitch is None else pitch,
            self._paused,
        )

    def pause(self) -> None:
        """Ramp down, and then hold the position."""
        self._change(self._volume, self._pan, self._pitch, True)

    def resume(self) -> None:
        self._change(self._volume, self._pan, self._pitch, False)

    def stop(self, fade: float | None = None) -> None:
        """Fade out over so many seconds, and end. The default is just long enough not to click."""
        frames = DEFAULT_FADE
        if fade is not None:
            frames = round(number("fade", fade, 0.0, MAX_FADE_SECONDS) * self._producer.sample_rate)
        self._producer.send(STOP, self._id, frames=frames)

    def _change(self, volume: float, pan: float, pitch: float, paused: bool) -> None:
        left, right = gains(volume, pan)
        if paused:
            left = right = 0.0
        new_speed = speed(pitch, self._rate_ratio)
        self._producer.send(CHANGE, self._id, speed=new_speed, flag=paused, left=left, right=right)
        self._volume, self._pan, self._pitch, self._paused = volume, pan, pitch, paused


class Bus:
    """A group of voices and other buses, with a volume and a pause of its own."""

    def __init__(self, producer: Producer, index: int, parent: int) -> None:
        self._producer = producer
        self._index = index
        self._parent = parent
        self._volume = 1.0
        self._paused = False

    @property
    def volume(self) -> float:
        return self._volume

    @property
    def paused(self) -> bool:
        return self._paused

    def set(self, *, volume: float) -> None:
        self._change(number("volume", volume, 0.0, MAX_VOLUME), self._paused)

    def pause(self) -> None:
        """Ramp down, and then hold every voice on or under this bus."""
        self._change(self._volume, True)

    def resume(self) -> None:
        self._change(self._volume, False)

    def _change(self, volume: float, paused: bool) -> None:
        gain = 0.0 if paused else volume
        self._producer.send(SET_BUS, self._index, bus=self._parent, flag=paused, left=gain, right=gain)
        self._volume, self._paused = volume, paused
