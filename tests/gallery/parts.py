"""Sound sinks with seams in them, so that each exhibit is only the lines that make it differ."""

import ctypes
import threading
import time

import numpy as np

from reference_sink import AudioFormat, AudioSinkSchedule


class Clocked:
    format = AudioFormat(48_000, 2)
    block_frames = 256
    target = 768
    latency_frames = 1024

    def __init__(self):
        self.block = self.new_block()
        self.render = None
        self.blocks = 0
        self.empty_at = 0.0
        self.stopped = False

    def new_block(self):
        return np.zeros((self.block_frames, self.format.channels), np.float32)

    def queued(self):
        return max(0.0, self.empty_at - time.monotonic()) * self.format.sample_rate

    def until_room(self):
        return max(0.0, self.queued() - self.target) / self.format.sample_rate

    def submit(self, frames=None):
        frames = self.block_frames if frames is None else frames
        self.empty_at = max(self.empty_at, time.monotonic()) + frames / self.format.sample_rate
        self.blocks += 1

    def was_late(self):
        return self.blocks > 0 and time.monotonic() - self.empty_at > 0.1

    def one_block(self):
        self.render(self.block)
        self.submit()

    def start(self, render):
        if self.render is not None or self.stopped:
            raise RuntimeError("started already")
        self.render = render
        self.begin()

    def begin(self):
        pass

    def pump(self):
        pass


class Threaded(Clocked):
    schedule = AudioSinkSchedule.SINK_THREAD

    def __init__(self):
        super().__init__()
        self.threads = []

    def spawn(self, function, *args):
        thread = threading.Thread(target=function, args=args, daemon=True)
        thread.start()
        self.threads.append(thread)

    def begin(self):
        self.spawn(self.loop)

    def loop(self):
        while not self.stopped:
            self.one_block()
            time.sleep(self.until_room())

    def join_all(self):
        for thread in self.threads:
            thread.join()

    def dispose(self):
        self.stopped = True
        self.join_all()


class Pumped(Clocked):
    schedule = AudioSinkSchedule.HOST_PUMP
    target = 2048
    latency_frames = 2304

    def begin(self):
        self.fill()

    def fill(self):
        for _ in range(-int((self.queued() - self.target) // self.block_frames)):
            self.one_block()

    def pump(self):
        if self.render and not self.stopped:
            self.fill()

    def dispose(self):
        self.stopped = True


class Paged(Pumped):
    latency_frames = 2048 + 256 + 128

    def __init__(self, page):
        super().__init__()
        self.page = page
        self.context = None

    def begin(self):
        self.context = self.page.create_audio_context(self.format)
        self.page.add_visibility_listener(self.follow)
        self.follow()
        self.fill()

    def follow(self):
        self.context.suspend() if self.page.hidden else self.context.resume()

    def queued(self):
        return self.context.queued_frames

    def submit(self, frames=None):
        self.context.post(self.block)
        self.blocks += 1

    def dispose(self):
        self.stopped = True
        self.page.remove_visibility_listener(self.follow)
        if self.context:
            self.context.close()


class PagedOnAThread(Paged, Threaded):
    schedule = AudioSinkSchedule.SINK_THREAD

    def fill(self):
        self.spawn(self.loop)

    def loop(self):
        while not self.stopped:
            self.one_block() if self.queued() < self.target else time.sleep(0.003)

    def pump(self):
        pass

    def dispose(self):
        Threaded.dispose(self)
        super().dispose()


class NativeThread:
    """A thread that Python did not start, as an audio driver's is."""

    def __init__(self, function):
        self._libc, self._id = ctypes.CDLL(None), ctypes.c_ulong()
        self._entry = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: function())
        self._libc.pthread_create(ctypes.byref(self._id), None, self._entry, None)
        self._joined = False

    def join(self):
        if not self._joined:
            self._joined = True
            self._libc.pthread_join(self._id, None)


def churn(sink):
    """A neighbour that allocates without a pause."""
    while not sink.stopped:
        sink.junk = [bytearray(8192), np.ones(4096) * 2]
