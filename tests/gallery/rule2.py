import ctypes
import queue
import threading
import time

from tests.gallery import fails, passes
from tests.gallery.parts import Threaded


class Guarded(Threaded):
    guard = threading.Lock

    def __init__(self):
        super().__init__()
        self.lock = self.guard()
        self.pumps = 0

    def one_block(self):
        with self.lock:
            super().one_block()


@fails("2")
class PumpTakesTheRenderLock(Guarded):
    def pump(self):
        with self.lock:  # at fault
            self.pumps += 1


@fails("2")
class PropertyTakesACondition(Guarded):
    guard = threading.Condition

    @property
    def latency_frames(self):
        with self.lock:  # at fault
            return 1024


@fails("2")
class SemaphoreInTheHundredthPump(Guarded):
    guard = threading.Semaphore

    def pump(self):
        self.pumps += 1
        if self.pumps % 100 == 0:
            with self.lock:  # at fault
                self.seen = self.blocks


@fails("2")
class StatisticsThroughAQueue(Threaded):
    def __init__(self):
        super().__init__()
        self.news = queue.Queue(4)

    def one_block(self):
        super().one_block()
        if not self.news.full():
            self.news.put(self.blocks)

    def pump(self):
        while not self.news.empty():  # at fault
            self.news.get()


@fails("2")
class LockNeverHeldAcrossRender(Guarded):
    def one_block(self):
        Threaded.one_block(self)
        if self.blocks % 50 == 0:
            with self.lock:
                self.published = self.blocks

    def pump(self):
        with self.lock:  # at fault
            self.pumps += 1


@fails("2")
class BusyFlag(Threaded):
    editing = False

    def one_block(self):
        while self.editing:
            time.sleep(0.001)
        super().one_block()

    def pump(self):
        self.editing = True
        self.seen = self.blocks  # at fault
        self.editing = False


@fails("2")
class SkipsTheBlockWhenLocked(Guarded):
    def one_block(self):
        if self.lock.acquire(blocking=False):
            try:
                self.render(self.block)
            finally:
                self.lock.release()
        self.submit()

    def pump(self):
        if self.lock.acquire(blocking=False):
            self.pumps += 1
            self.lock.release()


@fails("2")
class PumpPollsForRenderToEnd(Threaded):
    rendering = False

    def one_block(self):
        self.rendering = True
        try:
            super().one_block()
        finally:
            self.rendering = False

    def pump(self):
        while self.rendering:
            time.sleep(0.0005)


@fails("2", hangs=True)
class NativeLockTakenWithTheGil(Threaded):
    """The audio thread has the mutex and needs the GIL; the property has the GIL and needs the mutex."""

    def __init__(self):
        super().__init__()
        self.mutex = ctypes.create_string_buffer(64)
        self.libc, self.libc_with_gil = ctypes.CDLL(None), ctypes.PyDLL(None)
        self.libc.pthread_mutex_lock, self.libc.pthread_mutex_unlock  # noqa: B018

    def one_block(self):
        self.libc.pthread_mutex_lock(self.mutex)
        try:
            super().one_block()
        finally:
            self.libc.pthread_mutex_unlock(self.mutex)

    @property
    def latency_frames(self):
        self.libc_with_gil.pthread_mutex_lock(self.mutex)  # at fault
        self.libc_with_gil.pthread_mutex_unlock(self.mutex)
        return 1024


@passes
class LockOnlyInStartAndDispose(Guarded):
    def begin(self):
        with self.lock:
            super().begin()

    def dispose(self):
        with self.lock:
            self.stopped = True
        self.join_all()


@passes
class PumpSharesALockWithAHelper(Threaded):
    def __init__(self):
        super().__init__()
        self.lock, self.done = threading.Lock(), threading.Event()

    def begin(self):
        self.spawn(self.loop)
        self.spawn(self.count)

    def count(self):
        while not self.done.wait(0.02):
            with self.lock:
                self.total = self.blocks

    def pump(self):
        with self.lock:
            self.pumped = True

    def dispose(self):
        self.done.set()
        super().dispose()


@fails("2")
class PropertyAsksTheAudioThread(Threaded):
    def __init__(self):
        super().__init__()
        self.questions = []

    def one_block(self):
        super().one_block()
        while self.questions:
            self.questions.pop().release()

    @property
    def latency_frames(self):
        answered = threading.Lock()
        answered.acquire()
        self.questions.append(answered)
        while any(thread.is_alive() for thread in self.threads) and not answered.acquire(timeout=0.05):
            pass
        return 1024


@fails("2")
class LockTakenOnlyAfterAnUnderrun(Guarded):
    def one_block(self):
        self.render(self.block)
        if self.was_late() and self.lock.acquire(timeout=0.5):
            self.lock.release()
        self.submit()

    def pump(self):
        with self.lock:  # at fault
            self.pumps += 1


@fails("2")
class LocksOnlyToCollectAnUnderrun(Threaded):
    underrun = False

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def one_block(self):
        with self.lock:
            self.render(self.block)
            self.underrun |= self.was_late()
            self.submit()

    def pump(self):
        if self.underrun:
            with self.lock:  # at fault
                self.underrun = False


@fails("2")
class SharesALockWithTheThreadThatSuppliesBuffers(Threaded):
    def __init__(self):
        super().__init__()
        self.lock, self.free, self.pumps = threading.Lock(), queue.SimpleQueue(), 0

    def begin(self):
        self.spawn(self.supply)
        super().begin()

    def supply(self):
        while not self.stopped:
            with self.lock:
                while self.free.qsize() < 32:
                    self.free.put(self.block)
            time.sleep(0.002)
        self.free.put(self.block)

    def one_block(self):
        self.render(self.free.get())
        self.submit()

    def pump(self):
        with self.lock:  # at fault
            self.pumps += 1


@passes
class SharesALockWithAThreadThatRenderingDoesNotNeed(SharesALockWithTheThreadThatSuppliesBuffers):
    one_block = Threaded.one_block
