"""Which buffers `render` takes."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")
_RAW_BYTES = ("B", "b", "c")


def as_samples(buffer: Any, channels: int) -> NDArray[np.float32]:
    """Return a flat float32 view of a render buffer, or raise TypeError or ValueError to say why not."""
    try:
        view = memoryview(buffer)
    except TypeError:
        raise TypeError(f"render needs a buffer, such as an array, not {type(buffer).__name__}") from None
    code = view.format.lstrip(_NATIVE_ORDER)
    if code != "f" and code not in _RAW_BYTES:
        raise TypeError(f"the buffer's sample type is {np.asarray(view).dtype}; render needs float32")
    if view.readonly:
        raise ValueError("the buffer is read-only; render needs a writable one")
    if not view.c_contiguous:
        raise ValueError("the buffer is strided; render needs a C-contiguous one")
    if view.nbytes % (4 * channels):
        raise ValueError(
            f"the buffer ends in a partial frame: it has {view.nbytes} bytes, and a frame has {4 * channels}"
        )
    if code == "f" and view.ndim > 1 and view.shape and view.shape[1:] != (channels,):
        raise ValueError(
            f"the buffer's shape is {view.shape}; render needs (frames, {channels}) or a flat one"
        )
    return np.frombuffer(view, np.float32) if view.nbytes else np.empty(0, np.float32)
