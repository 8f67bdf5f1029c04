"""Starts workers. On Linux they are forks of one that has imported the kit, which is most of their cost."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any

# A coverage tool in the worker would trace and allocate on the sink's threads, and be taken for the sink.
_MEASURING = ("COVERAGE_PROCESS_", "COV_CORE_", "PYTHONTRACEMALLOC")


class TemplateDied(KeyboardInterrupt):
    """It says nothing of the sink, so it interrupts the run."""


def _spawn(**streams: Any) -> subprocess.Popen[bytes]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_MEASURING)}
    fixed = {"PYTHONBREAKPOINT": "0", "PYTHONIOENCODING": "utf-8:backslashreplace"}
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "conformance.runner.worker"],
        env={"OPENBLAS_NUM_THREADS": "1", **kept, **fixed},
        start_new_session=True,
        **streams,
    )


if sys.platform == "linux":
    import fcntl

    class Child:
        """If this process dies, however it does, the kernel kills the worker and its children."""

        def __init__(self, template: socket.socket, output: IO[bytes]) -> None:
            (their_jobs, jobs), (messages, their_messages) = os.pipe(), os.pipe()
            (their_lifeline, lifeline), (news, their_news) = os.pipe(), os.pipe()
            self.stdin, self._lifeline = os.fdopen(jobs, "wb"), os.fdopen(lifeline, "wb")
            self.stdout, self._news = os.fdopen(messages, "rb"), os.fdopen(news, "rb", buffering=0)
            theirs = [their_jobs, their_messages, os.dup(output.fileno()), their_lifeline, their_news]
            with suppress(ConnectionError):
                socket.send_fds(template, [b"."], theirs)
            for descriptor in theirs:
                os.close(descriptor)
            self.pid = self._hear()
            self._status: int | None = None
            self._has_news = select.poll()
            self._has_news.register(self._news)

        def _hear(self) -> int:
            if not (line := self._news.readline()):
                raise TemplateDied("the process from which the kit forks its workers has died")
            return int(line)

        def poll(self) -> int | None:
            if self._status is None and self._has_news.poll(0):
                self._status = self._hear()
            return self._status

        def wait(self) -> None:
            """For a worker that has been killed."""
            with self._lifeline, self._news:
                self._news.read()

    class Launcher:
        def __init__(self) -> None:
            self._line, theirs = socket.socketpair()
            with theirs:
                self._template = _spawn(stdin=theirs, stdout=subprocess.DEVNULL)

        def launch(self, output: IO[bytes]) -> Child:
            return Child(self._line, output)

        def close(self) -> None:
            self._line.close()
            self._template.kill()
            self._template.wait()

    def become_worker() -> None:
        """Serve as the template. It returns only in a fork, which then has a worker's standard streams."""
        line, news = socket.socket(fileno=os.dup(0)), dict[int, int]()
        while True:
            _tell_of_deaths(news)
            if not select.select([line], [], [], 0.005)[0]:
                continue
            _, descriptors, *_ = socket.recv_fds(line, 1, 5)
            if not descriptors:
                os._exit(0)
            *streams, lifeline, own_news = descriptors
            if not (pid := os.fork()):
                break
            news[pid] = own_news
            _tell(own_news, pid)
            for descriptor in (*streams, lifeline):
                os.close(descriptor)
        os.setsid()
        threading.main_thread()._native_id = os.getpid()  # type: ignore[attr-defined]  # stale on Python 3.11
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        for standard, descriptor in enumerate(streams):
            os.dup2(descriptor, standard)
        for descriptor in (*streams, line.detach(), own_news, *news.values()):
            os.close(descriptor)

    def _tell(descriptor: int, number: int) -> None:
        with suppress(BrokenPipeError):
            os.write(descriptor, b"%d\n" % number)

    def _tell_of_deaths(news: dict[int, int]) -> None:
        while news and (death := os.waitpid(-1, os.WNOHANG))[0]:
            _tell(descriptor := news.pop(death[0]), os.waitstatus_to_exitcode(death[1]))
            os.close(descriptor)

else:

    class Launcher:
        def launch(self, output: IO[bytes]) -> subprocess.Popen[bytes]:
            """If this process dies, the worker ends at its next beat."""
            return _spawn(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output)

        def close(self) -> None:
            pass

    def become_worker() -> None:
        """It is one already."""
