"""Makes the main thread stand at each step of `pump` and the properties, and sees if rendering goes on."""

from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING

from conformance.instruments import clock, source, threads
from conformance.instruments.gate import Gate, off_main
from conformance.instruments.threads import ThreadState
from conformance.instruments.tracing import HotLoops, Observer
from reports.model import SourceLine

if TYPE_CHECKING:
    from conformance.trial import Trial


@dataclass
class Stoppage:
    lines: list[SourceLine]
    began: float
    seconds: float
    on_lock: bool
    """The rendering thread was seen waiting for a lock that the main thread held."""


class Stands(Observer):
    """Always stands in a state that is new, and in one that is not while there is `spare` time."""

    def __init__(self, trial: "Trial") -> None:
        self._trial, self._recorder, self._gap = trial, trial.recorder, trial.gap
        self._known: set[object] = set()
        self._signals = set(trial.main.locks)  # held since start, for another thread to release
        self._shared_locks = set(self._signals)
        self._tried_late: set[source.Place] = set()
        self._previous: object = None
        self._taken_at: list[tuple[source.Place, ...]] = []
        self._steps = 0
        self._stands_at = 0
        self._hot = HotLoops()
        self.spare = False
        self.stands = 0
        self.stoppage: Stoppage | None = None

    def next_round(self, spare: bool) -> None:
        self._stands_at = (self._stands_at + 1) % max(1, self._steps)
        self._steps, self.spare = 0, spare
        self._hot.clear()

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if thread.role != "main" or self.stoppage or event.endswith("call") or self._hot.has(frame, event):
            return
        here = frame.f_back if event == "kit return" else frame
        if here is None or source.origin(here.f_code.co_filename) is source.Origin.KIT:
            return
        # A flag that guards rendering may be set on a path already taken, so the sink's flags count too.
        flags = tuple(
            value
            for value in getattr(self._trial.sink, "__dict__", {}).copy().values()
            if type(value) is bool
        )
        stack = tuple(map(source.place, source.frames(here)))
        held = sum(lock not in self._signals for lock in thread.locks)
        state = stack[:4], self._previous, bool(held), flags if self._steps < 200 else ()
        self._previous, self._steps = stack[0], self._steps + 1
        self._taken_at = [*self._taken_at, *[stack] * held][:held]
        locks = [lock for lock in thread.locks if lock not in self._shared_locks]
        if shared := [lock for lock in locks if getattr(lock, "taken_off_main", 0) > 1]:
            self._shared_locks.update(shared)
            self._stand(thread, here, clock.REAL_HOLD)  # rendering may need it only now and then
        elif (
            locks and stack[0] not in self._tried_late and len(self._tried_late) < 3 and event == "kit return"
        ):
            self._tried_late.add(stack[0])
            self._trial.hold(Gate(self._trial.lateness, when=off_main))  # or only after an underrun
            self._stand(thread, here, self._trial.lateness + 3 * self._gap)
        elif state not in self._known:
            self._known.add(state)
            self._stand(thread, here, 1.25 * self._gap)
        elif self.spare and self._steps == self._stands_at + 1:
            self._stand(thread, here, 0.0)

    def _stand(self, main: ThreadState, frame: FrameType, seconds: float) -> None:
        """Stand until two render calls have begun, the second of them at least `seconds` from now."""
        recorder = self._recorder
        began, goal = recorder.now(), recorder.calls + 2
        self.stands += 1

        def blocked() -> ThreadState | None:
            quiet = recorder.now() - max(began, recorder.latest_at) > 4 * self._gap + 0.05
            for each in threads.known() if quiet else ():
                wait = each.waiting
                on_lock = wait and wait.target in main.locks and wait.target not in self._signals
                if each.has_rendered and wait and on_lock and (wait.timeout is None or wait.timeout > 0.05):
                    return each
            return None

        def went_on() -> bool:
            return recorder.calls >= goal and recorder.latest_at >= began + seconds

        while not went_on():
            calls = recorder.calls
            clock.hold(lambda: recorder.calls != calls or blocked(), self._trial.longest_silence)  # noqa: B023
            if recorder.calls == calls:
                waiter = blocked()
                lines = source.blame(frame, "main", "stands here")
                for taken in (
                    source.blame(self._taken_at[0], "main", "takes a lock") if self._taken_at else ()
                ):
                    lines[:0] = [taken] * all(line.line != taken.line for line in lines)
                if stuck := waiter or recorder.latest_thread:
                    lines += source.blame(stuck.frame, stuck.name, "cannot go on")
                quiet_since = max(began, recorder.latest_at)
                self.stoppage = Stoppage(lines, quiet_since, recorder.now() - quiet_since, waiter is not None)
                return
