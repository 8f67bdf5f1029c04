"""The process in which a sink runs. Jobs come on standard input, and messages go to standard output."""

import dataclasses
import faulthandler
import json
import math
import os
import sys
from typing import BinaryIO, NoReturn

import msgspec

from conformance.catalogue import all_checks
from conformance.hosted_sink import Calls
from conformance.instruments import clock, patches, real, threads
from conformance.runner import launcher
from conformance.runner.messages import Beat, Job, Message
from conformance.runner.scenarios import ScenarioRunner
from conformance.settings import Settings

_IMPORT_GRACE = 15.0  # on top of the time-out, since a sink's module may compile code


class Channel:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, real.allocate_lock()

    def send(self, message: Message) -> None:
        line = json.dumps([type(message).__name__, dataclasses.asdict(message)]).encode()
        with self._lock:
            try:
                self._file.write(b"\n" + line + b"\n")
                self._file.flush()
            except OSError:  # the runner is gone
                os._exit(1)


def _main_clock() -> float:
    """It stands still while the main thread waits for a core."""
    return real.now() - threads.seconds_in_line(os.getpid())


def _beat(channel: Channel, stacks: int, timeout: float, importing: list[float]) -> NoReturn:
    """When the beats stop, the stacks are written: from here, or without the GIL if it is not to be had.

    Reading running threads without the GIL can crash, so that is kept for a frozen interpreter.
    """
    previous, dump_at = None, math.inf
    while True:
        faulthandler.dump_traceback_later(timeout, file=stacks)
        call = Calls.current
        stuck = call is not None and call is previous and not clock.holding()
        stuck = stuck and real.now() > Calls.excused_until
        if not stuck and not any(_main_clock() > deadline for deadline in importing):
            channel.send(Beat())
            dump_at = real.now() + timeout
        elif real.now() > dump_at:
            faulthandler.dump_traceback(stacks)
            dump_at = math.inf
        previous = call
        real.sleep(min(0.25, timeout / 8))


def main() -> NoReturn:
    all_checks()  # before the user's folders can shadow anything that they import
    launcher.become_worker()
    # The sink gets neither pipe: it reads nothing, and what it prints goes to a file.
    jobs, channel = os.fdopen(os.dup(0), "rb"), Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    given, search_path, stacks_path = json.loads(jobs.readline())
    settings = msgspec.convert(given, Settings)
    stacks = os.open(stacks_path, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(stacks)
    importing = [_main_clock() + _IMPORT_GRACE]
    real.start_new_thread(_beat, (channel, stacks, settings.timeout, importing))
    sys.path[:] = dict.fromkeys([*search_path, *sys.path])
    sys.setswitchinterval(0.0005)  # so that a busy thread of the sink's does not slow each of the kit's steps
    with patches.installed():
        runner = ScenarioRunner(settings, channel.send)
        if runner.load():
            importing.clear()
            for line in jobs:
                runner.run(msgspec.convert(json.loads(line), Job))
    os._exit(0)  # without waiting for the sink's threads


if __name__ == "__main__":
    main()
