"""A managed sink, with the members of a Python one."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from System import Array, Object
from System import Exception as ManagedError

from conformance.hosts.dotnet import bridge, errors, meter, places, rendering, shape, waiting
from conformance.instruments import source, tracing
from conformance.instruments.source import Place
from reference_sink import AudioRender
from reports.model import SourceLine

_ONCE = bridge.Loop()


def _invoke(where: Place, invoke: Callable[..., Any], *args: Any) -> Any:
    """Call through reflection, which lets go of the GIL."""
    try:
        with waiting.heard:
            return places.stand_in(where)(invoke, *args)
    except ManagedError as error:
        thrown = errors.unwrapped(error)
    errors.rethrow(thrown, where)


def _run(where: Place, action: int) -> None:
    """Call with no managed allocation and next to no overhead."""
    with meter.current or waiting.heard:
        thrown = places.stand_in(where)(bridge.run, action, ctypes.addressof(_ONCE))
    if thrown:
        errors.rethrow(bridge.thrown(thrown), where)


tracing.ENTRIES.add(_run.__code__)  # so that a pump is one line to whatever observes it


class ManagedSink:
    def __init__(self, maker: Any, values: Any) -> None:
        target = () if maker.IsConstructor else (None,)
        self.instance = _invoke(places.definition(maker), maker.Invoke, *target, values)
        if not hasattr(self.instance, "GetType"):
            raise TypeError(f"{maker.Name} returned {self.instance!r}, not a sink")
        self.members = shape.members(self.instance.GetType())
        for name in self.members.keys() & {"pump", "dispose"}:
            member = self.members[name]
            setattr(
                self, name, functools.partial(_run, member.place, bridge.action(member.method, self.instance))
            )
        if "start" in self.members:
            self._render_type = shape.render_type(self.members["start"].method)
            self.start = self._start

    def _start(self, render: AudioRender) -> None:
        start, delegate = self.members["start"], rendering.delegate(self._render_type, render)
        _invoke(start.place, start.method.Invoke, self.instance, Array[Object]([delegate]))

    def __getattr__(self, name: str) -> Any:
        if name not in shape.MEMBERS:
            raise AttributeError(name)
        if (member := self.members.get(name)) is None:
            wanted = shape.MEMBERS[name].removeprefix("get_")
            wanted += " that takes a void delegate of one Span<float>" * (name == "start")
            raise AttributeError(f"{self.instance.GetType().Name} has no {wanted}")
        return shape.in_python(name, _invoke(member.place, member.method.Invoke, self.instance, None))


@source.definition.register
def _definition(sink: ManagedSink, member: str) -> list[SourceLine]:
    return [source.describe(sink.members[member].place)] if member in sink.members else []
