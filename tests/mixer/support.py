import itertools
import os
import subprocess
import sys

import numpy as np

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat

RATE = 48_000
STEP = 800
RAMP = 240
STEREO = AudioFormat(RATE, 2)


def new_mixer(channels=2, **options):
    return Mixer(AudioFormat(RATE, channels), **{"delay_frames": 0, **options})


def noise(frames, channels=1, seed=0):
    """Samples within ±0.5 that 16 bits hold exactly, and that are the same on every platform."""
    index = np.arange(frames * channels, dtype=np.uint64) + np.uint64(1_000_003 * seed + 1)
    mixed = index * index * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(49)
    return (mixed.astype(np.float32) / 32_768 - 0.5).reshape(frames, channels)


def constant(value=0.5, frames=RATE):
    return Sound(np.full(frames, value), RATE)


def render(mixer, frames, cuts=None):
    """Render into poisoned memory, in blocks of the given sizes, and see that nothing around it changed."""
    memory = np.full((frames + 32, mixer.format.channels), np.nan, np.float32)
    out, done = memory[16:-16], 0
    for size in itertools.cycle(cuts or [frames]):
        mixer.render(out[done : done + size])
        done += size
        if done >= frames:
            break
    assert np.isnan(memory[:16]).all() and np.isnan(memory[-16:]).all()
    assert not np.isnan(out).any()
    return out


def run(mixer, steps):
    """Step and render in turn, as an offline host does."""
    blocks = []
    for _ in range(steps):
        mixer.step()
        blocks.append(render(mixer, STEP))
    return np.concatenate(blocks)


def python(*args, cwd=None, **environment):
    command = [sys.executable, *map(str, args)]
    env = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
