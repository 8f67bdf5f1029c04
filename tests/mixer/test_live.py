"""Live play, on simulated clocks."""

from types import SimpleNamespace

import numpy as np
import pytest

from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat, OfflineSink, PumpSink, ThreadSink
from tests.mixer.support import RATE, STEP, constant, noise


class Game:
    """A game, and a device whose sink keeps `latency_frames` rendered ahead."""

    def __init__(self, rate=RATE, block=256, latency=1024, steps_per_second=60):
        sink = SimpleNamespace(format=AudioFormat(rate, 1), latency_frames=latency)
        self.mixer = Mixer.for_sink(sink, steps_per_second=steps_per_second)
        self.block, self.latency, self.step = np.empty(block, np.float32), latency, rate / steps_per_second
        self.played = self.rendered = 0
        self.click = Sound([1.0], rate)
        self.bound = 2 * self.mixer.delay_frames + latency + 3 * self.step

    def device(self, steps=1.0):
        """Let the device play; return the frames at which something sounded."""
        self.played += steps * self.step
        sounded = []
        while self.rendered + len(self.block) <= self.played + self.latency:
            self.mixer.render(self.block)
            if self.block.any():
                sounded += (self.rendered + np.flatnonzero(self.block)).tolist()
            self.rendered += len(self.block)
        return sounded

    def run(self, steps, speed=1.0):
        sounded = []
        for _ in range(steps):
            self.mixer.step()
            sounded += self.device(speed)
        return sounded

    def delay(self):
        """Frames from a command until it is heard."""
        given = self.played
        self.mixer.play(self.click)
        (heard,) = self.run(int(self.bound / self.step) + 1)
        return heard - given


@pytest.mark.parametrize(("block", "latency"), [(64, 128), (256, 1024), (4096, 8192)])
@pytest.mark.parametrize("steps_a_frame", [1, 2])
def test_steady_play_keeps_the_contracts_frames(block, latency, steps_a_frame):
    game, sounded = Game(block=block, latency=latency), []
    for _ in range(300):
        sounded += game.device(steps_a_frame)
        for _ in range(steps_a_frame):
            game.mixer.play(game.click)
            game.mixer.step()
    assert len(sounded) > 280
    assert sounded == [n * STEP + game.mixer.delay_frames for n in range(len(sounded))]
    assert (game.mixer.stats.late_commands, game.mixer.stats.corrections) == (0, 0)


@pytest.mark.parametrize(("block", "latency"), [(64, 128), (256, 1024), (4096, 8192)])
@pytest.mark.parametrize("catches_up", [False, True])
def test_after_a_hitch_commands_are_on_time_again(block, latency, catches_up):
    game = Game(block=block, latency=latency)
    game.run(30)
    game.device(300)
    assert game.mixer.stats.corrections == 0
    game.mixer.play(game.click)
    assert game.run(1) + game.run(300 * catches_up, speed=0.01) + game.run(10)
    corrections = game.mixer.stats.corrections
    assert corrections >= 1 if catches_up else corrections == 1
    late = game.mixer.stats.late_commands
    assert all(latency <= game.delay() <= game.bound for _ in range(10))
    assert (game.mixer.stats.late_commands, game.mixer.stats.corrections) == (late, corrections)


def test_a_hidden_page_comes_back_without_delay_or_a_burst_of_old_sounds():
    game = Game()
    game.run(30)
    for _ in range(600):
        game.mixer.play(game.click)
        engine = game.mixer.play(constant(), loop=True)
        game.mixer.step()
        engine.stop(fade=0.1)
    game.run(60, speed=0)
    assert game.run(20) == []
    assert (game.mixer.stats.corrections, game.mixer.stats.skipped_sounds) == (1, 600)
    assert game.delay() <= game.bound
    assert game.mixer.stats.late_commands == 0


def test_a_voice_that_a_hidden_page_held_back_goes_on_and_can_be_stopped():
    game = Game()
    voice = game.mixer.play(constant())
    game.run(10)
    game.run(600, speed=0)
    assert not voice.active and len(game.run(5)) > 3 * STEP
    voice.stop()
    game.run(10)
    assert game.run(1) == []


@pytest.mark.parametrize("speed", [0.999, 1.001])
def test_an_hour_of_drift(speed):
    game = Game(rate=8000, block=256, latency=512, steps_per_second=20)
    delays = []
    while game.played < 3600 * 8000:
        game.run(500, speed)
        delays.append(game.delay())
    assert 0 < min(delays) <= max(delays) <= game.bound
    assert 3.6 * 8000 / game.bound < game.mixer.stats.corrections < 40


def test_for_sink_covers_the_latency_and_is_live():
    for sink in (ThreadSink(44_100, 1), PumpSink()):
        mixer = Mixer.for_sink(sink, max_voices=4)
        assert mixer.live and mixer.format == sink.format
        assert mixer.delay_frames == sink.latency_frames + sink.format.sample_rate // 30
        with pytest.raises(ValueError, match="must cover the sink's latency"):
            Mixer.for_sink(sink, delay_frames=sink.latency_frames - 1)


def test_offline_output_is_never_corrected():
    with OfflineSink(steps_per_second=50) as sink:
        mixer = Mixer.for_sink(sink)
        sink.start(mixer.render)
        for _ in range(200):
            mixer.step()
        mixer.play(Sound(noise(960, 2), RATE))
        for _ in range(201):
            sink.pump()
    assert np.array_equal(sink.samples, np.pad(noise(960, 2), ((200 * 960, 0), (0, 0))))
    assert (mixer.stats.late_commands, mixer.stats.corrections) == (0, 0)
