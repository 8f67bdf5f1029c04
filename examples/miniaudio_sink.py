"""A sink on pyminiaudio (`pip install miniaudio`).

pytest --sink=examples/miniaudio_sink.py:MiniaudioSink --sink-loopback
"""

from collections.abc import Generator

import miniaudio

from reference_sink import AudioFormat, AudioRender, AudioSinkSchedule

PERIODS = 3
# Left to choose, miniaudio falls back on a back end that plays nothing.
BACKENDS = [each for each in miniaudio.Backend if each.name not in ("NULL", "CUSTOM")]


class MiniaudioSink:
    schedule = AudioSinkSchedule.SINK_THREAD

    def __init__(self, sample_rate: int = 48_000, channels: int = 2, period_ms: int = 20) -> None:
        self.format = AudioFormat(sample_rate, channels)
        period = -(-sample_rate * period_ms // 1000)
        self.latency_frames = (PERIODS + 1) * period
        self._frame_bytes = 4 * channels
        self._buffer = memoryview(bytearray(self.latency_frames * self._frame_bytes))
        self._startable = True
        self._error: Exception | None = None
        self._device = miniaudio.PlaybackDevice(
            miniaudio.SampleFormat.FLOAT32,
            channels,
            sample_rate,
            buffersize_msec=period_ms,  # despite its name, the length of one period
            callback_periods=PERIODS,
            backends=BACKENDS,
        )

    def start(self, render: AudioRender) -> None:
        if not self._startable:
            raise RuntimeError("a sink starts only once, and not after dispose")
        self._startable = False
        blocks = self._blocks(render)
        next(blocks)
        self._device.start(blocks)

    def _blocks(self, render: AudioRender) -> Generator[memoryview, int, None]:
        block = self._buffer[:0]
        try:
            while True:
                frames = yield block  # rule 3: pyminiaudio copies a numpy array, but not a memoryview
                block = self._buffer[: frames * self._frame_bytes]
                render(block)
        except Exception as error:
            self._error = error

    def pump(self) -> None:
        if self._error is not None:
            raise self._error

    def dispose(self) -> None:
        self._startable = False
        self._device.close()  # rule 5: this joins miniaudio's thread
