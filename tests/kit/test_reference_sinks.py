import array
import ctypes

import numpy as np
import pytest
import soundfile

from conformance import scenes
from conformance.hosts.simulated_page import SimulatedPage
from conformance.instruments.noise import noise
from reference_mixer import Mixer, Sound
from reference_sink import AudioFormat, IAudioSink, OfflineSink, ThreadSink
from reference_sink.buffers import as_samples

STEREO = AudioFormat(48_000, 2)


@pytest.mark.parametrize(
    "buffer",
    [
        np.zeros((3, 2), np.float32),
        np.zeros(6, np.float32),
        array.array("f", [0] * 6),
        bytearray(24),
        memoryview(bytearray(24)).cast("f"),
        (ctypes.c_float * 6)(),
        (ctypes.c_float * 2 * 3)(),
        ctypes.create_string_buffer(24),
    ],
    ids=lambda buffer: type(buffer).__name__,
)
def test_a_buffer_is_written_in_place(buffer):
    as_samples(buffer, 2)[:] = range(6)
    assert np.frombuffer(bytes(buffer), np.float32).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("buffer", "said"),
    [
        (np.zeros(6), "float64"),
        (np.zeros(6, ">f4"), ">f4"),
        (array.array("h", [0] * 4), "int16"),
        (bytes(8), "read-only"),
        (np.zeros(12, np.float32)[::2], "strided"),
        (bytearray(12), "partial frame"),
        (np.zeros((2, 4), np.float32), "shape"),
        ([0.0, 0.0], "not list"),
    ],
)
def test_a_bad_buffer_is_told_why(buffer, said):
    with pytest.raises((TypeError, ValueError), match=said):
        as_samples(buffer, 2)


@pytest.mark.parametrize("values", [(0, 2), (44_100.5, 2), ("48000", 2), (48_000, 0), (float("nan"), 1)])
def test_a_bad_format_is_refused(values):
    with pytest.raises(ValueError, match="whole number"):
        AudioFormat(*values)


def test_a_sink_may_inherit_from_the_protocol_and_assign_its_members():
    class Mine(IAudioSink):
        def __init__(self):
            self.format = AudioFormat(48_000.0, 2)

    assert Mine().format == STEREO


def test_the_offline_sink_renders_a_step_a_pump_and_saves_it(tmp_path):
    with OfflineSink(sample_rate=1000, channels=1) as sink:
        mixer = Mixer.for_sink(sink)
        sink.start(mixer.render)
        for step in range(3):
            if step == 2:
                mixer.play(Sound(np.array([0.5]), 1000))
            mixer.step()
            sink.pump()
    sink.save(tmp_path / "out.wav")
    samples, rate = soundfile.read(tmp_path / "out.wav")
    assert (rate, len(samples), np.flatnonzero(samples).tolist(), samples[33]) == (1000, 50, [33], 0.5)


def test_leaving_a_with_block_disposes():
    with ThreadSink() as sink:
        pass
    with pytest.raises(RuntimeError, match="not after dispose"):
        sink.start(print)


def test_the_simulated_page_has_the_strict_autoplay_policy():
    page = SimulatedPage(recording=False)
    early = page.create_audio_context(STEREO)
    early.resume()
    assert early.state == "suspended"
    with page.gesture():
        inside = page.create_audio_context(STEREO)
    page.set_hidden(True)
    assert (early.state, inside.state) == ("suspended", "running")
    inside.suspend()
    inside.post(bytes(800))
    assert inside.queued_frames == 100
    inside.resume()
    assert inside.state == "running"


@pytest.mark.parametrize("seed", range(3))
def test_all_that_the_kit_plays_is_below_minus_50_dbfs(seed):
    for played in (noise(200_000, 2), scenes.rendered(scenes.reference(seed), STEREO, 0, [48_000])):
        assert 0 < np.abs(played).max() < 10 ** (-50 / 20)
