"""Holds the GIL for longer and longer while a sink plays on the loopback device, and listens for a gap.

python -m benchmarks.gil_hold reference_sink:PortAudioSink examples/sdl_sink.py:SdlSink
"""

import ctypes
import random
import sys
import tempfile
from contextlib import closing

from conformance.hosts.loopback import Loopback, Recording
from conformance.instruments.noise import Noise
from conformance.runner.target import load
from conformance.settings import Settings
from reference_sink.buffers import as_samples
from tests.kit.running import certify

STEP_MS, TRIES = 2, 8


def gaps(recording: Recording, hold_ms: int, latency_frames: int) -> int:
    count = 0
    for _ in range(TRIES):
        first = recording.frames
        ctypes.PyDLL(None).usleep(1000 * hold_ms)
        recording.wait(latency_frames + random.randrange(latency_frames))  # to meet every phase of the queue
        count += not recording.played()[first:].any(axis=1).all()
    return count


def longest_hold(target: str, device: Loopback) -> int:
    """The last hold before the first that causes a gap in a quarter of the tries."""
    sink, fill = load(Settings(target)).factory()(), Noise()
    with device.recording(sink.format.sample_rate, sink.format.channels) as recording:
        sink.start(lambda buffer: fill(as_samples(buffer, sink.format.channels)))
        try:
            recording.wait(4 * sink.latency_frames)
            holds = range(STEP_MS, 1000, STEP_MS)
            return next(ms for ms in holds if 4 * gaps(recording, ms, sink.latency_frames) >= TRIES) - STEP_MS
        finally:
            sink.dispose()


def main() -> None:
    for target in sys.argv[1:]:
        run = certify(target, "--sink-loopback", "-k", "starts-within or plays-what")
        for check in run.sink["checks"]:
            print(target, check["id"], check["measurements"])
    with tempfile.TemporaryDirectory() as folder, closing(Loopback(folder)) as device:
        for target in sys.argv[1:]:
            print(target, "really survives", longest_hold(target, device), "ms")


if __name__ == "__main__":
    main()
