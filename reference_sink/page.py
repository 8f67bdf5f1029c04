"""What a web page offers to a sink."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

from reference_sink.contract import AudioFormat

ContextState: TypeAlias = Literal["suspended", "running", "closed"]


class AudioContext(Protocol):
    """A queue of frames that the browser plays while the context is running."""

    @property
    def state(self) -> ContextState: ...

    @property
    def queued_frames(self) -> int:
        """Posted and not yet played. Drains only while running."""

    @property
    def period_frames(self) -> int:
        """How many frames the browser takes at a time."""

    def post(self, block: Any) -> None:
        """Copy a block of interleaved float32 frames to the end of the queue."""

    def resume(self) -> None:
        """Honoured inside a user gesture, or on a context that has run before. Otherwise ignored."""

    def suspend(self) -> None: ...

    def close(self) -> None: ...


class Page(Protocol):
    """Given to a sink whose constructor has a parameter named `page`."""

    @property
    def hidden(self) -> bool: ...

    def add_visibility_listener(self, listener: Callable[[], None]) -> None:
        """Have `listener` called, on the main thread, whenever `hidden` changes."""

    def remove_visibility_listener(self, listener: Callable[[], None]) -> None: ...

    def create_audio_context(self, format: AudioFormat) -> AudioContext:
        """Made inside a user gesture, the context runs at once. Made outside one, it is suspended."""
