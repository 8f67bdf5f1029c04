import os
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile

from reference_mixer import Sound, Stream
from reference_mixer.stream import Feed
from tests.mixer.support import RATE, STEP, new_mixer, noise, render, run

TONE = 0.5 * np.sin(np.arange(100_000)[:, None] * [0.03, 0.05]) + noise(100_000, 2) / 50
ID3V1 = b"TAG" + bytes(125)
ID3V2 = b"ID3\x03\x00\x00\x00\x00\x02\x01" + bytes(257)


def save(path, samples=TONE, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def stream_all(path):
    mixer = new_mixer()
    voice = mixer.play(Stream(path, buffer_seconds=0.1))
    while voice.active:
        run(mixer, 1)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "tolerance"),
    [
        ("a.wav", "PCM_16", 44_100, 2**-15),
        ("LOUD.WAV", "PCM_24", 96_000, 2**-23),
        ("old.wav", "PCM_U8", 11_025, 2**-7),
        ("é 音.wav", "DOUBLE", 37_801, 2**-24),
        ("a.flac", "PCM_24", 48_000, 2**-23),
        ("a.ogg", "VORBIS", 44_100, 0.1),
        ("a.mp3", "MPEG_LAYER_III", 44_100, 0.1),
    ],
)
def test_a_file_loads_and_its_stream_loops_to_the_same_bits(tmp_path, name, subtype, rate, tolerance):
    path = save(tmp_path / name, rate=rate, subtype=subtype)
    sound = Sound.load(path)
    assert (sound.sample_rate, sound.frames, sound.channels) == (rate, *TONE.shape)
    np.testing.assert_allclose(sound.samples[2000:-2000], TONE[2000:-2000], rtol=0, atol=tolerance)
    outputs = []
    for source in (sound, Stream(str(path), buffer_seconds=0.4)):
        mixer = new_mixer()
        mixer.play(source, pitch=4.3 * RATE / rate, loop=True)
        outputs.append(run(mixer, 70).tobytes())
        assert mixer.stats.starved_frames == 0
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("frames", [1, 9599, 9600, 9601, 20_000])
@pytest.mark.parametrize(("pitch", "loop"), [(1, False), (0.77, False), (5.1, False), (1, True)])
def test_a_stream_obeys_its_handle_and_ends_as_a_sound_does(tmp_path, frames, pitch, loop):
    path, results = save(tmp_path / "a.wav", noise(frames)), []
    for source in (Sound.load(path), Stream(path, buffer_seconds=0.1)):
        mixer = new_mixer()
        voice, parts = mixer.play(source, pitch=pitch, loop=loop), []
        for command, steps in ((voice.resume, 1), (voice.pause, 2), (voice.resume, 40)):
            command()
            parts.append(run(mixer, steps))
        results.append((np.concatenate(parts).tobytes(), voice.active, mixer.stats))
    assert results[0] == results[1]


def without_mp3_length(data):
    return data.replace(b"Xing", bytes(4))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, lambda data: data + ID3V1) for name in ("a.wav", "a.flac", "a.ogg", "a.mp3")),
        ("a.mp3", lambda data: ID3V2 + data),
        ("a.wav", lambda data: data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:]),
        ("a.flac", lambda data: data[:22] + bytes(4) + data[26:]),
    ],
    ids=["wav-tag", "flac-tag", "ogg-tag", "mp3-tag", "mp3-front-tag", "wav-from-a-pipe", "flac-from-a-pipe"],
)
def test_tags_and_unstated_lengths_change_nothing(tmp_path, name, change):
    path = save(tmp_path / name)
    clean = Sound.load(path).samples
    path = rewrite(path, change).rename(tmp_path / "misnamed.raw")
    assert np.array_equal(Sound.load(path).samples, clean)
    assert Stream(path).frames == len(clean)


def test_an_mp3_that_does_not_state_its_length_is_whole_or_refused(tmp_path):
    path = rewrite(save(tmp_path / "a.mp3"), without_mp3_length)
    assert len(TONE) <= Sound.load(path).frames == Stream(path).frames < len(TONE) + 4000
    # A dense first frame makes libsndfile guess too short a length.
    fading = np.concatenate([noise(3000, 2), np.zeros((200_000, 2))])
    path = rewrite(save(tmp_path / "b.mp3", fading), lambda data: data[384:])
    with pytest.raises(ValueError, match="does not state its length"):
        Sound.load(path)


@pytest.mark.parametrize("load", [Sound.load, stream_all])
@pytest.mark.parametrize("suffix", ["wav", "aiff", "rf64", "flac", "ogg", "mp3"])
def test_a_truncated_file_is_an_error(tmp_path, load, suffix):
    path = rewrite(save(tmp_path / f"a.{suffix}"), lambda data: data[: len(data) * 3 // 4])
    with pytest.raises(ValueError, match=rf"a\.{suffix}: the file is (truncated|corrupt)"):
        load(path)


@pytest.mark.parametrize("load", [Sound.load, stream_all])
def test_other_bad_files(tmp_path, load):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "page.wav").write_text("<html>Not found</html>")
    save(tmp_path / "header.wav", np.zeros((0, 2)))
    save(tmp_path / "surround.wav", np.zeros((100, 6)))
    save(tmp_path / "nan.wav", np.append(np.zeros(70_000), np.nan), subtype="FLOAT")
    rewrite(save(tmp_path / "hole.ogg"), lambda data: data[:9000] + bytes(500) + data[9500:])
    for name, words in {
        "empty.wav": "the file is empty",
        "page.wav": "the file is corrupt, or not in a known format",
        "header.wav": "the sound is empty",
        "surround.wav": ".* has 6 channels",
        "nan.wav": "frame 70,000 holds nan",
        "hole.ogg": "the file is truncated or corrupt",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: {words}"):
            load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing.wav")


def test_a_damaged_stream_ends_and_raises_once_after_the_step(tmp_path):
    path = save(tmp_path / "a.wav", np.append(np.full(20_000, 0.5), np.nan), subtype="FLOAT")
    mixer = new_mixer()
    mixer.play(Stream(path), loop=True)
    with pytest.raises(ValueError, match="holds nan"):
        mixer.step()
    mixer.play(Sound([0.25], RATE))
    assert run(mixer, 30)[STEP, 0] == 0.75
    assert (mixer.stats.voices, mixer.stats.starved_frames) == (0, 0)


def test_a_starved_stream_is_silent_counted_and_goes_on_where_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(Feed, "start_thread", lambda feed: None)
    samples, mixer = noise(20_000), new_mixer(1)
    mixer.play(Stream(save(tmp_path / "a.wav", samples, subtype="FLOAT"), buffer_seconds=0.1))
    assert np.array_equal(render(mixer, 6000), np.pad(samples[:4799], ((0, 1201), (0, 0))))
    assert mixer.stats.starved_frames == 1201
    assert np.array_equal(run(mixer, 1), samples[4799:][:STEP])


def test_a_stream_plays_in_constant_memory(tmp_path):
    stream, mixer = Stream(save(tmp_path / "a.wav", noise(60 * RATE))), new_mixer(steps_per_second=2)
    block = np.empty((RATE // 2, 2), np.float32)
    tracemalloc.start()
    mixer.play(stream, loop=True)
    for _ in range(240):
        mixer.step()
        mixer.render(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert block.any() and mixer.stats.starved_frames == 0
    assert peak < 60 * RATE * 4 / 10


@pytest.mark.parametrize("ending", ["stop", "drop the mixer"])
def test_a_stream_leaves_no_thread_and_no_open_file(tmp_path, ending):
    import psutil

    path, before = save(tmp_path / "a.wav"), set(threading.enumerate())
    mixer = new_mixer(live=True)
    voice = mixer.play(Stream(path, buffer_seconds=0.1), loop=True)
    (thread,) = set(threading.enumerate()) - before
    if ending == "stop":
        voice.stop()
        run(mixer, 2)
    else:
        del mixer, voice
    thread.join(60)
    assert not thread.is_alive()
    assert os.fspath(path) not in [file.path for file in psutil.Process().open_files()]
