import array
import asyncio
import collections
import csv
import ctypes
import functools
import logging
import os
import queue
import socket
import sys
import tempfile
import time

import numpy as np

from reference_sink import AudioFormat
from tests.gallery import fails, passes
from tests.gallery.parts import Clocked, NativeThread, Paged, Pumped, Threaded, churn


@fails("3")
class FreshBuffer(Threaded):
    def one_block(self):
        self.render(np.zeros((256, 2), np.float32))  # at fault
        self.submit()


@fails("3")
class FreshTinyBuffer(Pumped):
    format = AudioFormat(8000, 1)
    block_frames, target, latency_frames = 32, 320, 352

    def one_block(self):
        self.render(memoryview(bytearray(128)))  # at fault
        self.submit()


@fails("3")
class FreshCtypesBufferOnADriversThread(Threaded):
    block_frames = 64

    def begin(self):
        self.threads.append(NativeThread(self.loop))

    def one_block(self):
        self.render((ctypes.c_float * 128)())  # at fault
        self.submit()


@fails("3")
class TemporaryBesideANoisyNeighbour(Threaded):
    def begin(self):
        self.spawn(churn, self)
        super().begin()

    def one_block(self):
        super().one_block()
        self.peak = float((self.block * 0.5).max())  # at fault


@fails("3")
class ListComprehension(Pumped):
    def new_block(self):
        return array.array("f", bytes(2048))

    def one_block(self):
        super().one_block()
        self.loud = any([sample > 1 for sample in self.block])  # noqa: C419  # at fault


@fails("3")
class AllocatesOnce(Threaded):
    def one_block(self):
        super().one_block()
        if self.blocks == 300:
            self.table = bytearray(1500)  # at fault


@fails("3")
class GrowsItsBufferAfterALateBlock(Threaded):
    def __init__(self):
        super().__init__()
        self.scratch = bytearray(4096)

    def submit(self):
        if self.was_late():
            self.scratch.extend(b"more")  # at fault
        super().submit()


@fails("3")
class KeepsEveryTimestamp(Threaded):
    def __init__(self):
        super().__init__()
        self.times = collections.deque()

    def one_block(self):
        super().one_block()
        self.times.append(time.monotonic() + 1)  # at fault


@fails("3")
class AllocatesInPumpWithoutRendering(Pumped):
    def pump(self):
        self.status = "-" * (2000 + self.blocks % 2)  # at fault
        super().pump()


@fails("3")
class LooksForAMuteFile(Threaded):
    def one_block(self):
        self.muted = os.path.exists("mute")  # at fault
        super().one_block()


@fails("3")
class PrintsAfterALateBlock(Threaded):
    def submit(self):
        if self.was_late():
            print("underrun")  # at fault
        super().submit()


@fails("3")
class LogsOnce(Pumped):
    def one_block(self):
        super().one_block()
        if self.blocks == 200:
            logging.getLogger(__name__).warning("still playing")  # at fault


class WithAFile(Threaded):
    def begin(self):
        self.file = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.rows = csv.writer(self.file)
        super().begin()


@fails("3")
class WritesToAnOpenDescriptor(WithAFile):
    def one_block(self):
        super().one_block()
        os.write(self.file.fileno(), b".")  # at fault


@fails("3")
class WritesFromNativeCode(WithAFile):
    def one_block(self):
        super().one_block()
        self.rows.writerow((1,))  # at fault


@fails("3")
class ReloadsAStreamNowAndThen(Threaded):
    def one_block(self):
        super().one_block()
        if self.blocks % 187 == 0:
            os.close(os.open(__file__, os.O_RDONLY))  # at fault


@passes
class NoisyNeighbours(WithAFile):
    def begin(self):
        super().begin()
        self.spawn(churn, self)
        self.spawn(self.keep_a_diary)

    def keep_a_diary(self):
        self.diary = []
        while not self.stopped:
            self.diary.append(os.stat(__file__))
            print("still here", file=self.file, flush=True)
            time.sleep(0.001)


@passes
class AllocatesInTheWarmUp(Threaded):
    def one_block(self):
        if self.blocks == 10:
            self.block, self.size = self.new_block(), os.stat(__file__).st_size
        super().one_block()


@passes
class SmallTemporariesAndABoundedHistory(Threaded):
    def __init__(self):
        super().__init__()
        self.history = collections.deque(maxlen=200)
        self.ring = np.zeros((64, 256, 2), np.float32)

    def one_block(self):
        self.render(self.ring[self.blocks % 64])
        self.history.append(f"block {self.blocks}")
        self.header = bytearray(700)
        self.submit()


@passes
class WritesToASocketAndADeviceNode(Threaded):
    def begin(self):
        self.ours, self.theirs = socket.socketpair()
        self.node = open(os.devnull, "wb", buffering=0)  # noqa: SIM115
        self.spawn(self.drain)
        super().begin()

    def drain(self):
        with self.theirs:
            while self.theirs.recv(65_536):
                pass

    def loop(self):
        with self.ours, self.node:
            super().loop()

    def submit(self):
        self.ours.sendall(self.block)
        self.node.write(self.block)
        super().submit()


@passes
class BuffersMadeByAnotherThread(Threaded):
    def begin(self):
        self.fresh = queue.SimpleQueue()
        self.spawn(self.supply)
        super().begin()

    def supply(self):
        while not self.stopped:
            while self.fresh.qsize() < 8:
                self.fresh.put(self.new_block())
            time.sleep(0.005)
        self.fresh.put(self.block)

    def one_block(self):
        self.render(self.fresh.get())
        self.submit()


@passes
class OnAsyncio(Threaded):
    format = AudioFormat(96_000, 2)
    block_frames, target, latency_frames = 1024, 2048, 3072

    def loop(self):
        asyncio.run(self.play())

    async def play(self):
        while not self.stopped:
            self.one_block()
            await asyncio.sleep(self.until_room())


@passes
class OfflineToAFile(Pumped):
    offline = True
    latency_frames = 0

    def begin(self):
        self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def fill(self):
        for _ in range(4):
            self.block = Clocked.new_block(self)
            self.one_block()
            self.file.write(self.block.tobytes())


@fails("3")
class NewBufferWhenShown(Paged):
    was_hidden = False

    def fill(self):
        if self.was_hidden and not self.page.hidden:
            self.block = np.empty_like(self.block)  # at fault
        self.was_hidden = self.page.hidden
        super().fill()


@passes
class TinyBlocksUntilTheQueueIsFull(Pumped):
    """Watching a block this small takes longer than playing it."""

    block_frames = 32

    def fill(self):
        while self.queued() < self.target:
            self.one_block()


@fails("3")
class LooksForAFileAfterAStall(Pumped):
    def fill(self):
        if self.was_late():
            os.access("tuning", os.R_OK)  # at fault
        super().fill()


@passes
class CopiesJustUnderTheLimit(Threaded):
    def one_block(self):
        super().one_block()
        self.last = self.head.tobytes()

    head = memoryview(bytes(1024 - sys.getsizeof(b"")))


@fails("3")
class CopiesJustOverTheLimit(CopiesJustUnderTheLimit):
    head = memoryview(bytes(1025))


@fails("3")
class StatsThroughNativeCode(Threaded):
    size = functools.partial(os.stat, __file__)

    def one_block(self):
        super().one_block()
        if self.blocks == 100:
            type(self).size()  # at fault


@fails("3")
class ImportsAfterALateBlock(Threaded):
    def submit(self):
        if self.was_late():
            import colorsys  # noqa: F401  # at fault
        super().submit()


@fails("3")
class LogsToNowhere(Threaded):
    log = logging.Logger("sink")
    log.addHandler(logging.NullHandler())

    def one_block(self):
        super().one_block()
        self.log.debug("a block")  # at fault


@fails("3")
class KeepsOneWordForEachLongBlock(Threaded):
    block_frames, target, latency_frames = 1024, 2048, 3072

    def begin(self):
        self.sizes = collections.deque()
        super().begin()

    def one_block(self):
        super().one_block()
        self.sizes.append(self.block_frames)  # at fault


@passes
class KeepsTheLatestLongBlocksTimes(KeepsOneWordForEachLongBlock):
    def begin(self):
        self.sizes = collections.deque(maxlen=64)
        Threaded.begin(self)

    def one_block(self):
        Threaded.one_block(self)
        self.sizes.append(time.monotonic())
