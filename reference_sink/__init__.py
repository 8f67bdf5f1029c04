"""The audio sink contract, and sinks that meet it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reference_sink.contract import AudioFormat, AudioRender, AudioSinkSchedule, IAudioSink
from reference_sink.page import AudioContext, Page

if TYPE_CHECKING:
    from reference_sink.device import ClockedDevice
    from reference_sink.offline_sink import OfflineSink
    from reference_sink.page_sink import PageSink
    from reference_sink.portaudio_sink import PortAudioSink
    from reference_sink.pump_sink import PumpSink
    from reference_sink.thread_sink import ThreadSink

__all__ = [
    "AudioContext",
    "AudioFormat",
    "AudioRender",
    "AudioSinkSchedule",
    "ClockedDevice",
    "IAudioSink",
    "OfflineSink",
    "Page",
    "PageSink",
    "PortAudioSink",
    "PumpSink",
    "ThreadSink",
]

# Loaded on first use, so that the contract's types cost neither numpy nor an audio library.
_MODULES = {
    "ClockedDevice": "device",
    "OfflineSink": "offline_sink",
    "PageSink": "page_sink",
    "PortAudioSink": "portaudio_sink",
    "PumpSink": "pump_sink",
    "ThreadSink": "thread_sink",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
