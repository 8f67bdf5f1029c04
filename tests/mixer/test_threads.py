"""Counting sequences between two threads. `render` releases the GIL, so they run in parallel."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import soundfile

from reference_mixer import QueueFullError, Sound, Stream
from tests.mixer.support import RATE, constant, new_mixer, noise, render

COUNT = 1 << 20


@contextmanager
def rendering(work):
    """Repeat `work` on another thread. Yields a function that raises what that has raised."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        try:
            yield lambda: not future.done() or future.result()
        finally:
            done.set()
        future.result()


def counting_mixer():
    """Plays 1, 2, ... COUNT over and over, in units of 1 / COUNT."""
    mixer = new_mixer(1)
    mixer.play(Sound(np.arange(1, COUNT + 1) / COUNT, RATE), loop=True)
    return mixer


def gaps(samples):
    return (np.diff(samples[:, 0].astype(float)) * COUNT - 1) % COUNT


def test_the_queue_delivers_every_command_once_in_order_and_whole():
    # With a step a frame, each command has a frame of its own, unless it is late.
    mixer = new_mixer(max_voices=64, steps_per_second=RATE, queue_capacity=61)
    clicks = [constant(1.0, 1), Sound([[1.0, 1.0]], RATE)]
    total, sent, sums = 6000, 0, []
    block = np.empty((4096, 2), np.float32)

    def work():
        mixer.render(block)
        sums.extend(block[block[:, 0] > 0, 0].tolist())

    with rendering(work) as running:
        while sent < total and running():
            with suppress(QueueFullError):
                mixer.play(clicks[sent % 2], volume=(sent + 1) / COUNT)
                sent += 1
                mixer.step()
            threading.Event().wait(0 if sent % 50 else 1e-5)
    work()
    work()
    # Late commands share a frame, so each running total must be the sum of 1 to some n.
    totals = np.cumsum(sums) * COUNT
    assert np.isin(totals, np.cumsum(np.arange(1, total + 1))).all()
    assert totals[-1] == total * (total + 1) // 2


def test_a_window_is_never_torn_and_never_stale():
    mixer, size, block = counting_mixer(), 20_000, np.empty(20_011, np.float32)
    tap, seen = mixer.window_tap(size), set()
    mixer.render(block)
    with rendering(lambda: mixer.render(block)) as running:
        while len(seen) < 300 and running():
            before = mixer.stats.rendered_frames
            window = tap.read()
            after = mixer.stats.rendered_frames + len(block)
            assert not gaps(window).any()
            end = round(float(window[-1, 0]) * COUNT)
            assert (end - before) % COUNT <= after - before
            seen.add(end)


def test_a_fifo_gives_every_frame_in_order_or_counts_it():
    mixer, block = counting_mixer(), np.empty(1009, np.float32)
    tap, parts, received = mixer.fifo_tap(10_007), [], threading.Semaphore(12)

    def work():
        if received.acquire(
            timeout=0.01
        ):  # at most a little more than the FIFO holds, so gaps stay countable
            mixer.render(block)

    with rendering(work) as running:
        while len(parts) < 300 and running():
            if len(part := tap.read()):
                parts.append(part)
                received.release(12 if len(parts) % 10 == 0 else 2)
            else:
                threading.Event().wait(1e-5)
                received.release()
    parts.append(tap.read())
    mixer.render(block)
    frames = np.concatenate([*parts, tap.read()])
    assert frames[0, 0] == 1 / COUNT
    assert len(frames) + tap.dropped_frames == mixer.stats.rendered_frames
    assert gaps(frames).sum() % COUNT == tap.dropped_frames % COUNT
    assert np.count_nonzero(gaps(frames)) <= tap.dropped_frames


def test_a_stream_races_its_decoder_and_loses_no_frame(tmp_path):
    samples = np.arange(1, 30_001, dtype=np.float32) / COUNT
    soundfile.write(tmp_path / "count.wav", samples, RATE, "FLOAT")
    mixer, heard = new_mixer(1, live=True), []
    mixer.play(Stream(tmp_path / "count.wav", buffer_seconds=0.02), loop=True)
    while len(heard) < 2 * len(samples):
        block = render(mixer, 331)
        heard += block[block > 0].tolist()
    assert np.array_equal(heard, np.resize(samples, len(heard)))
    assert mixer.stats.starved_frames == mixer.stats.rendered_frames - len(heard)


def test_a_window_is_the_newest_frames_whatever_the_block_size():
    mixer, samples = new_mixer(), noise(9000, 2)
    mixer.play(Sound(samples, RATE))
    tap, done = mixer.window_tap(300), 0
    padded = np.pad(samples, ((300, 0), (0, 0)))
    for sizes in ([], [1], [0], [299, 7, 7], [], [5000]):
        for size in sizes:
            done += len(render(mixer, size))
        assert np.array_equal(tap.read(), padded[done : done + 300])


def test_a_fifo_opens_and_closes_on_exact_frames_and_drops_the_newest():
    mixer, samples = new_mixer(), noise(9000, 2)
    mixer.play(Sound(samples, RATE))
    mixer.step()
    with mixer.fifo_tap(1000) as roomy, mixer.fifo_tap(300) as small:
        mixer.step()
    render(mixer, 5000)
    assert np.array_equal(roomy.read(), samples[800:1600]) and roomy.dropped_frames == 0
    assert np.array_equal(small.read(), samples[800:1100]) and small.dropped_frames == 500
    assert roomy.read().shape == (0, 2)


def test_taps_are_limited_and_closing_makes_room():
    mixer = new_mixer()
    taps = [mixer.fifo_tap() for _ in range(8)]
    with pytest.raises(RuntimeError, match="at most 8 taps"):
        mixer.window_tap()
    taps[3].close()
    taps[3].close()
    taps.append(mixer.fifo_tap())
    render(mixer, 5)
    assert [len(tap.read()) for tap in taps] == [5, 5, 5, 0, 5, 5, 5, 5, 5]
