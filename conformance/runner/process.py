"""A worker process, watched from outside."""

import dataclasses
import json
import os
import queue
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from conformance.findings import Incident
from conformance.instruments.clock import Patience
from conformance.instruments.source import without_kit_frames
from conformance.runner import family, stacks
from conformance.runner.launcher import Launcher
from conformance.runner.messages import KINDS, Beat, Job, Loaded, Message, Met
from conformance.settings import Settings

_OUTPUT_KEPT = 2000
_SILENCE_OUTSIDE_CALLS = 10.0  # the least, since importing or compiling can keep the GIL for a while


class WorkerProcess:
    def __init__(self, settings: Settings, arrived: threading.Event, launcher: Launcher) -> None:
        self._timeout, self._arrived = settings.timeout, arrived
        self._folder = tempfile.TemporaryDirectory(prefix="audiosink-", ignore_cleanup_errors=True)
        self._output, self._stacks = Path(self._folder.name, "output"), Path(self._folder.name, "stacks")
        self._stacks.touch()
        self._output_seen = self._stacks_seen = 0
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._silence = Patience(0)
        self._dumped: Patience | None = None
        self._loaded = False
        with self._output.open("wb") as output:
            self._process = launcher.launch(output)
        self._handle = psutil.Process(self._process.pid)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        settings = dataclasses.replace(settings, scratch=self._folder.name)
        self._write([dataclasses.asdict(settings), sys.path, str(self._stacks)])

    def _write(self, data: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `receive` will tell how it died
            self._process.stdin.write(json.dumps(data).encode() + b"\n")
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                # Anything else was printed as the interpreter started, or cut off by a crash.
                if line.startswith(b'["') and line.endswith(b"}]\n"):
                    kind, fields = json.loads(line)
                    self._messages.put(msgspec.convert(fields, KINDS[kind]))
                    self._arrived.set()

    def submit(self, job: Job) -> None:
        self._output_seen = self._output.stat().st_size
        self._write(dataclasses.asdict(job))

    def output(self) -> str:
        """The end of what the sink has printed since the latest job was submitted."""
        with self._output.open("rb") as file:
            file.seek(max(self._output_seen, self._output.stat().st_size - 8 * _OUTPUT_KEPT))
            return without_kit_frames(file.read(8 * _OUTPUT_KEPT).decode(errors="replace"))[-_OUTPUT_KEPT:]

    def receive(self) -> Message | None:
        """The next message, if there is one. Call it often, since that is how a hang is timed."""
        status = self._process.poll()
        if status is not None:
            self._reader.join(0.5)
        while not self._messages.empty():
            message = self._messages.get()
            self._loaded |= isinstance(message, Loaded)
            if not isinstance(message, Beat):
                return message
            self._silence, self._dumped, self._stacks_seen = Patience(0), None, self._stacks.stat().st_size
        if status is not None:
            # A beat that came after the crash began must not hide the stacks, so read from their start.
            dump = self._stacks.read_text(errors="replace").rpartition("Fatal Python error")[2]
            death = Met(Incident.CRASH, stacks.crash(stacks.parse(dump), status), fatal=True)
        elif (hung := self._hung()) is not None:
            death = Met(*stacks.hang(hung, self._timeout), fatal=True, hung=True)
        else:
            return None
        if self._loaded:
            return death
        details = "\n".join(filter(None, (death.finding.stacks, self.output())))
        cause = "it did not finish in time." if death.hung else death.finding.message
        return Loaded(error=f"importing it failed: {cause}\n{details}".strip())

    def _hung(self) -> list[stacks.Stack] | None:
        """The stacks, once the worker has had the whole time-out on a responsive machine."""
        with suppress(psutil.Error):
            self._silence.spent(self._handle.status() != psutil.STATUS_STOPPED)
        silent_for = -self._silence.left
        if silent_for < self._timeout:
            return None
        if self._stacks.stat().st_size == self._stacks_seen:  # the sink may have cancelled the dump
            return [] if silent_for > self._timeout + _SILENCE_OUTSIDE_CALLS else None
        self._dumped = self._dumped or Patience(0.4)  # for the dump to finish, or a late beat to come
        if not self._dumped.spent():
            return None
        found = stacks.parse(self._stacks.read_bytes()[self._stacks_seen :].decode(errors="replace"))
        in_call = any(stack.host_call for stack in found)
        return found if in_call or silent_for > _SILENCE_OUTSIDE_CALLS else None

    def close(self) -> None:
        """Kill the worker, and everything that it started."""
        family.kill(self._handle)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._folder.cleanup()
