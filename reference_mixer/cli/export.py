"""Renders files to a WAV file, in constant memory."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from reference_mixer import Mixer, Stream
from reference_sink.contract import AudioFormat

_STEPS_PER_SECOND = 4
_WAV_SAMPLES = (1 << 30) - 1024  # beyond 4 GB a WAV file needs the RF64 header


def export(
    groups: list[list[Stream]], path: Path, volume: float, sample_rate: int | None, force: bool
) -> None:
    """Write each group's mix after the last, without gaps. The file appears only once it is complete."""
    streams = [stream for group in groups for stream in group]
    if path.suffix.lower() != ".wav":
        raise ValueError(f"{path}: the output is a WAV file, so its name must end in .wav")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}")
    if path.exists() and any(path.samefile(stream.path) for stream in streams):
        raise ValueError(f"{path} is one of the files to read: choose another output")
    if path.exists() and not force:
        raise ValueError(f"{path} exists: add --force to replace it")
    format = AudioFormat(
        max(stream.sample_rate for stream in streams) if sample_rate is None else sample_rate,
        max(stream.channels for stream in streams),
    )
    lengths = [max(-(-s.frames * format.sample_rate // s.sample_rate) for s in group) for group in groups]
    container = "WAV" if sum(lengths) * format.channels <= _WAV_SAMPLES else "RF64"
    clipped = 0
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft.wav")
        with soundfile.SoundFile(
            draft, "w", format.sample_rate, format.channels, "FLOAT", format=container
        ) as file:
            for group, frames in zip(groups, lengths, strict=True):
                for block in _blocks(group, format, volume, frames):
                    file.write(block)
                    clipped += int(np.count_nonzero(np.abs(block) == 1))
        os.replace(draft, path)
    print(f"{path}: {sum(lengths) / format.sample_rate:.2f} s at {format.sample_rate:,} Hz")
    if clipped:
        print(
            f"{clipped:,} samples are at full scale, and may have been clamped: a lower --volume avoids that"
        )


def _blocks(
    group: list[Stream], format: AudioFormat, volume: float, frames: int
) -> Iterator[NDArray[np.float32]]:
    mixer = Mixer(format, delay_frames=0, max_voices=len(group), steps_per_second=_STEPS_PER_SECOND)
    for stream in group:
        mixer.play(stream, volume)
    size = max(1, format.sample_rate // _STEPS_PER_SECOND)
    for start in range(0, frames, size):
        block = np.empty((min(size, frames - start), format.channels), np.float32)
        mixer.render(block)
        mixer.step()  # decodes ahead
        yield block
