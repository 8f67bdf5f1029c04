import os
import random
import socket
import time

import numpy as np

from reference_sink import AudioFormat
from tests.gallery import fails, passes
from tests.gallery.parts import Paged, PagedOnAThread, Pumped, Threaded


@fails("determinism")
class LeavesOutTheDevicesRing(Threaded):
    target = 2048
    latency_frames = 512  # at fault


@fails("determinism")
class PumpUnderReports(Pumped):
    target = 4096
    latency_frames = 1024  # at fault


@fails("determinism")
class OneHugePrefill(Threaded):
    def begin(self):
        self.render(np.zeros((8192, 2), np.float32))
        super().begin()


@fails("determinism")
class RunsAtTheWrongRate(Threaded):
    format = AudioFormat(44_100, 2)
    latency_frames = 11_025  # which hides it for the first three seconds

    def submit(self):
        super().submit(256 * 44_100 / 48_000)


@fails("determinism")
class NotPacedAtAll(Threaded):
    def until_room(self):
        return 0.0005


@fails("determinism")
class RepeatsABlock(Paged):
    def one_block(self):
        if self.blocks % 50 != 49:
            self.render(self.block)
        self.submit()


@fails("determinism")
class ReplaysAfterAnUnderrun(Paged):
    def fill(self):
        if self.blocks and not self.queued():
            self.submit()
        super().fill()


@fails("determinism")
class LosesTheLastFrameNowAndThen(Paged):
    def submit(self):
        self.blocks += 1
        self.context.post(self.block[: -1 if self.blocks % 40 == 0 else None])


@fails("determinism")
class SwapsTwoBlocks(Paged):
    def __init__(self, page):
        super().__init__(page)
        self.other = self.new_block()

    def one_block(self):
        if self.blocks != 30:
            return super().one_block()
        self.render(self.other)
        super().one_block()
        self.context.post(self.other)


@fails("determinism")
class TurnsItDown(Paged):
    def submit(self):
        self.block *= 0.9
        super().submit()


@passes
class RoundsTo16Bits(Paged):
    def submit(self):
        self.block *= 32_767
        np.trunc(self.block, out=self.block)
        self.block /= 32_767
        super().submit()


@passes
class SleepsABlockAfterEachBlock(Threaded):
    latency_frames = 256

    def until_room(self):
        return 256 / 48_000


@passes
class JittersInLargeBlocks(Threaded):
    block_frames, target, latency_frames = 2048, 2048, 4096

    def until_room(self):
        return super().until_room() + random.random() * 0.02


@passes
class OpensItsDeviceOnlyOnce(Threaded):
    """As an exclusive device does, across processes. The runner's id keeps separate runs apart."""

    def __init__(self):
        super().__init__()
        self.device = socket.socket(socket.AF_UNIX)
        self.device.bind(f"\0audiosink-gallery-{os.getppid()}")

    def dispose(self):
        super().dispose()
        self.device.close()


@fails("determinism")
class LimitsLoudSamples(Paged):
    def submit(self):
        np.minimum(self.block, 0.5, out=self.block)
        super().submit()


@fails("determinism")
class RefillsAPageFromALowWaterMark(PagedOnAThread):
    def __init__(self, page):
        super().__init__(page)
        self.low_water, self.latency_frames = 4096, 1024  # at fault

    def loop(self):
        while not self.stopped:
            for _ in range(16 * (self.queued() < self.low_water)):
                self.one_block()
            time.sleep(0.005)


@passes
class ExportsThreeSeconds(Pumped):
    offline, latency_frames = True, 4096

    def begin(self):
        self.output, self.done = np.zeros((144_000, 2), np.float32), 0

    def fill(self):
        if self.done < len(self.output):
            self.render(self.output[self.done : self.done + 4096])
            self.done += 4096


@passes
class ExportsTenSecondsOnItsThread(Threaded):
    offline = True

    def loop(self):
        while not self.stopped and self.blocks < 1875:
            self.one_block()
