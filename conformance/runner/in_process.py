"""Runs scenarios in pytest's own process, where a debugger reaches them and nothing guards against a hang."""

import dataclasses
import tempfile
import tracemalloc
from collections import deque

from conformance.instruments import patches
from conformance.runner.messages import Job, Message
from conformance.runner.scenarios import ScenarioRunner
from conformance.settings import Settings


class InProcess:
    def __init__(self, settings: Settings) -> None:
        self._messages: deque[Message] = deque()
        self._folder = tempfile.TemporaryDirectory(prefix="audiosink-", ignore_cleanup_errors=True)
        self._runner = ScenarioRunner(
            dataclasses.replace(settings, scratch=self._folder.name), self._messages.append
        )
        with patches.installed():
            self._runner.load()

    def submit(self, job: Job) -> None:
        try:
            with patches.installed():
                self._runner.run(job)
        finally:
            tracemalloc.stop()

    def receive(self) -> Message | None:
        return self._messages.popleft() if self._messages else None

    def output(self) -> str:
        return ""  # pytest has captured it

    def close(self) -> None:
        self._runner.close()
        self._folder.cleanup()
