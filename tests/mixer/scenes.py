"""Scenes as plain data, which the mixer and the model both perform."""

import hashlib

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat
from tests.mixer.support import noise, render


def perform(mixer, actions, after_step=lambda: None):
    """Return, for each step, which voices were active."""
    voices, buses, history = [], ["master", "sfx", "music"], []
    for verb, index, keywords in actions:
        bus = buses[index % len(buses)]
        if verb == "play":
            voices.append(mixer.play(bus=bus, **keywords))
        elif verb == "add_bus":
            buses.append(f"bus {len(buses)}")
            mixer.add_bus(buses[-1], bus, **keywords)
        elif verb == "step":
            for _ in range(index):
                mixer.step()
                after_step()
                history.append([voice.active for voice in voices])
        elif verb.startswith("bus_"):
            getattr(mixer.bus(bus), verb.removeprefix("bus_"))(**keywords)
        elif voices:
            getattr(voices[-1 - index % len(voices)], verb)(**keywords)
    return history


def pinned_scene():
    """Every command, and every variant of the inner loop."""
    shapes = [(5000, 1, 48_000), (3001, 2, 48_000), (37, 1, 44_100), (2203, 2, 22_050)]
    sounds = [Sound(noise(frames, channels, frames), rate) for frames, channels, rate in shapes]
    actions = [("add_bus", 1, {"volume": 0.7})]
    for n in range(60):
        play = {"volume": 0.1 + n % 7 / 10, "pan": n % 5 / 2 - 1, "pitch": [1, 1, 0.731, 1, 2.19][n % 5]}
        change = [
            ("set", 1, {"volume": 0.3, "pan": 0.4}),
            ("pause", 2, {}),
            ("stop", 1, {"fade": 0.043}),
            ("resume", 4, {}),
            ("set", 2, {"pitch": 1.01}),
            ("bus_set", n, {"volume": 0.5 + n / 100}),
            ("bus_pause", 3, {}),
            ("stop", 3, {}),
            ("bus_resume", 3, {}),
        ][n % 9]
        actions += [
            ("play", n // 2, {"sound": sounds[n % 4], "loop": n % 3 == 0, **play}),
            change,
            ("step", 1, {}),
        ]
    return (AudioFormat(48_000, 2), 100, 6, 60), actions


def pinned_digest():
    settings, actions = pinned_scene()
    mixer = Mixer(*settings)
    perform(mixer, actions)
    return hashlib.sha256(render(mixer, 48_100, [509]).astype("<f4").tobytes()).hexdigest()
