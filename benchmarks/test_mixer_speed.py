"""`Mixer.render` beside OpenAL Soft, taking turns within each round. docs/mixer.md has the method."""

import ctypes.util
import itertools
import os
import time
from contextlib import ExitStack, closing
from functools import partial

import numpy as np
import pytest

from benchmarks.openal import Loopback, OpenAL
from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat

RATE = 48_000
ROUNDS = 40
FRAMES_A_ROUND = 4096
SEED = int(os.environ.get("AUDIOSINK_BENCHMARK_SEED", "0"))


@pytest.fixture(scope="module")
def libraries():
    # The system's comes first: once another is loaded, its bare name would find that one.
    paths = [ctypes.util.find_library("openal"), *os.environ.get("AUDIOSINK_OPENAL", "").split(os.pathsep)]
    return [OpenAL(path) for path in paths if path] or pytest.skip("needs OpenAL Soft (Debian: libopenal1)")


def repeat(call, times):
    for _ in range(times):
        call()


@pytest.mark.parametrize("block_frames", [64, 256, 1024, 4096], ids="{}frames".format)
@pytest.mark.parametrize("kind", ["steady", "shortloops", "fading"])
@pytest.mark.parametrize("pitched", [False, True], ids=["unpitched", "pitched"])
@pytest.mark.parametrize("channels", [1, 2], ids=["mono", "stereo"])
@pytest.mark.parametrize("voices", [1, 16, 64, 256], ids="{}voices".format)
def test_render(benchmark, record_property, libraries, voices, channels, pitched, kind, block_frames):
    random = np.random.default_rng(SEED)
    lengths = random.integers(*((20, 200) if kind == "shortloops" else (RATE // 4, RATE // 2)), voices)
    sounds = [Sound(random.random((length, channels), np.float32) - 0.5, RATE) for length in lengths]
    pitches = (2 ** random.uniform(-1, 1, voices) if pitched else np.ones(voices)).tolist()
    volumes = itertools.cycle([1 / voices, 0.5 / voices])
    block = np.zeros((block_frames, 2), np.float32)

    mixer = Mixer(AudioFormat(RATE, 2), delay_frames=0, max_voices=voices)
    handles = [mixer.play(s, 1 / voices, pitch=p, loop=True) for s, p in zip(sounds, pitches, strict=True)]
    blocks_a_round = FRAMES_A_ROUND // block_frames
    if kind == "fading":  # both sides get new volumes for every block, and ours also fades on every frame
        blocks_a_round = 1
        for handle in handles:
            handle.stop(fade=600)

    with ExitStack() as stack:
        rivals = [
            stack.enter_context(closing(Loopback(lib, RATE, sounds, pitches, 1 / voices)))
            for lib in libraries
        ]
        times = [[] for _ in rivals]

        def time_the_rivals():
            volume = next(volumes)
            for rival, seconds in zip(rivals, times, strict=True):
                render = rival.renderer(block)
                if kind == "fading":
                    rival.set_volume(volume)
                block.fill(0)
                start = time.perf_counter()
                repeat(render, blocks_a_round)
                seconds.append(time.perf_counter() - start)
                assert block.any()
            if kind == "fading":
                for handle in handles:
                    handle.set(volume=volume)
            block.fill(0)

        rounds = ROUNDS * (4 if kind == "fading" and block_frames <= 256 else 1)
        benchmark.pedantic(
            repeat, (partial(mixer.render, block), blocks_a_round), setup=time_the_rivals, rounds=rounds
        )
        assert block.any()
        assert all(handle.active for handle in handles)
        assert all(rival.playing() == voices for rival in rivals)

    if benchmark.stats is not None:
        best = {rival.version: min(seconds) for rival, seconds in zip(rivals, times, strict=True)}
        benchmark.extra_info["microseconds_a_block"] = {
            name: 1e6 * seconds / blocks_a_round
            for name, seconds in {"mixer": benchmark.stats["min"], **best}.items()
        }
        benchmark.extra_info["times_openal"] = min(best.values()) / benchmark.stats["min"]
        record_property("versus_openal", {"voices": voices, **benchmark.extra_info})
