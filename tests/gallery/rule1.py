import concurrent.futures
import signal
import threading
import time

from reference_sink import AudioFormat
from tests.gallery import fails, passes
from tests.gallery.parts import PagedOnAThread, Pumped, Threaded


@fails("1")
class TwoThreads(Threaded):
    def begin(self):
        self.spawn(self.loop)
        self.spawn(self.loop)


@fails("1")
class PrefillAfterTheThreadStarts(Threaded):
    def begin(self):
        spare = self.new_block()
        self.spawn(self.loop)
        self.render(spare)  # at fault
        self.submit()


@fails("1")
class SecondStartAddsAThread(Threaded):
    def start(self, render):
        if not self.stopped:
            self.render = render
            self.begin()


@fails("1")
class WatchdogRendersALateBlock(Threaded):
    patience = 0.2

    def begin(self):
        self.spare, self.wake = self.new_block(), threading.Event()
        self.spawn(self.loop)
        self.spawn(self.watch)

    def watch(self):
        seen = -1
        while not self.wake.wait(self.patience):
            if seen == self.blocks:
                self.render(self.spare)  # at fault
            seen = self.blocks

    def dispose(self):
        if self.render:
            self.wake.set()
        super().dispose()


@fails("1")
class PatientWatchdog(WatchdogRendersALateBlock):
    patience = 5.0


@fails("1")
class CatchesUpInParallel(Threaded):
    def one_block(self):
        self.render(self.block)
        if self.was_late():
            self.spawn(self.render, self.block)
        self.submit()


@fails("1")
class FadesOutInDispose(Threaded):
    def dispose(self):
        if self.render and not self.stopped:
            self.stopped = True
            self.render(self.block)  # at fault
        super().dispose()


@fails("1")
class TestsThenSetsABusyFlag(Threaded):
    busy = False

    def begin(self):
        self.spawn(self.loop)
        self.spawn(self.loop)

    def loop(self):
        while not self.stopped:
            if not self.busy and not self.until_room():
                self.busy = True
                self.one_block()
                self.busy = False
            time.sleep(0.002)


@fails("1", also=["4"])
class ReentersFromASignal(Pumped):
    def one_block(self):
        signal.signal(signal.SIGALRM, lambda *_: self.render(self.block))  # at fault
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            super().one_block()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


@passes
class PrefillThenThread(Threaded):
    format = AudioFormat(22_050, 1)

    def begin(self):
        for _ in range(3):
            self.one_block()
        super().begin()


@passes
class TwoWorkersTakeTurns(Threaded):
    def begin(self):
        self.turns = threading.Semaphore(1), threading.Semaphore(0)
        self.spawn(self.work, 0)
        self.spawn(self.work, 1)

    def work(self, me):
        try:
            while self.turns[me].acquire() and not self.stopped:
                self.one_block()
                time.sleep(self.until_room())
                self.turns[1 - me].release()
        finally:
            self.stopped = True
            self.turns[1 - me].release()


@fails("1")
class HandsOverBeforeItsLastBlock(Threaded):
    def loop(self):
        for _ in range(149):
            if self.stopped:
                return
            self.one_block()
            time.sleep(self.until_room())
        self.spawn(self.loop)
        self.one_block()


@fails("1")
class PoolCallsRenderItself(Threaded):
    def begin(self):
        self.pool = concurrent.futures.ThreadPoolExecutor(2)
        super().begin()

    def loop(self):
        with self.pool:
            while not self.stopped:
                self.pool.submit(self.render, self.block)
                self.submit()
                time.sleep(self.until_room())


@fails("1")
class ListenerRendersBesideTheThread(PagedOnAThread):
    def follow(self):
        super().follow()
        if self.threads and not self.page.hidden:
            self.one_block()


@fails("1")
class ReplacesItsThreadAfterAStall(Threaded):
    pumped_at, generation, restart = None, 0, False

    def begin(self):
        self.spawn(self.supervise)

    def supervise(self):
        self.spawn(self.loop, 0)
        while not self.stopped:
            if self.restart:
                self.restart, self.generation = False, self.generation + 1
                self.spawn(self.loop, self.generation)
            time.sleep(0.005)

    def loop(self, generation):
        while not self.stopped and generation == self.generation:
            self.one_block()
            time.sleep(self.until_room())

    def pump(self):
        before, self.pumped_at = self.pumped_at, time.monotonic()
        if before and 0.2 < self.pumped_at - before < 5:
            self.restart = True


@fails("1")
class GivesUpWaitingForThePrefill(Threaded):
    def begin(self):
        self.primed = threading.Event()
        self.spawn(self.loop)
        for _ in range(3):
            self.one_block()
        self.primed.set()

    def loop(self):
        self.primed.wait(1.0)
        super().loop()


@fails("1")
class ItsThreadSetsTheGuardAgainstASecondStart(Threaded):
    running = False

    def start(self, render):
        if not self.running and not self.stopped:
            self.render = render
            self.begin()

    def loop(self):
        self.running = True
        super().loop()
