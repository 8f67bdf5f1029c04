import select
import threading
import time

from tests.gallery import fails, passes
from tests.gallery.parts import Paged, Pumped, Threaded


@fails("4")
class PumpSleeps(Threaded):
    def pump(self):
        time.sleep(0.002)  # at fault


@fails("4")
class PumpWaitsNowAndThen(Threaded):
    pumps = 0

    def pump(self):
        self.pumps += 1
        if self.pumps % 60 == 0:
            threading.Event().wait(0.01)  # at fault


@fails("4")
class PumpWaitsInNativeCode(Threaded):
    def pump(self):
        select.select([], [], [], 0.003)  # at fault


@fails("4")
class PumpWorks(Threaded):
    def pump(self):  # at fault
        self.checksum = sum(range(150_000))


@fails("4")
class PumpRunsManyLines(Threaded):
    def pump(self):  # at fault
        self.checksum = 0
        for number in range(30_000):
            self.checksum += number


@fails("4")
class OnlyPumpRenders(Pumped):
    schedule = Threaded.schedule


@fails("4")
class StopsWithoutPumps(Threaded):
    pumped_at = 0.0

    def begin(self):
        self.pump()
        super().begin()

    def pump(self):
        self.pumped_at = time.monotonic()

    def one_block(self):
        if time.monotonic() - self.pumped_at < 5:
            self.render(self.block)
        self.submit()


@fails("4")
class RendersOnAThread(Threaded):
    schedule = Pumped.schedule


@fails("4")
class RendersInAProperty(Pumped):
    @property
    def latency_frames(self):
        self.pump()
        return 2304


@fails("4")
class WaitsForTheDevice(Pumped):
    def pump(self):
        if self.render and not self.stopped:
            time.sleep(self.until_room())  # at fault
            self.fill()


@fails("4")
class SpinsForTheDevice(Pumped):
    def pump(self):
        if self.render and not self.stopped:
            while self.queued() >= self.target:
                pass
            self.fill()


@fails("4")
class TwoBlocksAPump(Pumped):
    def fill(self):
        for _ in range(2):
            if self.queued() < self.target:
                self.one_block()


@fails("4")
class IgnoresTheQueue(Pumped):
    def fill(self):
        for _ in range(4):
            self.one_block()


@fails("4")
class MakesUpForLostTime(Pumped):
    def begin(self):
        self.began = time.monotonic()
        super().begin()

    def queued(self):
        return self.blocks * 256 - (time.monotonic() - self.began) * 48_000


@fails("4")
class NeverRecovers(Pumped):
    def fill(self):
        if not self.was_late():
            super().fill()


@fails("4")
class QueueNeverSeemsToDrain(Pumped):
    def queued(self):
        return self.blocks * 256


@passes
class PumpRaisesAStoredError(Threaded):
    error = None

    def loop(self):
        try:
            super().loop()
        except Exception as error:
            self.error = error

    def pump(self):
        if self.error:
            raise self.error


@passes
class DeviceTakesLargePeriods(Pumped):
    target, latency_frames = 4096, 4096 + 1024

    def queued(self):
        return -(-super().queued() // 1024) * 1024


@passes
class ConvertsEverySampleInPython(Pumped):
    """Slow work in a loop, which is not a spin."""

    def submit(self):
        self.loud = 0
        for sample in self.block.data.cast("B")[:200]:
            self.loud += sample > 250
        super().submit()


@passes
class OfflineOnAThread(Threaded):
    offline = True

    def until_room(self):
        return 0


@fails("4")
class EachPumpWakesTheThread(Threaded):
    def __init__(self):
        super().__init__()
        self.pumped = threading.Semaphore(1)

    def loop(self):
        while self.pumped.acquire() and not self.stopped:
            while not self.stopped and not self.until_room():
                self.one_block()

    def pump(self):
        self.pumped.release()

    def join_all(self):
        self.pump()
        super().join_all()


@fails("4")
class WaitsInNativeCodeAfterAnUnderrun(Pumped):
    def fill(self):
        select.select([], [], [], 0.05 * self.was_late())  # at fault
        super().fill()


@fails("4")
class RendersEmptyBlocksAfterAStall(Pumped):
    def fill(self):
        self.render(self.block[:0]) if self.was_late() else super().fill()


@fails("4")
class WaitsBrieflyAfterAHitch(Threaded):
    pumped_at = float("inf")

    def pump(self):
        hitch, self.pumped_at = time.monotonic() - self.pumped_at > 0.2, time.monotonic()
        select.select([], [], [], 0.0015 * hitch)  # at fault


@fails("4")
class MakesUpOnlyForShortStalls(Pumped):
    def queued(self):
        if time.monotonic() - self.empty_at > 0.75:
            self.empty_at = time.monotonic()
        return (self.empty_at - time.monotonic()) * 48_000

    def submit(self):
        self.empty_at += 256 / 48_000


@fails("4")
class RecoversOnlyOnce(Pumped):
    recovered = dead = False

    def fill(self):
        if self.blocks and not self.dead and time.monotonic() - self.empty_at > 0.05:
            self.dead, self.recovered = self.recovered, True
        if not self.dead:
            super().fill()


@fails("4")
class PumpYieldsWhileTheThreadIsBehind(Threaded):
    def pump(self):
        if self.was_late():
            time.sleep(0.005)  # at fault


@fails("4")
class PumpSleepsWhileHidden(Paged):
    def fill(self):
        if self.page.hidden and self.blocks:
            time.sleep(0.02)  # at fault
        super().fill()


@fails("4")
class SpinsForOneSmallBlock(Pumped):
    block_frames = 128

    def pump(self):
        if self.render and not self.stopped:
            self.fill()
            while self.queued() > self.target - 128:  # at fault
                pass
            self.one_block()
