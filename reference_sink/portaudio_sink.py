"""A sink for real speakers, on PortAudio."""

import math
from array import array
from typing import Any

from reference_sink.base import BaseSink, positive
from reference_sink.contract import AudioRender, AudioSinkSchedule
from reference_sink.native_callback import NativeCallback, native_form

try:
    import sounddevice
except OSError as error:
    raise OSError(f"{error}. Install it; on Debian or Ubuntu: apt install libportaudio2") from None


class DeviceError(RuntimeError):
    """The audio device cannot be opened, or is gone."""


class PortAudioSink(BaseSink):
    """Renders in PortAudio's callback. Given a reference mixer's `render`, it runs no Python there.

    `device` is a number or a part of a name, and `latency` the seconds to ask PortAudio for.
    """

    schedule = AudioSinkSchedule.SINK_THREAD

    def __init__(
        self,
        sample_rate: int = 48_000,
        channels: int = 2,
        block_frames: int = 256,
        latency: float = 0.035,
        device: int | str | None = None,
        native: bool = True,
    ) -> None:
        super().__init__(sample_rate, channels)
        if not isinstance(latency, int | float) or not 0 <= latency <= 5:
            raise ValueError(f"latency must be from 0 to 5 seconds, not {latency!r}")
        self._options = {
            "samplerate": self.format.sample_rate,
            "channels": self.format.channels,
            "blocksize": positive("block_frames", block_frames),
            "latency": latency,
            "device": device,
        }
        self._may_go_native = native
        self._native: NativeCallback | None = None
        self._underruns = array("q", [0])  # which native code can count in too
        self._error: Exception | None = None
        self._stream = self._open(callback=self._callback, wrap_callback="buffer")
        # PortAudio's figure leaves out one period, up to a third as much again. A sound server takes another.
        self.latency_frames = math.ceil(self._stream.latency * self.format.sample_rate * 5 / 3) + block_frames

    @property
    def underruns(self) -> int:
        """How often the device has run dry."""
        return self._underruns[0]

    @property
    def native(self) -> bool:
        """Whether it was started on a native callback, which a hold of the GIL does not delay."""
        return self._native is not None

    def _open(self, **callback: Any) -> Any:
        try:
            # Only this base of sounddevice's streams takes a C function as the callback.
            return sounddevice._StreamBase(
                "output", dtype="float32", finished_callback=self._finished, **self._options, **callback
            )
        except (sounddevice.PortAudioError, ValueError) as error:
            outputs = [each for each in sounddevice.query_devices() if each["max_output_channels"]]
            if not outputs:
                raise DeviceError("PortAudio finds no output device. Connect one.") from None
            choices = ", ".join(f"{each['index']} ({each['name']})" for each in outputs)
            reason = str(error).removeprefix("Error opening _StreamBase: ")
            raise DeviceError(f"{reason}. Choose another format, or a device among: {choices}.") from None

    def start(self, render: AudioRender) -> None:
        self._begin()
        self._render = render
        if self._may_go_native and (form := native_form(render)):
            if form.format != self.format:
                raise ValueError(f"the mixer renders {form.format}, but the sink plays {self.format}")
            self._native = NativeCallback(form)
            self._stream.close()
            counter = sounddevice._ffi.from_buffer(self._underruns)
            self._stream = self._open(callback=self._native.address, userdata=counter)
        self._stream.start()

    def _callback(self, out: Any, frames: int, time: Any, status: Any) -> None:
        self._underruns[0] += status.output_underflow
        try:
            self._render(out)
        except Exception as error:
            self._error = error
            raise sounddevice.CallbackAbort from None

    def _finished(self) -> None:
        self._error = self._error or DeviceError("The audio device was lost. Make a new sink to play again.")

    def pump(self) -> None:
        if self._error is not None:  # rules 2 and 4: no lock and no work
            raise self._error

    def dispose(self) -> None:
        super().dispose()
        if not self._stream.closed:
            self._stream.stop()  # rule 5: this waits for the callback, where `abort` may cancel its thread
            self._stream.close()
        self._error = None
