"""Reads the stacks that a crashed or hung worker left, and says whose fault it was."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from conformance import hosted_sink
from conformance.findings import Failed, Incident
from conformance.instruments import recorder, source
from conformance.instruments.source import Origin, Place, origin

_THREAD = re.compile(r"(Current thread|Thread|Stack) ?(0x[0-9a-f]+)?( \[.*\])? \(most recent call first\)")
_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_CALLS = {
    "construct": "The constructor",
    "start": "start",
    "pump": "pump",
    "dispose": "dispose",
    "read": "A property",
    "set_hidden": "A visibility listener",
}


@dataclass
class Stack:
    name: str
    current: bool
    places: list[Place]
    """Innermost first."""

    @property
    def is_main(self) -> bool:
        return any(Path(file).name == "worker.py" and name == "main" for file, _, name in self.places)

    @property
    def in_render(self) -> bool:
        return any(file == recorder.__file__ and name == "render" for file, _, name in self.places)

    @property
    def host_call(self) -> str | None:
        names = [name for file, _, name in self.places if file == hosted_sink.__file__]
        return next((name for name in names if name in _CALLS), None) if "_call" in names else None


def _unescaped(file: str) -> str:
    """faulthandler writes ASCII only."""
    escape = r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"
    return file if Path(file).exists() else re.sub(escape, lambda match: chr(int(match[1][1:], 16)), file)


def parse(dump: str) -> list[Stack]:
    stacks: list[Stack] = []
    for line in dump.splitlines():
        if thread := _THREAD.match(line):
            name = (thread[3] or "").strip(" []") or f"thread {len(stacks) + 1}"
            stacks.append(Stack(name, thread[1] != "Thread", []))
        elif stacks and (frame := _FRAME.match(line)):
            stacks[-1].places.append((_unescaped(frame[1]), int(frame[2]), frame[3]))
    for stack in stacks:
        stack.name = "main" if stack.is_main else stack.name
    return sorted(stacks, key=lambda stack: (not stack.current, not stack.is_main))


def _text(stacks: list[Stack]) -> str:
    lines = []
    for stack in stacks:
        places = [
            where for where in stack.places if origin(where[0]) is not Origin.KIT and "runpy" not in where[0]
        ]
        if any(origin(where[0]) < Origin.STANDARD for where in places):
            lines.append(f"{stack.name}{', inside render' * stack.in_render} (innermost call first):")
            for each in map(source.describe, places):
                lines.append(f"  {each.file}:{each.line} in {each.function}: {each.source}")
    return "\n".join(lines)


def _finding(message: str, stacks: list[Stack], note: str) -> Failed:
    lines = [line for stack in stacks for line in source.blame(stack.places, stack.name, note)]
    return Failed(message, lines[:4], stacks=_text(stacks))


def hang(stacks: list[Stack], timeout: float) -> tuple[Incident, Failed]:
    call = next((stack.host_call for stack in stacks if stack.is_main), None)
    if call is None:
        message = f"The interpreter froze for over {timeout:g} s: a thread kept the GIL."
        return Incident.CRASH, _finding(message, stacks, "was here")
    message, incident = f"{_CALLS[call]} did not return within {timeout:g} s.", Incident.CRASH
    if call == "dispose":
        incident = Incident.DISPOSE_HANG
    elif call in ("pump", "read") and any(stack.in_render and not stack.is_main for stack in stacks):
        incident = Incident.BLOCKED_BY_RENDER
        message += " It kept the GIL, and waited for a render call that needed the GIL to finish."
    elif call == "pump":
        incident = Incident.PUMP_HANG
    return incident, _finding(message, stacks, "stuck here")


def crash(stacks: list[Stack], status: int) -> Failed:
    cause = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    finding = _finding(f"The sink's process died, with {cause}.", stacks, "was here")
    if stacks and stacks[0].current and source.culprit(stacks[0].places):
        finding.lines = source.blame(stacks[0].places, stacks[0].name, "crashed here")
    return finding
