"""The ranges of the mixer's inputs, and the errors for values outside them."""

import numbers
from typing import Any

MAX_VOLUME = 1000.0
MAX_SAMPLE = 1e6
MAX_SPEED = 1024.0
"""Source frames per output frame. With MAX_FRAMES, this keeps every position within 63 bits."""
MAX_FRAMES = 1 << 30
MAX_FADE_SECONDS = 600.0
MAX_PRIORITY = 1 << 53
MAX_VOICES = 4096
MAX_QUEUE = 1 << 22
MAX_TAP_SAMPLES = 1 << 26


def real(name: str, value: Any) -> Any:
    if type(value) is not float and type(value) is not int and not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return value


def number(name: str, value: Any, low: float, high: float) -> float:
    """Return a real number that lies in a range, which NaN does not."""
    if not low <= real(name, value) <= high:
        raise ValueError(f"{name} must be a finite number from {low:,.16g} to {high:,.16g}, not {value!r}")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return a whole number that lies in a range."""
    if type(value) is int and low <= value <= high:
        return value
    if number(name, value, low, high) % 1:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(value)
