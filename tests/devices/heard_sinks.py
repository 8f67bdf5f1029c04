"""Sinks that differ only in what reaches the device."""

import os
import signal
from pathlib import Path

import numpy as np
import psutil
import sounddevice

from reference_sink import AudioFormat
from tests.devices.first_sinks import First


class Heard(First):
    latency_frames = 8192
    dtype = "float32"

    def __init__(self):
        self.calls = 0
        self.block = np.zeros((512, self.format.channels), np.float32)
        self.stream = sounddevice.OutputStream(
            self.format.sample_rate, 512, None, self.format.channels, self.dtype, 0.1, callback=self.callback
        )

    def callback(self, out, *_):
        self.calls += 1
        self.render(self.block)
        self.deliver(out)

    def deliver(self, out):
        out[:] = self.block

    def play(self):
        self.stream.start()

    def close(self):
        self.stream.stop()
        self.stream.close()


class Mono16Bit(Heard):
    format = AudioFormat(44_100, 1)
    dtype = "int16"

    def deliver(self, out):
        out[:] = self.block * 32_767


class Drops(Heard):
    def deliver(self, out):
        if self.calls % 5 == 0:
            self.render(self.block)
        out[:] = self.block


class MutesEachBlocksEnd(Heard):
    def deliver(self, out):
        out[:500], out[500:] = self.block[:500], 0


class Silent(Heard):
    def deliver(self, out):
        out[:] = 0


class StopsTheRecorder(Heard):
    def play(self):
        for child in psutil.Process().children():
            if child.name() == "parec":
                child.kill()
        super().play()


class Interrupted(Heard):
    """Notes the processes of its device, and then sends a signal to pytest or to its own process."""

    def __init__(self, notes, name, own):
        super().__init__()
        self.notes, self.signal, self.own = Path(notes), signal.Signals[name], own

    def play(self):
        super().play()
        children = psutil.Process().children()
        if len(children) == 3:  # the daemon, its pacemaker and its recorder
            self.notes.write_text(" ".join(str(child.pid) for child in children))
            os.kill(os.getpid() if self.own else os.getppid(), self.signal)
