import array
import ctypes
import os
import threading

import numpy as np

from reference_sink import AudioFormat
from tests.gallery import fails, passes
from tests.gallery.parts import Pumped, Threaded


@fails("interface")
class Float64(Threaded):
    def one_block(self):
        self.render(self.wide)  # at fault
        self.submit()

    wide = np.zeros((256, 2))


@fails("interface")
class Strided(Pumped):
    def new_block(self):
        return np.zeros((256, 4), np.float32)[:, ::2]


@fails("interface")
class ReadOnly(Pumped):
    def new_block(self):
        return bytes(2048)


@fails("interface")
class PartialFrameAfterALateBlock(Threaded):
    def new_block(self):
        return memoryview(bytearray(2048))

    def one_block(self):
        self.render(self.block)
        if self.was_late():
            self.render(self.block[:-4])  # at fault
        self.submit()


@fails("interface")
class NoPump:
    format, schedule, latency_frames = Threaded.format, Threaded.schedule, 1024

    def start(self, render):
        pass

    def dispose(self):
        pass


@fails("interface")
class LatencyGrowsForOnePump(Pumped):
    def fill(self):
        self.latency_frames = 2304 + 256 * self.was_late()
        super().fill()


@fails("interface")
class FormatSettledInStart(Threaded):
    def begin(self):
        self.format = AudioFormat(44_100, 2)  # at fault
        super().begin()


@fails("interface")
class DisposeNeedsStart(Threaded):
    def dispose(self):
        self.stopped = True
        self.threads[0].join()  # at fault


@fails("interface")
class SecondStartSwapsTheMixer(Pumped):
    def start(self, render):
        self.render = render


@fails("interface")
class Segfault(Threaded):
    def one_block(self):
        super().one_block()
        if self.blocks == 30:
            ctypes.string_at(0)  # at fault


@fails("interface")
class ThreadDies(Threaded):
    def one_block(self):
        super().one_block()
        self.load = 1 / (40 - self.blocks)  # at fault


@fails("interface", hangs=True)
class StartNeverReturns(Threaded):
    def begin(self):
        threading.Event().wait()  # at fault


@passes
class VaryingBuffers(Pumped):
    """Every kind of buffer in turn, in six channels, with sizes from none upwards."""

    format = AudioFormat(44_100, 6)
    sizes = (0, 1, 441, 17, 256)
    latency_frames = 2048 + 441

    def new_block(self):
        size = 441 * 6
        kinds = (array.array("f", bytes(4 * size)), bytearray(4 * size), (ctypes.c_float * size)())
        return [memoryview(each).cast("B") for each in kinds]

    def fill(self):
        missing = self.target - self.queued()
        while missing > 0:
            frames = self.sizes[self.blocks % 5]
            self.render(self.block[self.blocks % 3][: frames * 24])
            self.submit(frames)
            missing -= frames


@passes
class Talkative(Threaded):
    """What it prints, outside rendering, must not reach the runner's channel."""

    def begin(self):
        print('["Done", {}]\x00\x1b[31m')
        os.write(1, b"\xff\xfe\n")
        super().begin()
