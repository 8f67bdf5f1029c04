"""The explorer, for any two functions that run on two threads."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from types import FrameType
from typing import Any, TypeVar

from conformance.instruments import clock, explorer, patches, source, threads, tracing
from conformance.instruments.threads import ThreadState
from reports.model import SourceLine

State = TypeVar("State")

MAX_PAUSES = 5000
_ROUNDS_OF_A_LINE = 64


@dataclass
class Race:
    """An interleaving under which a function raised, or never returned."""

    error: BaseException
    lines: list[SourceLine]
    replay: Callable[[], "Race | None"] = field(repr=False)
    """Runs the same interleaving again, on a fresh state."""

    def __str__(self) -> str:
        steps = (
            f"  {line.thread}: {line.file}:{line.line}: {line.source}"
            + (f"  <- {line.note}" if line.note else "")
            for line in self.lines
        )
        return "\n".join((source.headline(self.error), *steps))


def explore(
    make: Callable[[], State],
    first: Callable[[State], object],
    second: Callable[[State], object],
    *,
    check: Callable[[State], object] | None = None,
    timeout: float = 10.0,
) -> Race | None:
    """Pause each function before each of its lines in turn while the other runs, and return the first race.

    Every attempt gets a fresh state from `make`. It is a race when either function raises, when `check`
    raises once both have returned, or when they have not returned after `timeout` seconds.
    """
    for leader, follower in ((first, second), (second, first)):
        for index in count():
            if index == MAX_PAUSES:
                raise ValueError(f"{_name(leader)} runs over {MAX_PAUSES:,} lines; explore a smaller step")
            attempt = _Attempt(make, leader, follower, check, timeout, index)
            if race := attempt.run():
                return race
            if not attempt.paused:
                break
    return None


def _name(function: object) -> str:
    return getattr(function, "__name__", repr(function))


@dataclass
class _Attempt:
    make: Callable[[], Any]
    leader: Callable[[Any], object]
    follower: Callable[[Any], object]
    check: Callable[[Any], object] | None
    timeout: float
    index: int
    paused: bool = False

    def run(self) -> Race | None:
        errors: list[tuple[BaseException, list[SourceLine]]] = []
        running: list[ThreadState] = []
        rounds: Counter[explorer.Point] = Counter()
        steps = count()
        released: list[bool] = []

        def chosen(thread: ThreadState, frame: FrameType) -> bool:
            point = explorer.point_at(thread, frame) if thread is running[0] else None
            if point is None:
                return False
            rounds[point] += 1
            return rounds[point] <= _ROUNDS_OF_A_LINE and next(steps) == self.index

        def work(function: Callable[[Any], object]) -> None:
            name = threads.current().name  # now, while the thread still has it
            running.append(threads.current())
            try:
                tracing.enter(function, state)
            except BaseException as error:
                errors.append((error, pause.story(source.raised_at(error, name))))

        def launch(function: Callable[[Any], object]) -> None:
            """Start a thread, and wait until it is paused, over, or stuck."""
            number = len(running)
            threading.Thread(target=work, args=(function,), name=_name(function), daemon=True).start()
            clock.wait_for(lambda: len(running) > number, self.timeout)
            thread = running[number]
            stuck = explorer.standstill(thread, 0.02)
            clock.wait_for(
                lambda: (
                    not thread.alive or thread is pause.thread or thread.blocked_by(running[0]) or stuck()
                ),
                self.timeout,
            )

        def meanwhile(_: ThreadState) -> None:
            clock.wait_for(lambda: released, 4 * self.timeout)

        pause = explorer.Pause(chosen, meanwhile)
        pause.arm()
        with patches.installed(), tracing.observing(pause):
            state = self.make()
            launch(self.leader)
            launch(self.follower)
            released.append(True)
            ended = clock.wait_for(lambda: errors or not any(each.alive for each in running), self.timeout)
            clock.wait_for(lambda: not any(each.alive for each in running), 1.0 if errors else 0.0)
        self.paused = pause.thread is not None
        if not ended:
            stuck = [line for each in running for line in source.blame(each.frame, each.name, "stuck here")]
            errors.append((TimeoutError(f"still running after {self.timeout:g} s"), pause.story(stuck)))
        if self.check and not errors:
            try:
                self.check(state)
            except Exception as error:
                errors.append((error, pause.story(source.raised_at(error, "check"))))
        return Race(*errors[0], self.run) if errors else None
