import numpy as np
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat
from tests.mixer.model import ModelMixer
from tests.mixer.scenes import perform, pinned_scene
from tests.mixer.support import noise, render

sounds = st.builds(
    lambda frames, channels, rate: Sound(noise(frames, channels, frames), rate),
    st.sampled_from([1, 2, 7, 8, 100, 1023, 1025, 6000]) | st.integers(1, 3000),
    st.sampled_from([1, 2]),
    st.sampled_from([8000, 22_050, 44_100, 48_000]),
)
volumes = st.sampled_from([0.0, 1.0]) | st.floats(0.05, 1.5)
changes = {
    "volume": volumes,
    "pan": st.floats(-1, 1),
    "pitch": st.sampled_from([1.0, 0.5, 2.0, 100.0]) | st.floats(0.01, 4),
}


def action(verb, required=None, **optional):
    return st.tuples(
        st.just(verb), st.integers(0, 5), st.fixed_dictionaries(required or {}, optional=optional)
    )


plays = action("play", {"sound": sounds, "loop": st.booleans()}, priority=st.integers(-1, 1), **changes)
commands = st.one_of(
    plays,
    action("set", **changes),
    action("stop", fade=st.sampled_from([0, 0.001]) | st.floats(0, 0.2)),
    *map(action, ["pause", "resume", "bus_pause", "bus_resume"]),
    action("bus_set", {"volume": volumes}),
    action("add_bus", volume=volumes),
)
moments = st.tuples(st.lists(plays, max_size=2), st.lists(commands, max_size=3), st.integers(1, 4))
scenes = st.tuples(
    st.tuples(
        st.builds(AudioFormat, st.sampled_from([48_000, 44_100, 8000]), st.sampled_from([2, 1, 6])),
        st.integers(0, 2000),
        st.sampled_from([1, 2, 4, 32]),
        st.sampled_from([60, 30, 59.94, 144, 1000]),
    ),
    st.lists(moments, min_size=4, max_size=16).map(
        lambda parts: [each for new, others, steps in parts for each in (*new, *others, ("step", steps, {}))]
    ),
)
cuts = st.lists(st.integers(0, 17) | st.integers(0, 16_384), min_size=1, max_size=8).filter(any)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(scenes, cuts)
@example(pinned_scene(), [1])
@example(pinned_scene(), [16_384, 0])
def test_output_matches_the_model_and_is_the_same_for_every_cut(scene, cuts):
    options, actions = scene
    model, whole, cut, in_turn = ModelMixer(*options), Mixer(*options), Mixer(*options), Mixer(*options)
    history = perform(model, actions)
    expected = model.output()
    assert perform(whole, actions) == perform(cut, actions) == history

    output = render(whole, len(expected))
    np.testing.assert_allclose(output, expected, rtol=0, atol=1e-5)
    assert render(cut, len(expected), cuts).tobytes() == output.tobytes()

    # Rendering between the steps, as far ahead as the delay allows, changes neither output nor choices.
    sizes, blocks = iter(map(len, model.steps)), [render(in_turn, model.delay)]
    assert perform(in_turn, actions, lambda: blocks.append(render(in_turn, next(sizes), cuts))) == history
    assert np.concatenate(blocks).tobytes() == output.tobytes()
    assert in_turn.stats == whole.stats
    assert (whole.stats.late_commands, whole.stats.voices) == (0, len(model.voices))
