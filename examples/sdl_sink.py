"""A sink on SDL 2, through PySDL2 (`pip install pysdl2`, and `apt install libsdl2-2.0-0` or the like).

pytest --sink=examples/sdl_sink.py:SdlSink --sink-loopback
"""

import ctypes
from typing import Any

import sdl2

from reference_sink import AudioFormat, AudioRender, AudioSinkSchedule


class SdlSink:
    schedule = AudioSinkSchedule.SINK_THREAD

    def __init__(self, sample_rate: int = 48_000, channels: int = 2, block_frames: int = 1024) -> None:
        self.format = AudioFormat(sample_rate, channels)
        self.latency_frames = 4 * block_frames  # SDL does not say how much its driver queues
        self._block = (ctypes.c_float * (block_frames * channels))()
        self._startable = True
        self._error: Exception | None = None
        self._callback = sdl2.SDL_AudioCallback(self._fill)  # kept for as long as SDL may call it
        if sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_AUDIO) < 0:
            raise RuntimeError(f"SDL finds no audio driver: {sdl2.SDL_GetError().decode()}")
        wanted = sdl2.SDL_AudioSpec(sample_rate, sdl2.AUDIO_F32SYS, channels, block_frames, self._callback)
        self._device = sdl2.SDL_OpenAudioDevice(None, 0, wanted, None, 0)  # 0: no change to the block's size
        if not self._device:
            reason = sdl2.SDL_GetError().decode()
            sdl2.SDL_QuitSubSystem(sdl2.SDL_INIT_AUDIO)
            raise RuntimeError(f"SDL cannot open an audio device: {reason}")

    def start(self, render: AudioRender) -> None:
        if not self._startable:
            raise RuntimeError("a sink starts only once, and not after dispose")
        self._startable = False
        self._render = render
        sdl2.SDL_PauseAudioDevice(self._device, 0)

    def _fill(self, userdata: Any, out: Any, size: int) -> None:
        try:
            self._render(self._block)
            ctypes.memmove(out, self._block, size)
        except Exception as error:
            self._error = error
            ctypes.memset(out, 0, size)

    def pump(self) -> None:
        if self._error is not None:
            raise self._error

    def dispose(self) -> None:
        self._startable = False
        if self._device:
            # Rule 5: this joins SDL's thread. ctypes lets go of the GIL meanwhile, so a callback can finish.
            sdl2.SDL_CloseAudioDevice(self._device)
            sdl2.SDL_QuitSubSystem(sdl2.SDL_INIT_AUDIO)
            self._device = 0
