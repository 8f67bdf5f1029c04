"""Plays the mixer through PortAudioSink, on the loopback device, through holds of the GIL."""

import ctypes
import tempfile
from contextlib import closing

from conformance.hosts.loopback import Loopback
from conformance.instruments import listening
from conformance.instruments.noise import noise
from reference_mixer import Mixer, Sound

HOLDS, HOLD_MS, LATENCY = 5, 200, 0.035


def play(device: Loopback, native: bool) -> str:
    from reference_sink import PortAudioSink  # only now, since PortAudio lists its devices as it loads

    sound = noise(10 * 48_000, 2)
    with device.recording(48_000, 2) as recording, PortAudioSink(latency=LATENCY, native=native) as sink:
        mixer = Mixer(sink.format, delay_frames=0)
        mixer.play(Sound(sound, 48_000))
        mixer.step()
        sink.start(mixer.render)
        for _ in range(HOLDS):
            recording.wait(4800)
            ctypes.PyDLL(None).usleep(1000 * HOLD_MS)
        recording.wait(9600)
        played = recording.played()
    heard = listening.compare(sound, played, real_device=True, queue_frames=sink.latency_frames)
    exact = all(
        (played[run.played_at :][: run.frames] == sound[run.rendered_at :][: run.frames]).all()
        for run in heard.runs
    )
    return f"{heard.frames:,} frames, {heard.silences} gaps, {heard.lost} lost, exact to the bit: {exact}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Loopback(folder)) as loopback:
        print("native:", play(loopback, native=True))
        print("Python:", play(loopback, native=False))
