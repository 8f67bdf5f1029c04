import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import numpy as np
import pytest

from reference_mixer import Mixer, QueueFullError, Sound
from tests.mixer.support import RATE, STEREO, constant, new_mixer, noise, render

BAD_CHANGES = [
    *(
        (name, value)
        for name in ("volume", "pan", "pitch")
        for value in (nan, inf, -inf, -2, "1", 10**400, 1j)
    ),
    ("pitch", 0),
    ("pitch", 1025),
    ("pan", 1.01),
]


def test_a_bad_parameter_is_named_and_changes_nothing():
    mixer = new_mixer(max_voices=1)
    voice = mixer.play(constant())
    for name, value in [*BAD_CHANGES, ("priority", 0.5), ("priority", nan), ("bus", "sxf"), ("bus", [])]:
        with pytest.raises((ValueError, TypeError), match=name):
            mixer.play(constant(0.1), **{name: value})
    for name, value in BAD_CHANGES:
        with pytest.raises((ValueError, TypeError), match=name):
            voice.set(**{"volume": 0.1, name: value})
    for value in (nan, inf, -1, "1"):
        with pytest.raises((ValueError, TypeError), match="fade"):
            voice.stop(fade=value)
        with pytest.raises((ValueError, TypeError), match="volume"):
            mixer.bus("sfx").set(volume=value)
        with pytest.raises((ValueError, TypeError), match="volume"):
            mixer.add_bus("ui", volume=value)
    with pytest.raises(TypeError, match="Sound or a Stream, not str"):
        mixer.play("shot.wav")
    voice.resume()
    mixer.add_bus("ui")
    assert (render(mixer, 1000) == 0.5).all()


def test_numpy_numbers_are_numbers():
    mixer = Mixer(STEREO, np.int32(1), np.int64(2), np.float32(60))
    mixer.play(
        Sound(np.float16([0.5]), 48_000.0), np.float32(0.5), np.int8(0), np.float16(1), priority=np.int64(1)
    )
    assert render(mixer, 3)[:, 0].tolist() == [0, 0.25, 0]


@pytest.mark.parametrize(
    ("samples", "rate", "error", "words"),
    [
        (np.zeros(9, np.int16), RATE, TypeError, "not int16: divide"),
        (np.zeros(9, complex), RATE, TypeError, "not complex128"),
        ([], RATE, ValueError, "empty"),
        ([0.0, nan], RATE, ValueError, "frame 1 holds nan"),
        (np.float16([[0, 0], [0, 0], [0, -inf]]), RATE, ValueError, "frame 2 holds -inf"),
        ([1e300], RATE, ValueError, "frame 0 holds 1e"),
        (np.zeros((2, 100)), RATE, ValueError, "transpose"),
        (np.zeros((100, 6)), RATE, ValueError, "6 channels"),
        (np.zeros((2, 2, 2)), RATE, ValueError, "shape"),
        (np.broadcast_to(0.0, 2**31), RATE, ValueError, "limit"),
        ([0.0], 0, ValueError, "sample_rate"),
        ([0.0], nan, ValueError, "sample_rate"),
    ],
)
def test_bad_samples(samples, rate, error, words):
    with pytest.raises(error, match=words):
        Sound(samples, rate)


@pytest.mark.parametrize("name", ["delay_frames", "max_voices", "steps_per_second", "queue_capacity"])
def test_bad_settings(name):
    for value in (-1, nan, 10**12, None):
        with pytest.raises((ValueError, TypeError), match=name):
            new_mixer(**{name: value})


def test_bad_buses():
    mixer = new_mixer()
    with pytest.raises(ValueError, match="unknown bus 'sxf': there are 'master', 'sfx', 'music'"):
        mixer.add_bus("ui", parent="sxf")
    with pytest.raises(ValueError, match="already"):
        mixer.add_bus("music")
    for depth in range(61):
        mixer.add_bus(str(depth), str(depth - 1) if depth else "sfx")
    with pytest.raises(ValueError, match="at most 64"):
        mixer.add_bus("ui")
    mixer.play(constant(), bus="60")
    assert (render(mixer, 1000) == 0.5).all()


def test_a_full_queue_refuses_a_command_which_can_then_be_given_again():
    mixer = new_mixer(max_voices=1, queue_capacity=1)
    voice = mixer.play(constant())
    for command in (
        lambda: mixer.play(constant()),
        voice.stop,
        voice.pause,
        mixer.bus("sfx").pause,
        mixer.fifo_tap,
    ):
        with pytest.raises(QueueFullError, match="queue is full"):
            command()
    assert voice.active and not mixer.bus("sfx").paused and mixer.stats.stolen_voices == 0
    assert (render(mixer, 10) == 0.5).all()
    voice.stop(fade=0)
    assert not render(mixer, 10).any()


def test_the_first_thread_to_give_a_command_is_the_only_producer():
    mixer = new_mixer()
    with ThreadPoolExecutor(1, "game") as game:
        voice = game.submit(mixer.play, constant()).result()
        for command in (lambda: mixer.play(constant()), mixer.step, voice.stop, mixer.bus("sfx").pause):
            with pytest.raises(RuntimeError, match="one producer thread: 'game_0' gave the first command"):
                command()
    assert (render(mixer, 1000) == 0.5).all()


def test_a_sound_keeps_its_own_samples_also_when_copied():
    samples = noise(100, 2)
    sound = Sound(samples[::-1], RATE)
    samples[:] = 0
    assert not sound.samples.flags.writeable
    for twin in (sound, copy.deepcopy(sound), pickle.loads(pickle.dumps(sound))):
        mixer = new_mixer()
        mixer.play(twin)
        assert np.array_equal(render(mixer, 100), noise(100, 2)[::-1])
    with pytest.raises(TypeError):
        copy.deepcopy(mixer)
