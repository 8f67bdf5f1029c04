import threading
import time

from tests.gallery import fails, passes
from tests.gallery.parts import Clocked, Paged, PagedOnAThread


class MadeEarly(Paged):
    def __init__(self, page):
        super().__init__(page)
        self.context = page.create_audio_context(self.format)

    def begin(self):
        self.context.resume()
        self.page.add_visibility_listener(self.follow)
        self.follow()
        self.fill()


@fails("6")
class NeverResumes(MadeEarly):
    def begin(self):
        self.fill()


@fails("6")
class ResumesInPump(MadeEarly):
    def begin(self):
        self.fill()

    def pump(self):
        if self.render and not self.stopped:
            self.follow()
            self.fill()


@fails("6")
class IgnoresHiding(Paged):
    def follow(self):  # at fault
        pass


@fails("6")
class StaysSuspended(Paged):
    def follow(self):  # at fault
        if self.page.hidden:
            self.context.suspend()


@fails("6")
class ComesBackOnlyOnce(Paged):
    resumes = 0

    def follow(self):
        self.resumes += not self.page.hidden
        self.context.suspend() if self.page.hidden or self.resumes > 2 else self.context.resume()


@fails("6")
class IgnoresAPageHiddenAtStart(Paged):
    def begin(self):
        self.context = self.page.create_audio_context(self.format)
        self.page.add_visibility_listener(self.follow)
        self.fill()


@fails("6")
class RendersByTheClockWhileHidden(Paged):
    def fill(self):
        if not self.page.hidden:
            return super().fill()
        for _ in range(3):
            self.one_block()


@fails("6")
class CatchesUpWhenShown(Paged):
    hidden_at, owed = None, 0

    def follow(self):
        super().follow()
        if self.page.hidden:
            self.hidden_at = time.monotonic()
        elif self.hidden_at:
            self.owed = int((time.monotonic() - self.hidden_at) * 48_000 / 256)

    def fill(self):
        for _ in range(self.owed):
            self.one_block()
        self.owed = 0
        super().fill()


@fails("6")
class LeavesItsListener(Paged):
    def dispose(self):  # at fault
        self.stopped = True
        if self.context:
            self.context.close()


@fails("6")
class LeavesItsContextOpen(Paged):
    def dispose(self):  # at fault
        self.stopped = True
        self.page.remove_visibility_listener(self.follow)
        if self.context:
            self.context.suspend()


@passes
class ContextMadeInTheConstructor(MadeEarly):
    pass


@passes
class FollowsThePageFromPump(Paged):
    def begin(self):
        super().begin()
        self.page.remove_visibility_listener(self.follow)

    def fill(self):
        self.follow()
        super().fill()


@passes
class FeedsThePageFromAThread(PagedOnAThread):
    pass


@fails("6")
class StopsListeningAfterAHiddenStart(Paged):
    def begin(self):
        self.deferred = self.page.hidden
        super().begin()

    def follow(self):
        super().follow()
        if self.deferred and not self.page.hidden:
            self.page.remove_visibility_listener(self.follow)


class LeavesResumingToItsThread(PagedOnAThread):
    def __init__(self, page):
        super().__init__(page)
        self.context, self.resumed = page.create_audio_context(self.format), threading.Event()

    def begin(self):
        self.page.add_visibility_listener(self.follow)
        self.spawn(self.loop)

    def loop(self):
        self.context.resume()
        self.follow()
        self.resumed.set()
        super().loop()


@fails("6")
class DoesNotWaitForItsThreadToResume(LeavesResumingToItsThread):
    pass


@passes
class WaitsForItsThreadToResume(LeavesResumingToItsThread):
    def begin(self):
        super().begin()
        self.resumed.wait()


@fails("6")
class NeverResumesButGoesOnPosting(MadeEarly):
    queued = Clocked.queued

    def begin(self):
        self.fill()

    def submit(self):
        super().submit()
        Clocked.submit(self)


@fails("6")
class ClosesAnIdleContextOnATimer(Paged):
    timer = None

    def follow(self):
        super().follow()
        if self.timer:
            self.timer.cancel()
        if self.page.hidden:
            self.timer = threading.Timer(30, self.context.close)
            self.timer.daemon = True
            self.timer.start()


@fails("6")
class LeavesThePageAloneAfterAnError(PagedOnAThread):
    def loop(self):
        try:
            super().loop()
        except Exception:
            self.stopped = True

    def dispose(self):  # at fault
        if not self.stopped:
            super().dispose()


@passes
class ComparesPythonsClockWithTheDevices(PagedOnAThread):
    def one_block(self):
        if time.monotonic() - time.clock_gettime(time.CLOCK_MONOTONIC) > 40:
            raise RuntimeError("the device has been silent for too long")
        super().one_block()
