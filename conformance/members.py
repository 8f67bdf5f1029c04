"""Reads what a sink declares, and says what is wrong with it."""

import numbers
from collections.abc import Callable
from typing import Any

from conformance.findings import Failed
from conformance.instruments import source
from reference_sink import AudioFormat, AudioSinkSchedule
from reports.model import SinkFacts

PROPERTIES = ("format", "schedule", "latency_frames")
METHODS = ("start", "pump", "dispose")


def declared(sink: object, read: Callable[[str], Any]) -> SinkFacts:
    """Raises `Failed` unless the sink has every member, with a value that a mixer can be built from."""

    def wrong(name: str, problem: str) -> Failed:
        return Failed(f"{name} {problem}.", source.definition(sink, name))

    values = {}
    for name in (*PROPERTIES, *METHODS, "offline"):
        try:
            values[name] = read(name)
        except Exception as error:
            if name == "offline":
                continue
            lines = source.raised_at(error) or source.definition(sink, name)
            raise Failed(f"{name} cannot be read: {source.headline(error)}", lines) from None
    for name in METHODS:
        if not callable(values[name]):
            raise wrong(name, f"must be a method, not {values[name]!r}")
    format, schedule, latency = (values[name] for name in PROPERTIES)
    try:
        format = AudioFormat(format.sample_rate, format.channels)
    except (AttributeError, ValueError):
        raise wrong("format", f"must be an AudioFormat, not {format!r}") from None
    if getattr(schedule, "name", None) not in AudioSinkSchedule.__members__:
        raise wrong("schedule", f"must be a member of AudioSinkSchedule, not {schedule!r}")
    whole = isinstance(latency, numbers.Real) and not isinstance(latency, bool) and latency % 1 == 0
    if not whole or latency < 0:
        raise wrong("latency_frames", f"must be a whole number, 0 or more, not {latency!r}")
    return SinkFacts(
        format.sample_rate, format.channels, schedule.name, int(latency), bool(values.get("offline"))
    )
