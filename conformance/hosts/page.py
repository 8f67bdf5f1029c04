"""The kit's side of a page: what a check can do to it, whichever browser is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from reference_sink import AudioContext, AudioFormat
from reference_sink.buffers import as_samples


class HostError(Exception):
    """The host itself failed, so the sink cannot be judged."""


def copy_block(block: Any, channels: int) -> NDArray[np.float32]:
    """Copy what a sink posts, flat. Unlike a render buffer, it may be read-only or strided."""
    return as_samples(np.array(memoryview(block), order="C"), channels)


class HostedContext(AudioContext, Protocol):
    @property
    def backlog_frames(self) -> int:
        """`queued_frames`, without any that are queued only because the host is late."""

    def played(self) -> NDArray[np.float32]:
        """The posted frames that have been played, as `(frames, channels)`, if the page is `recording`."""


class HostedPage(ABC):
    """A `reference_sink.Page` for one sink's life."""

    name: str

    def __init__(self, recording: bool) -> None:
        self.recording = recording
        self.hidden = False
        self.listeners: list[Callable[[], None]] = []
        self.contexts: list[HostedContext] = []
        self.in_gesture = False
        self.failure: str | None = None
        """Why the host broke down, if it has. What the sink does from then on proves nothing."""

    def add_visibility_listener(self, listener: Callable[[], None]) -> None:
        if listener not in self.listeners:  # as addEventListener does
            self.listeners.append(listener)

    def remove_visibility_listener(self, listener: Callable[[], None]) -> None:
        if listener in self.listeners:
            self.listeners.remove(listener)

    def create_audio_context(self, format: AudioFormat) -> AudioContext:
        context = self._new_context(format)
        self.contexts.append(context)
        return context

    @abstractmethod
    def _new_context(self, format: AudioFormat) -> HostedContext: ...

    @contextmanager
    def gesture(self) -> Iterator[None]:
        """A click, which lasts for the `with` block."""
        self.in_gesture = True
        try:
            yield
        finally:
            self.in_gesture = False

    def set_hidden(self, hidden: bool) -> None:
        """Hide or show the page. The caller then tells the `listeners`."""
        self.hidden = hidden

    def settle(self) -> None:  # noqa: B027
        """Return once each context's `state` shows what came of every request made so far."""

    def close(self) -> None:  # noqa: B027
        """Release whatever is behind the page."""
