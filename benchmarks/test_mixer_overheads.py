"""What the mixer costs the game's thread: a command, and starting up."""

import os
import subprocess
import sys

import numpy as np
import pytest

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat

FIRST_SAMPLE = """
import numpy as np
from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat

mixer = Mixer(AudioFormat(48_000, 2), delay_frames=0)
mixer.play(Sound([0.5], 48_000))
mixer.render(out := np.empty(2, np.float32))
assert out[0] == 0.5
"""


@pytest.mark.parametrize(("max_voices", "playing"), [(32, 0), (32, 32), (256, 256)])
def test_play(benchmark, max_voices, playing):
    """With every voice playing, each call also chooses one to steal."""
    mixer, sound = Mixer(AudioFormat(48_000, 2), 0, max_voices), Sound(np.full(48_000, 0.01), 48_000)
    voices = []

    def prepare():
        while voices:
            voices.pop().stop(fade=0)
        voices.extend(mixer.play(sound) for _ in range(playing))
        mixer.step()
        mixer.render(np.empty((800, 2), np.float32))
        mixer.play(sound).stop(fade=0)  # brings the code back into the CPU's caches
        if playing:
            voices.append(mixer.play(sound))

    benchmark.pedantic(lambda: voices.append(mixer.play(sound, 0.5, 0.1, 1.1)), setup=prepare, rounds=500)
    assert voices[-1].active


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_first_sample(benchmark, tmp_path_factory, cache):
    """A whole Python process, from its start to its exit."""

    def run():
        folder = {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))} if cache == "cold" else {}
        return subprocess.run([sys.executable, "-c", FIRST_SAMPLE], env=os.environ | folder).returncode

    assert benchmark.pedantic(run, rounds=3) == 0
