import io
import os
import threading

import numpy as np
import pytest
import soundfile

from reference_mixer import band_edges, spectrum
from reference_mixer.cli import display
from reference_mixer.cli.main import main
from reference_sink import OfflineSink, ThreadSink
from tests.mixer.support import RATE, noise, python

FIRST, SECOND = noise(10_000, 2, seed=1), noise(333, 1, seed=2)
SINKS = []


def offline_sink(**keywords):
    SINKS.append(OfflineSink(**keywords))
    return SINKS[-1]


class RecordingSink(ThreadSink):
    """After its first block it stalls for so many pumps."""

    def __init__(self, stall):
        super().__init__()
        self.stall, self.go_on = stall, threading.Event()

    def start(self, render):
        SINKS.append(blocks := [])

        def record(block):
            render(block)
            blocks.append(block.copy())
            self.go_on.wait(60)

        super().start(record)

    def pump(self):
        self.stall -= 1
        if self.stall < 0:
            self.go_on.set()
        super().pump()


def prompt_sink():
    return RecordingSink(stall=0)


def stalling_sink():
    return RecordingSink(stall=90)


class DeadSink(OfflineSink):
    def pump(self):
        pass


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("first.wav", FIRST, RATE, "FLOAT")
    soundfile.write("second.wav", SECOND, RATE, "FLOAT")


def test_files_are_rendered_one_after_another_to_the_bit():
    result = python("-m", "reference_mixer", "first.wav", "-o", "OUT.WAV", "second.wav")
    assert (result.returncode, result.stderr) == (0, "")
    assert np.array_equal(soundfile.read("OUT.WAV")[0], np.concatenate([FIRST, SECOND.repeat(2, axis=1)]))
    assert sorted(os.listdir()) == ["OUT.WAV", "first.wav", "second.wav"]


def test_files_are_mixed_scaled_and_resampled():
    assert (
        main(["first.wav", "second.wav", "--together", "--volume=0.5", "--rate=24000", "-o", "out.wav"]) == 0
    )
    samples, rate = soundfile.read("out.wav")
    assert rate == 24_000
    assert np.array_equal(samples, (FIRST + np.pad(SECOND, ((0, 10_000 - 333), (0, 0))))[::2] / 2)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("missing.wav -o out.wav", "No such file"),
        ("first.wav -o second.wav", "exists: add --force"),
        ("first.wav -o ./first.wav --force", "one of the files to read"),
        ("first.wav -o out.mp3", "must end in .wav"),
        ("first.wav -o nowhere/out.wav", "no folder"),
        ("first.wav -o out.wav --volume nan", "--volume must be"),
        ("first.wav -o out.wav --rate 0", "sample_rate must be"),
        ("first.wav bad.wav -o second.wav --force", "holds nan"),
        ("first.wav --sink reference_sink:Nothing", "cannot make the sink reference_sink:Nothing"),
        ("first.wav --sink builtins:dict", "not a sink"),
        (f"first.wav --sink {__name__}:DeadSink", "rendered nothing"),
    ],
)
def test_an_error_is_one_message_and_harms_no_file(args, words, capsys, tmp_path):
    soundfile.write("bad.wav", np.append(np.zeros(3 * RATE), np.nan), RATE, "FLOAT")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(args.split()) == 1
    assert words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_chosen_sink_gets_its_arguments(capsys):
    assert main(["second.wav", "--sink", f"{__name__}:offline_sink", "--sink-arg", "channels=1"]) == 0
    assert np.array_equal(SINKS.pop().samples[:333], SECOND)
    assert capsys.readouterr().out == "second.wav (0:00)\n"


@pytest.mark.parametrize("sink", ["prompt_sink", "stalling_sink"])
def test_a_live_sink_plays_a_file_to_its_end(sink):
    assert main(["first.wav", "--sink", f"{__name__}:{sink}"]) == 0
    assert FIRST.tobytes() in np.concatenate(SINKS.pop()).tobytes()


@pytest.mark.parametrize("hertz", [100, 1000, 15_000])
def test_a_sine_shows_in_its_band_at_its_level(hertz):
    sine = 0.1 * np.sin(2 * np.pi * hertz * np.arange(4800) / RATE)
    levels = spectrum(np.stack([sine, -sine], axis=1), RATE, 16)
    band = np.searchsorted(band_edges(RATE, 16), hertz) - 1
    assert levels.argmax() == band and levels[band] == pytest.approx(-20, abs=0.1)
    assert np.delete(levels, range(band - 1, min(band + 2, 16))).max() < -70


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_display_fits_the_terminal_and_keeps_a_title_as_text(encoding, monkeypatch):
    class Terminal(io.TextIOWrapper):
        isatty = fileno = lambda self: 1

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((41, 10)))
    out = Terminal(io.BytesIO(), encoding, newline="\n")
    with display.Display(out, RATE) as screen:
        screen.begin("é\x1b[2J.wav", 61)
        screen.draw(np.sin(np.arange(4800) * 2 * np.pi / 48)[:, None], 3)
    title, *bars, axis, clock = out.buffer.getvalue().decode(encoding).replace("\x1b[K", "").split("\n")
    assert title.endswith("?[2J.wav (1:01)") and axis.startswith("40 Hz") and clock.startswith("0:03 / 1:01")
    assert [len(line) for line in bars] == [40] * 6
    assert (
        bars[0].index("█" if encoding == "utf-8" else "#") == np.searchsorted(band_edges(RATE, 40), 1000) - 1
    )
    assert clock.endswith("\x1b[?25h")
