"""Scenes for the reference mixer: sounds and commands, all too quiet to hurt."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from conformance.findings import Failed
from conformance.instruments import listening
from conformance.instruments.listening import Frames
from conformance.instruments.noise import noise
from reference_mixer import Mixer, Sound, Voice
from reference_sink import AudioFormat

STEPS_PER_SECOND = 60
REFERENCE_STEPS = 30
ACTIONS = ("play", "play", "loop", "set", "pause", "resume", "stop", "bus")

_VOICES = 8
_SOUNDS = ((3000, 1, 48_000), (9000, 2, 44_100), (37, 1, 8000), (20_000, 2, 48_000))  # frames, channels, rate


class Command(NamedTuple):
    steps_before: int
    action: str
    which: int
    """A sound, or a voice counted back from the latest."""
    volume: float
    pan: float
    pitch: float


def reference(seed: int) -> list[Command]:
    """Two commands a step, over a loop that keeps every frame sounding."""
    draw = random.Random(seed)
    return [
        Command(
            number % 2, draw.choice(ACTIONS), draw.randrange(4), draw.random(), draw.uniform(-1, 1), pitch
        )
        for number in range(2 * REFERENCE_STEPS)
        for pitch in [draw.choice((1.0, draw.uniform(0.5, 2)))]
    ]


class Player:
    """Gives a mixer a scene's commands."""

    def __init__(self, format: AudioFormat, delay_frames: int) -> None:
        self.mixer = Mixer(format, delay_frames, _VOICES, STEPS_PER_SECOND)
        # Twice the voice limit may sound at once, while stolen voices fade.
        self._sounds = [
            Sound(noise(frames, channels) / (2 * _VOICES), rate) for frames, channels, rate in _SOUNDS
        ]
        self._voices: list[Voice] = []
        self.mixer.play(self._sounds[0], loop=True, bus="music", priority=1)

    def give(self, command: Command) -> None:
        steps, action, which, volume, pan, pitch = command
        for _ in range(steps):
            self.mixer.step()
        if action == "bus":
            self.mixer.bus("sfx").set(volume=volume)
        elif action in ("play", "loop") or not self._voices:
            self._voices.append(self.mixer.play(self._sounds[which], volume, pan, pitch, action == "loop"))
        else:
            voice = self._voices[-1 - which % len(self._voices)]
            voice.set(volume=volume, pan=pan, pitch=pitch) if action == "set" else getattr(voice, action)()


def staged(scene: Iterable[Command], format: AudioFormat, delay_frames: int) -> Mixer:
    """A mixer that has been given the whole scene in advance, so that no command can be late."""
    player = Player(format, delay_frames)
    for command in scene:
        player.give(command)
    player.mixer.step()
    return player.mixer


def rendered(
    scene: Iterable[Command], format: AudioFormat, delay_frames: int, blocks: Sequence[int]
) -> Frames:
    mixer = staged(scene, format, delay_frames)
    output = np.full((sum(blocks), format.channels), np.nan, np.float32)  # so that an unwritten sample shows
    for block in np.split(output, np.cumsum(blocks)[:-1]):
        mixer.render(block)
    return output


def warm_up() -> None:
    """Load or compile the mixer's kernel, which must not happen while a sink waits."""
    rendered([], AudioFormat(48_000, 2), 0, [1])


def mismatch(expected: Frames, actual: Frames) -> Failed | None:
    wrong = np.flatnonzero(
        ((expected.view(np.uint32) != actual.view(np.uint32)) | np.isnan(actual)).any(axis=1)
    )
    if not len(wrong):
        return None
    at = int(wrong[0])
    message = f"{len(wrong):,} frames differ from the offline render; the first is frame {at:,}."
    return Failed(message, difference=listening.difference(expected, actual, at, at))
