"""The contract's synchronous audio context, on the browser's asynchronous one.

Requests and blocks are sent without waiting. Reading is what waits, and only if the answer would be stale.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.hosts.page import copy_block
from conformance.hosts.simulated_page import SimulatedPage
from conformance.instruments import real
from reference_sink import AudioFormat
from reference_sink.page import ContextState

NUMBER_BYTES = 4
_STALE = 0.1  # seconds; a running worklet reports ten times as often


class ChromiumContext:
    period_frames = 128

    def __init__(
        self,
        number: int,
        format: AudioFormat,
        send: Callable[[str | bytes], None],
        wait: Callable[[Callable[[], object], str], None],
    ) -> None:
        self._number, self._channels = number, format.channels
        self._send, self._wait = send, wait
        self._lock = real.allocate_lock()
        self._state: ContextState = "suspended"
        self._closed = False
        self._requests = self._answers = 0
        self._posted = self._played = 0
        self._recorded: list[bytes] = []
        self._heard_at = real.now()
        with (ideal := SimulatedPage(recording=False)).gesture():
            self._punctual = ideal.create_audio_context(format)
            """Given the same blocks and requests, it shows where a browser that is never late would be."""
        self._request("open", sampleRate=format.sample_rate, channels=format.channels)

    def _request(self, action: str, **details: int) -> None:
        with self._lock:
            if not self._closed:
                self._closed = action == "close"
                if self._resting():
                    self._heard_at = real.now()
                self._requests += 1
                self._send(json.dumps({"number": self._number, "action": action, **details}))

    def _resting(self) -> bool:
        """Whether the browser has no reason to speak."""
        return self._answers == self._requests and self._state != "running"

    def resume(self) -> None:
        self._punctual.resume()
        self._request("resume")

    def suspend(self) -> None:
        self._punctual.suspend()
        self._request("suspend")

    def close(self) -> None:
        self._punctual.close()
        self._request("close")

    def post(self, block: Any) -> None:
        samples = copy_block(block, self._channels)
        with self._lock:
            self._punctual.post(samples)
            self._posted += len(samples) // self._channels
            if len(samples) and not self._closed:
                self._send(self._number.to_bytes(NUMBER_BYTES, "little") + samples.tobytes())

    def _await_answers(self) -> None:
        requests = self._requests
        self._wait(lambda: self._answers >= requests, "open, resume, suspend or close an audio context")

    def _await_news(self) -> None:
        recently = real.now() - _STALE
        self._wait(lambda: self._resting() or self._heard_at >= recently, "go on playing")

    def settle(self) -> None:
        """Waits for all that a thread of the sink's could be waiting for, so that it does not seem slow."""
        self._await_answers()
        self._await_news()

    @property
    def state(self) -> ContextState:
        self._await_answers()
        return self._state

    @property
    def queued_frames(self) -> int:
        """Never too low. It waits while the browser stands still, or a sink that polls it would seem hung."""
        self._await_news()
        return self._posted - self._played

    @property
    def backlog_frames(self) -> int:
        return min(self._punctual.queued_frames, self._posted - self._played)

    def played(self) -> NDArray[np.float32]:
        with self._lock:
            due = self._posted - self._punctual.queued_frames
        self._await_answers()
        self._wait(lambda: self._resting() or self._played >= due, "play what was due")
        return np.frombuffer(b"".join(self._recorded), np.float32).reshape(-1, self._channels)

    # What the page says, on the server's thread.

    def on_state(self, state: str, answer: bool) -> None:
        self._heard_at = real.now()
        self._state = "running" if state == "running" else "closed" if state == "closed" else "suspended"
        self._answers += answer

    def on_played(self, samples: bytes) -> None:
        self._heard_at = real.now()
        self._recorded.append(samples)
        self._played += len(samples) // (4 * self._channels)
