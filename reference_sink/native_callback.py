"""A PortAudio callback that calls a mixer's native code, and so never needs the GIL."""

import ctypes
from typing import Any, Protocol

from reference_sink.contract import AudioFormat, AudioRender

_OUTPUT_UNDERFLOW, _CONTINUE = 4, 0  # paOutputUnderflow and paContinue


class NativeRender(Protocol):
    """What a mixer's `native_render()` returns. The mixer lives as long as it does."""

    @property
    def address(self) -> int:
        """Of a C function: `void render(void *state, float *out, int64_t frames)`."""

    @property
    def state(self) -> int: ...

    @property
    def format(self) -> AudioFormat: ...


def native_form(render: AudioRender) -> NativeRender | None:
    """The native code that does what `render` does, if it is the `render` method of a mixer that has some."""
    mixer: Any = getattr(render, "__self__", None)
    # Both from one class, since a subclass's own `render` does something else.
    owner = next((vars(cls) for cls in type(mixer).__mro__ if "native_render" in vars(cls)), None)
    same = owner is not None and getattr(render, "__func__", render) is owner.get("render")
    return mixer.native_render() if same else None


class NativeCallback:
    """Keep it for as long as a stream may call `address`. Its user data is an int64 that counts underruns."""

    def __init__(self, native: NativeRender) -> None:
        from numba import cfunc, types  # here, since a sink that is given a Python function needs none of it

        pointer, number = ctypes.c_void_p, ctypes.c_int64
        render, state = ctypes.CFUNCTYPE(None, pointer, pointer, number)(native.address), native.state

        def callback(source: Any, out: Any, frames: int, times: Any, status: int, counts: Any) -> int:
            if status & _OUTPUT_UNDERFLOW:
                counts[0] += 1
            render(state, out, frames)
            return _CONTINUE

        void, ulong = types.voidptr, types.ulong
        signature = types.intc(void, void, ulong, void, ulong, types.CPointer(types.int64))
        self._kept = native, cfunc(signature, _nrt=False)(callback)
        self.address: int = self._kept[1].address
