"""A sink for a web page."""

import math

import numpy as np

from reference_sink.base import BaseSink, positive
from reference_sink.contract import AudioRender, AudioSinkSchedule
from reference_sink.page import Page


class PageSink(BaseSink):
    """Tops the page's audio context up to `target_frames` in every pump, and suspends it while hidden."""

    schedule = AudioSinkSchedule.HOST_PUMP

    def __init__(
        self,
        page: Page,
        sample_rate: int = 48_000,
        channels: int = 2,
        block_frames: int = 256,
        target_frames: int = 2048,
    ) -> None:
        super().__init__(sample_rate, channels)
        self._target = positive("target_frames", target_frames)
        self._block = np.zeros((positive("block_frames", block_frames), self.format.channels), np.float32)
        self._page = page
        self._context = page.create_audio_context(self.format)
        self.latency_frames = target_frames + block_frames + self._context.period_frames
        self._render: AudioRender | None = None

    def start(self, render: AudioRender) -> None:
        self._begin()
        self._render = render
        # Even on a hidden page: only a context that has run inside the gesture may resume later.
        self._context.resume()
        self._page.add_visibility_listener(self._follow_page)
        self._follow_page()
        self.pump()

    def _follow_page(self) -> None:
        if self._page.hidden:
            self._context.suspend()
        else:
            self._context.resume()

    def pump(self) -> None:
        if self._render is None or self._page.hidden:
            return
        for _ in range(math.ceil((self._target - self._context.queued_frames) / len(self._block))):
            self._render(self._block)
            self._context.post(self._block)

    def dispose(self) -> None:
        super().dispose()
        if self._render is not None:
            self._render = None
            self._page.remove_visibility_listener(self._follow_page)
        if self._context.state != "closed":
            self._context.close()
