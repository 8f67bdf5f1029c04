import _thread
import asyncio
import concurrent.futures
import ctypes
import queue
import select
import threading
import time

from tests.gallery import fails, passes
from tests.gallery.parts import NativeThread, PagedOnAThread, Pumped, Threaded


@fails("5")
class NoJoin(Threaded):
    def dispose(self):  # at fault
        self.stopped = True


@fails("5")
class JoinGivesUp(Threaded):
    def join_all(self):
        for thread in self.threads:
            thread.join(timeout=30)  # at fault


@fails("5")
class PollsUntilADeadline(Threaded):
    def join_all(self):
        deadline = time.monotonic() + 600
        while any(thread.is_alive() for thread in self.threads) and time.monotonic() < deadline:
            time.sleep(0.001)


@fails("5")
class SemaphoreGivesUp(Threaded):
    def begin(self):
        self.ended = threading.Semaphore(0)
        _thread.start_new_thread(self.run, ())

    def run(self):
        try:
            self.loop()
        finally:
            self.ended.release(100)

    def join_all(self):
        if self.render:
            self.ended.acquire(timeout=60)  # at fault


@fails("5")
class WaitsAFixedWhileInNativeCode(Threaded):
    def join_all(self):
        if any(thread.is_alive() for thread in self.threads):
            select.select([], [], [], 0.1)


@fails("5")
class PoolNotWaitedFor(Threaded):
    def __init__(self):
        super().__init__()
        self.pool = concurrent.futures.ThreadPoolExecutor(1)

    def begin(self):
        self.pool.submit(self.loop)

    def join_all(self):
        self.pool.shutdown(wait=False)


@fails("5")
class ChecksThenRenders(Threaded):
    """dispose waits for a call in flight, but not for one that is about to begin."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def one_block(self):
        with self.lock:  # at fault
            super().one_block()

    def dispose(self):
        with self.lock:
            self.stopped = True


@fails("5")
class ChecksThenRendersOnADriversThread(ChecksThenRenders):
    def begin(self):
        self.threads.append(NativeThread(self.loop))


@fails("5")
class ThreadSetsItsOwnFlag(Threaded):
    running = False

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def begin(self):
        _thread.start_new_thread(self.loop, ())

    def loop(self):
        self.running = True  # at fault
        while self.running:
            with self.lock:
                if self.running:
                    self.one_block()
            time.sleep(self.until_room())

    def dispose(self):
        with self.lock:
            self.running, self.stopped = False, True


@fails("5")
class WaitsBeforeItStops(Threaded):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def one_block(self):
        with self.lock:
            if not self.stopped:
                super().one_block()

    def dispose(self):
        with self.lock:
            pass
        self.stopped = True  # at fault


@fails("5")
class SignalsBeforeItsLastBlock(Threaded):
    def __init__(self):
        super().__init__()
        self.done = threading.Event()

    def loop(self):
        try:
            super().loop()
        finally:
            self.done.set()
        self.render(self.block)  # at fault

    def join_all(self):
        if self.render:
            self.done.wait()


@fails("5")
class RetriesAnErrorLater(Threaded):
    def loop(self):
        try:
            super().loop()
        except Exception:
            threading.Timer(0.8, self.retry).start()

    def retry(self):
        self.render(self.block)  # at fault
        self.loop()


@fails("5")
class SupervisorRacesDispose(Threaded):
    def begin(self):
        super().begin()
        threading.Thread(target=self.supervise, daemon=True).start()

    def loop(self):
        self.one_block()
        super().loop()

    def supervise(self):
        self.threads[0].join()
        if not self.stopped:
            self.spawn(self.loop)


@fails("5")
class PumpRendersAfterDispose(Pumped):
    def pump(self):
        if self.render:
            self.fill()


@fails("5")
class AsyncioLoopOnlyAskedToStop(Threaded):
    def begin(self):
        self.events = asyncio.new_event_loop()
        self.events.call_soon(self.tick)
        threading.Thread(target=self.events.run_forever, daemon=True).start()

    def tick(self):
        self.one_block()
        self.events.call_later(self.until_room(), self.tick)

    def join_all(self):
        if self.render:
            self.events.call_soon_threadsafe(self.events.stop)


@fails("5", hangs=True)
class JoinsWhileHoldingTheLock(Threaded):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def one_block(self):
        self.render(self.block)
        with self.lock:
            self.submit()

    def dispose(self):
        with self.lock:
            self.stopped = True
            for thread in self.threads:
                thread.join()  # at fault


@fails("5", hangs=True)
class WaitsForADeadThread(Threaded):
    def begin(self):
        self.finished = queue.Queue()
        super().begin()

    def loop(self):
        super().loop()
        self.finished.put(True)

    def dispose(self):
        if self.render and not self.stopped:
            self.stopped = True
            self.finished.get()  # at fault
        self.stopped = True


@fails("5", hangs=True)
class JoinsWhileHoldingTheGil(Threaded):
    def begin(self):
        self.native = NativeThread(self.loop)

    def dispose(self):
        was_running, self.stopped = self.render and not self.stopped, True
        if was_running:
            ctypes.PyDLL(None).pthread_join(self.native._id, None)  # at fault


@passes
class RetriesItsJoin(Threaded):
    def join_all(self):
        for thread in self.threads:
            while thread.is_alive():
                thread.join(0.05)


@passes
class ChecksUnderTheLock(Threaded):
    """Its thread outlives dispose, but never renders again."""

    def __init__(self):
        super().__init__()
        self.lock = threading.RLock()

    def one_block(self):
        with self.lock:
            if not self.stopped:
                super().one_block()

    def loop(self):
        super().loop()
        time.sleep(2)

    def dispose(self):
        with self.lock:
            self.stopped = True


@passes
class JoinsADriversThread(Threaded):
    def begin(self):
        self.threads.append(NativeThread(self.loop))


@passes
class SlowToStart(Threaded):
    def loop(self):
        time.sleep(0.15)
        super().loop()


@fails("5", hangs=True)
class ThreadWaitsToBeShown(PagedOnAThread):
    def queued(self):
        while self.page.hidden:
            time.sleep(0.01)
        return super().queued()


@fails("5", hangs=True)
class WaitsForAThreadThatNeverStarted(Threaded):
    def dispose(self):
        super().dispose()
        if not self.threads:
            threading.Event().wait()  # at fault


@fails("5", hangs=True)
class MissesAStopThatComesFirst(Threaded):
    def loop(self):
        self.stopped = False
        super().loop()


@fails("5")
class JoinsOnlyTheThreadFromBeforeAnUnderrun(Threaded):
    def loop(self):
        while not self.stopped:
            self.render(self.block)
            late = self.was_late()
            self.submit()
            if late:
                return threading.Thread(target=self.loop, daemon=True).start()
            time.sleep(self.until_room())


@fails("5")
class TakesAnErrorToMeanThatItsThreadHasEnded(Threaded):
    error = None

    def one_block(self):
        try:
            self.render(self.block)
        except Exception as error:
            self.error = error
        self.submit()

    def dispose(self):  # at fault
        self.stopped = True
        if self.error is None:
            self.join_all()


@fails("5")
class AbandonsAThreadThatSeemsStuck(Threaded):
    def dispose(self):  # at fault
        self.stopped = True
        if not self.blocks or time.monotonic() - self.empty_at < 5:
            self.join_all()


@passes
class CatchesUpBeforeItLooksAtTheFlag(Threaded):
    """Traced, it is slower than its clock."""

    def loop(self):
        began, samples = time.monotonic(), memoryview(self.block).cast("B").cast("f")
        while not self.stopped:
            while self.blocks * 256 < (time.monotonic() - began) * 48_000 + self.target:
                self.one_block()
                for index in range(512):
                    self.meter(samples[index])
            time.sleep(0.004)

    def meter(self, sample):
        self.level = sample


@passes
class FinishesItsExportInDispose(Threaded):
    offline = True

    def loop(self):
        for _ in range(2500):
            self.render(self.block)
