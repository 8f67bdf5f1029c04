"""The types that a sink and a mixer share."""

import enum
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

CONTRACT_VERSION = 1
MAX_SAMPLE_RATE = 768_000
MAX_CHANNELS = 64

AudioRender: TypeAlias = Callable[[Any], None]
"""Overwrites a writable, C-contiguous buffer with interleaved float32 frames."""


@dataclass(frozen=True)
class AudioFormat:
    """What a sink plays: frames a second, and samples a frame."""

    sample_rate: int
    channels: int

    def __post_init__(self) -> None:
        for name, limit in (("sample_rate", MAX_SAMPLE_RATE), ("channels", MAX_CHANNELS)):
            value = getattr(self, name)
            # Audio libraries report a rate as 48000.0, so a whole float is taken too.
            if not (isinstance(value, numbers.Real) and 1 <= float(value) <= limit and value % 1 == 0):
                raise ValueError(f"{name} must be a whole number from 1 to {limit:,}, not {value!r}")
            object.__setattr__(self, name, int(float(value)))


class AudioSinkSchedule(enum.Enum):
    """Which thread renders."""

    SINK_THREAD = "SINK_THREAD"
    """A thread of the sink's own, or of its driver."""
    HOST_PUMP = "HOST_PUMP"
    """The host's main thread, inside `start` and `pump`."""


@runtime_checkable
class IAudioSink(Protocol):
    """Plays what a mixer renders. Inheriting from this class is optional."""

    # Hidden at run time, where an inherited read-only property would refuse `self.format = ...`.
    if TYPE_CHECKING:

        @property
        def format(self) -> AudioFormat:
            """Settled in the constructor; never changes."""

        @property
        def schedule(self) -> AudioSinkSchedule:
            """Settled in the constructor; never changes."""

        @property
        def latency_frames(self) -> int:
            """How far rendering runs ahead of the device: the queue's target plus its period. Never grows."""

    def start(self, render: AudioRender) -> None:
        """Begin to play. A second call raises or does nothing."""

    def pump(self) -> None:
        """Called by the host once a frame, after the simulation steps."""

    def dispose(self) -> None:
        """Return only when `render` is not running and never will again. Safe twice, and before `start`."""
