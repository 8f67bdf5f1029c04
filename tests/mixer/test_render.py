import array
import ctypes
import gc
import re
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from reference_mixer import Mixer, Sound, Stream
from reference_mixer.stream import Feed
from tests.mixer.scenes import perform, pinned_scene
from tests.mixer.support import RATE, constant, new_mixer, noise, render


@pytest.mark.parametrize(
    "buffer",
    [
        np.zeros(20, np.float32),
        np.zeros(80, np.uint8),
        np.zeros(81, np.uint8)[1:].view(np.float32),
        memoryview(np.zeros((10, 2), np.float32)),
        array.array("f", [0] * 20),
        bytearray(80),
        (ctypes.c_float * 20)(),
    ],
    ids=["flat", "uint8", "unaligned", "memoryview", "array", "bytearray", "ctypes"],
)
def test_every_kind_of_buffer(buffer):
    mixer = new_mixer()
    mixer.play(Sound(noise(10, 2), RATE))
    mixer.render(buffer)
    assert bytes(buffer) == noise(10, 2).tobytes()


@pytest.mark.parametrize(
    ("buffer", "words"),
    [
        (np.zeros((10, 2)), "float64"),
        (np.zeros((10, 2), np.dtype("f4").newbyteorder()), "sample type"),
        (np.zeros((10, 4), np.float32)[:, :2], "strided"),
        (np.zeros((10, 2), np.float32, order="F"), "strided"),
        (np.frombuffer(bytes(80), np.float32), "read-only"),
        (np.zeros(5, np.float32), "partial frame"),
        (np.zeros((2, 10), np.float32), "shape"),
        (np.zeros((2, 2, 2), np.float32), "shape"),
        ([0.0, 0.0], "needs a buffer"),
    ],
)
def test_a_wrong_buffer_is_explained_and_costs_no_frames(buffer, words):
    mixer = new_mixer()
    with pytest.raises((TypeError, ValueError), match=words):
        mixer.render(buffer)
    assert mixer.stats.rendered_frames == 0


def peak_bytes(function, argument):
    tracemalloc.start()
    try:
        function(argument)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peaks_through_every_state(block, music):
    settings, actions = pinned_scene()
    mixer, peaks = Mixer(*settings, live=True), []

    def measure(blocks=1):
        peaks.extend(peak_bytes(mixer.render, block) for _ in range(blocks))

    taps = mixer.window_tap(), mixer.fifo_tap(1000)
    mixer.play(Stream(music, 0.2), loop=True, priority=1)
    mixer.play(Stream(music, 60), priority=1)
    perform(mixer, actions, measure)
    measure(30)
    taps[0].close()
    mixer.step()
    measure(10)
    stats = mixer.stats
    assert min(stats.late_commands, stats.corrections, stats.starved_frames, taps[1].dropped_frames) > 0
    return [*peaks, peak_bytes(mixer.render, block[:0])]


@pytest.mark.parametrize("shape", [(700, 2), (1400,)])
def test_render_allocates_nothing_in_any_state(shape, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "music.wav", noise(20_000, 2), RATE)
    block = np.empty(shape, np.float32)
    assert peak_bytes(lambda out: out[1:], block) > 0
    # tracemalloc counts every thread. So no decoder runs, and the test runner's own get three tries.
    monkeypatch.setattr(Feed, "start_thread", lambda feed: None)
    runs = [peaks_through_every_state(block, tmp_path / "music.wav") for _ in range(3)]
    assert not np.min(runs, axis=0).any()


def as_c_function(native):
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)(native.address)


def test_the_native_function_renders_the_same_and_keeps_the_mixer_alive():
    settings, actions = pinned_scene()
    mixers = [Mixer(*settings), Mixer(*settings)]
    for index in range(2):
        perform(mixers[index], actions)
    tap = mixers[1].window_tap()
    native = mixers.pop().render.__self__.native_render()
    gc.collect()
    out = np.empty((52_000, native.format.channels), np.float32)
    as_c_function(native)(native.state, out.ctypes.data, len(out))
    assert out.tobytes() == render(mixers[0], len(out)).tobytes()
    assert out[-2048:].any() and np.array_equal(tap.read(), out[-2048:])


def test_python_runs_during_a_render_and_a_second_render_gets_silence():
    mixer = new_mixer(max_voices=256)
    for _ in range(256):
        mixer.play(constant(2.0**-9), pitch=1.1, loop=True)
    long, done = np.empty((RATE, 2), np.float32), threading.Event()

    def keep_rendering():
        while not done.is_set():
            mixer.render(long)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(keep_rendering)
        try:
            while (levels := set(render(mixer, 64).flat)) == {
                0.5
            } and mixer.stats.rendered_frames < 600 * RATE:
                pass
        finally:
            done.set()
        future.result()
    assert levels == {0} and mixer.stats.overlapping_renders > 0
    assert (render(mixer, 64) == 0.5).all()


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("acquire", r"load atomic i64.* acquire"),
        ("release", r"store atomic i64.* release"),
        ("exchange", r"atomicrmw xchg .* acq_rel"),
    ],
)
def test_the_atomic_operations_carry_their_ordering(name, instruction):
    """x86 orders plain loads and stores too, so running them there could not tell."""
    import numba

    from reference_mixer.engine import memory

    operation = getattr(memory, name)
    load, store = lambda cell: operation(cell), lambda cell: operation(cell, 1)
    compiled = numba.njit((numba.from_dtype(memory.layout.CELL),))(load if name == "acquire" else store)
    assert re.search(instruction, compiled.inspect_llvm(compiled.signatures[0]))
