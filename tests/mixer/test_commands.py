import gc
import weakref

import numpy as np
import pytest

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat
from tests.mixer.support import RAMP, RATE, STEP, constant, new_mixer, noise, render, run


@pytest.mark.parametrize(
    ("rate", "steps_per_second", "steps"), [(48_000, 60, 0), (44_100, 144, 7), (8000, 59.94, 999)]
)
@pytest.mark.parametrize("channels", [1, 2])
def test_a_sound_comes_out_unchanged_on_the_contracts_frame(rate, steps_per_second, steps, channels):
    mixer = Mixer(AudioFormat(rate, 2), delay_frames=1024, steps_per_second=steps_per_second)
    for _ in range(steps):
        mixer.step()
    samples = noise(1500, channels)
    mixer.play(Sound(samples, rate))
    start = int(steps * rate // steps_per_second) + 1024
    expected = np.zeros((start + 2000, 2), np.float32)
    expected[start : start + 1500] = samples
    assert render(mixer, len(expected)).tobytes() == expected.tobytes()


def test_a_late_command_takes_effect_on_the_next_frame_and_moves_no_other():
    mixer = new_mixer()
    render(mixer, 500)
    mixer.play(constant(frames=1))
    mixer.step()
    mixer.play(constant(frames=1))
    assert np.flatnonzero(render(mixer, 1000)[:, 0]).tolist() == [0, STEP - 500]
    assert (mixer.stats.late_commands, mixer.stats.corrections) == (1, 0)


@pytest.mark.parametrize(
    ("channels", "pan", "frame"),
    [(2, -1, [0.5, 0]), (2, 0.5, [0.25, 0.5]), (1, 0, [0.5]), (1, 1, [0.25]), (5, 0, [0.5, 0.5, 0, 0, 0])],
)
def test_pan_is_a_balance_in_every_layout(channels, pan, frame):
    mixer = new_mixer(channels)
    mixer.play(constant(), pan=pan)
    assert render(mixer, 20).tolist() == [frame] * 20


def test_resampling_is_linear_into_silence_or_round_the_loop():
    for loop, ending in ((False, [0.25, 0, 0]), (True, [0.375, 0.25, 0.5])):
        mixer = new_mixer(1)
        mixer.play(Sound([0.25, 0.75, 0.5], RATE // 2), loop=loop)
        assert render(mixer, 8)[:, 0].tolist() == [0.25, 0.5, 0.75, 0.625, 0.5, *ending]


def test_the_sum_is_clamped():
    mixer = new_mixer()
    for _ in range(3):
        mixer.play(Sound([[0.5, -0.5]], RATE))
    assert render(mixer, 1).tolist() == [[1, -1]]


@pytest.mark.parametrize(
    "change",
    [
        lambda mixer, voice: voice.stop(),
        lambda mixer, voice: voice.pause(),
        lambda mixer, voice: voice.set(volume=0),
        lambda mixer, voice: voice.set(pan=1),
        lambda mixer, voice: mixer.bus("sfx").set(volume=0),
        lambda mixer, voice: mixer.bus("master").pause(),
        lambda mixer, voice: mixer.play(constant(0.0)),
    ],
    ids=["stop", "pause", "volume", "pan", "bus-volume", "bus-pause", "steal"],
)
def test_a_change_is_a_ramp_that_begins_on_its_frame(change):
    mixer = new_mixer(max_voices=1)
    voice = mixer.play(constant())
    mixer.step()
    change(mixer, voice)
    expected = np.interp(np.arange(2 * STEP), [STEP - 1, STEP - 1 + RAMP], [0.5, 0])
    np.testing.assert_allclose(render(mixer, 2 * STEP)[:, 0], expected, atol=1e-7)


def test_a_change_of_pitch_does_not_break_the_wave():
    mixer = new_mixer(1)
    voice = mixer.play(Sound(np.arange(RATE) / 2**16, RATE))
    mixer.step()
    voice.set(pitch=2)
    assert (np.diff(render(mixer, 2 * STEP)[:, 0]) * 2**16).tolist() == [1] * STEP + [2] * (STEP - 1)


@pytest.mark.parametrize("bus", [None, "steps", "sfx", "master"])
def test_a_pause_holds_the_position(bus):
    mixer, samples = new_mixer(1), noise(RATE)
    mixer.add_bus("steps", "sfx")
    voice = mixer.play(Sound(samples, RATE), bus="steps")
    target = mixer.bus(bus) if bus else voice
    run(mixer, 1)
    target.pause()
    assert not run(mixer, 100)[RAMP:].any()
    assert voice.active
    target.resume()
    assert np.array_equal(run(mixer, 1)[RAMP:], samples[STEP + RAMP :][RAMP:STEP])


def test_a_change_before_the_first_frame_is_not_ramped():
    mixer = new_mixer(1)
    mixer.play(constant()).set(volume=0.5)
    mixer.bus("sfx").set(volume=0.5)
    mixer.play(constant()).stop()
    assert (render(mixer, 500) == 0.125).all()


def test_a_fade_ends_on_time_even_while_paused():
    mixer = new_mixer()
    voice = mixer.play(constant(), loop=True)
    voice.pause()
    voice.stop(fade=0.05)
    run(mixer, 2)
    assert voice.active
    run(mixer, 1)
    assert not voice.active and mixer.stats.voices == 0


def test_a_stale_handle_does_nothing_not_even_to_the_queue():
    mixer = new_mixer(max_voices=1, queue_capacity=2)
    stale = mixer.play(constant(frames=10))
    mixer.step()
    mixer.play(constant())
    stale.stop(fade=0)
    stale.pause()
    stale.set(volume=0.1)
    assert (render(mixer, 2 * STEP)[STEP:] == 0.5).all()


def test_the_oldest_voice_of_the_lowest_priority_is_stolen_or_the_new_one_refused():
    mixer = new_mixer(max_voices=3)
    voices = [mixer.play(constant(2.0**-n), priority=p) for n, p in enumerate([5, 1, 1, 0, 1], 1)]
    assert [voice.active for voice in voices] == [True, False, True, False, True]
    assert (mixer.stats.stolen_voices, mixer.stats.refused_voices) == (1, 1)
    assert render(mixer, 1)[0, 0] == 2**-1 + 2**-3 + 2**-5


def test_the_limit_takes_no_notice_of_how_far_rendering_has_got():
    mixer = new_mixer(max_voices=1)
    first = mixer.play(constant(frames=STEP), priority=1)
    render(mixer, 10 * STEP)
    assert first.active and not mixer.play(constant()).active
    mixer.step()
    assert not first.active and mixer.play(constant()).active


def test_the_extremes_of_pitch_and_size_stay_in_bounds():
    mixer = new_mixer(max_voices=4096, steps_per_second=1)
    for index in range(4096):
        mixer.play(constant(2.0**-13, 1 + index % 3), pitch=[1e-300, 1024][index % 2], loop=True)
    mixer.step()
    assert (render(mixer, 100) == 0.5).all()


def test_a_sound_lives_while_it_plays_and_only_the_game_frees_it():
    mixer, sound = new_mixer(1), Sound(noise(2 * STEP), RATE)
    memory = weakref.ref(sound.samples.base)
    mixer.play(sound)
    del sound
    for _ in range(5):  # over on the timeline, and not yet rendered
        mixer.step()
    gc.collect()
    assert np.array_equal(render(mixer, 3 * STEP)[: 2 * STEP], noise(2 * STEP))
    assert memory() is not None
    mixer.step()
    assert memory() is None


def test_a_game_that_never_steps_does_not_hoard_sounds():
    mixer, alive = new_mixer(max_voices=2, queue_capacity=4), weakref.WeakSet()
    for _ in range(200):
        alive.add(sound := constant(frames=4))
        mixer.play(sound)
        assert render(mixer, 8)[0, 0] == 0.5
    assert len(alive) < 20
