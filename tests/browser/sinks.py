"""Sinks that tell a real page from the simulated one, or that do something to it."""

import os
import signal
import threading
import time
from pathlib import Path

from reference_sink import AudioSinkSchedule
from tests.browser.processes import browser_in, signal_all
from tests.gallery.parts import Clocked, Paged
from tests.gallery.rule6 import MadeEarly


class ResumesOnlyWhenVisible(MadeEarly):
    """Lets the gesture go by on a hidden page. Only a browser with sticky activation forgives that."""

    def begin(self):
        self.page.add_visibility_listener(self.follow)
        self.follow()
        self.fill()


class PacedByItsOwnClock(Paged):
    """Sound, but it never looks at the queue, which so grows by whatever the browser falls behind."""

    queued = Clocked.queued
    held = 0.0

    def submit(self):
        super().submit()
        Clocked.submit(self)

    def follow(self):
        # Its clock runs only while the context does, so that a pause between the two cannot add to the queue.
        if self.page.hidden:
            self.held = self.queued() / self.format.sample_rate
            super().follow()
        else:
            super().follow()
            self.empty_at = time.monotonic() + self.held

    def fill(self):
        if not self.page.hidden:
            super().fill()


class FollowsFromItsThread(Paged):
    """Sound. It looks at the page between two readings of the queue, each of which may have to wait."""

    schedule = AudioSinkSchedule.SINK_THREAD
    thread = None

    def begin(self):
        self.context = self.page.create_audio_context(self.format)
        self.follow()
        self.thread = threading.Thread(target=self.loop)
        self.thread.start()

    def loop(self):
        while not self.stopped:
            self.fill()
            self.follow()
            time.sleep(0.005)

    def pump(self):
        pass

    def dispose(self):
        self.stopped = True
        if self.thread:
            self.thread.join()
        super().dispose()


class FreezesAsItIsHidden(FollowsFromItsThread):
    frozen = False

    def __init__(self, page, folder):
        super().__init__(page)
        self.browser = browser_in(folder)  # now, since the search could outlast the time allowed for hiding

    def follow(self):
        if self.page.hidden and not self.frozen:
            self.frozen = True
            signal_all(self.browser, signal.SIGSTOP)
            threading.Timer(0.8, signal_all, (self.browser, signal.SIGCONT)).start()
            time.sleep(0.11)  # for the latest report to go stale
            self.fill()
        super().follow()


class InABrowser(Paged):
    """Calls `act` in a pump, once it is playing on a real page."""

    acted = False

    def __init__(self, page, folder):
        super().__init__(page)
        self.folder, self.browser = folder, browser_in(folder)

    def pump(self):
        if not self.acted and "simulated" not in self.page.name:
            self.acted = True
            self.act()
        super().pump()


class MeetsAFrozenBrowser(InABrowser, PacedByItsOwnClock):
    """The browser stands still for longer than the time-out, while the sink waits for it to play."""

    def act(self):
        signal_all(self.browser, signal.SIGSTOP)
        threading.Timer(6, signal_all, (self.browser, signal.SIGCONT)).start()
        self.one_block()
        while self.context.queued_frames:
            time.sleep(0.001)


class MeetsALateBrowser(InABrowser, PacedByItsOwnClock):
    """The browser falls behind just as the page is shown again, while the sink goes on posting."""

    shown = 0

    def follow(self):
        super().follow()
        self.shown += not self.page.hidden
        self.acted = self.shown != 2

    def act(self):
        signal_all(self.browser, signal.SIGSTOP)
        until = time.monotonic() + 0.6
        while time.monotonic() < until:
            self.fill()
            time.sleep(0.005)
        signal_all(self.browser, signal.SIGCONT)


class LosesItsBrowser(InABrowser):
    """And turns the kit's error into one of its own."""

    def act(self):
        signal_all(self.browser, signal.SIGKILL)
        try:
            while True:
                self.queued()
        except Exception:
            raise RuntimeError("the device is gone") from None


class SpinsOnThePage(InABrowser):
    def act(self):
        while self.context.queued_frames >= 0:
            time.sleep(0.001)


class Crashes(InABrowser):
    def act(self):
        os.kill(os.getpid(), signal.SIGKILL)


class WaitsToBeInterrupted(InABrowser):
    def act(self):
        Path(self.folder, "playing").touch()
        time.sleep(300)
