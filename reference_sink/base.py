"""The life cycle that the reference sinks share."""

from typing import Self

from reference_sink.contract import AudioFormat


class BaseSink:
    """Starts once, and disposes at the end of a `with` block."""

    def __init__(self, sample_rate: int, channels: int) -> None:
        self.format = AudioFormat(sample_rate, channels)
        self._startable = True

    def _begin(self) -> None:
        if not self._startable:
            raise RuntimeError("a sink starts only once, and not after dispose")
        self._startable = False

    def dispose(self) -> None:
        self._startable = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dispose()


def positive(name: str, value: int) -> int:
    """Return a constructor's argument if it is a whole number above zero."""
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
    return value
