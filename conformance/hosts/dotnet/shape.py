"""Finds the members of IAudioSink in a user's own types, by their names."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from System import Enum
from System import Exception as ManagedError
from System.Reflection import BindingFlags
from System.Runtime.CompilerServices import RuntimeHelpers

from conformance.hosts.dotnet import bridge, places
from conformance.instruments.source import Place
from reference_sink import AudioFormat, AudioSinkSchedule

MEMBERS = {
    "format": "get_Format",
    "schedule": "get_Schedule",
    "latency_frames": "get_LatencyFrames",
    "offline": "get_Offline",
    "start": "Start",
    "pump": "Pump",
    "dispose": "Dispose",
}
_DECLARED = bridge.ANY_INSTANCE | bridge.ANY_STATIC | BindingFlags.DeclaredOnly


@dataclass(frozen=True)
class Member:
    method: Any
    """The interface's if there is one, so that a call reaches an explicit implementation."""
    place: Place
    """Where the class implements it."""


def render_type(start: Any) -> Any:
    """The delegate type that `Start` takes, if it is a void one that takes a Span<float>."""
    cls = start.GetParameters()[0].ParameterType
    invoke = cls.GetMethod("Invoke") if cls.BaseType and cls.BaseType.Name == "MulticastDelegate" else None
    if invoke is None or not invoke.ReturnType.Equals(bridge.VOID):
        return None
    return cls if [each.ParameterType for each in invoke.GetParameters()] == [bridge.SPAN] else None


def _fits(method: Any, name: str) -> bool:
    if method.Name != name or method.IsStatic or len(method.GetParameters()) != (name == "Start"):
        return False
    return name != "Start" or render_type(method) is not None


def _implementation(cls: Any, method: Any) -> Any:
    if not method.DeclaringType.IsInterface or not method.IsVirtual:
        return method
    mapping = cls.GetInterfaceMap(method.DeclaringType)
    return mapping.TargetMethods[list(mapping.InterfaceMethods).index(method)]


def _compile(cls: Any) -> None:
    """Ahead of time, so that a method's first call is neither slow nor charged with the JIT's allocations."""
    if cls is None or not places.is_users(cls.Assembly):
        return
    for method in cls.GetMethods(_DECLARED):
        if not (method.IsAbstract or method.ContainsGenericParameters):
            with suppress(ManagedError):  # it will throw again if the sink ever calls it
                RuntimeHelpers.PrepareMethod(method.MethodHandle)
    for nested in cls.GetNestedTypes(_DECLARED):
        if not nested.IsSubclassOf(cls):
            _compile(nested)


@functools.cache
def members(cls: Any) -> dict[str, Member]:
    """Those that the class has, by their Python names."""
    interfaces = list(cls.GetInterfaces())
    named = [each for each in interfaces if each.Name == "IAudioSink"]
    owners = [*named, *(base for each in named for base in each.GetInterfaces()), cls, *interfaces]
    methods = [method for owner in owners for method in owner.GetMethods()]
    found = {}
    for key, name in MEMBERS.items():
        if method := next((each for each in methods if _fits(each, name)), None):
            found[key] = Member(method, places.definition(_implementation(cls, method)))
    while cls is not None:
        _compile(cls)
        cls = cls.BaseType
    return found


def _part(value: Any, name: str) -> Any:
    cls = value.GetType()
    part = cls.GetProperty(name, bridge.ANY_INSTANCE) or cls.GetField(name, bridge.ANY_INSTANCE)
    if part is None:
        raise TypeError(f"{cls.Name} has no {name}")
    return part.GetValue(value)


def in_python(name: str, value: Any) -> Any:
    """A property's value as the contract's type. Anything else is left for the checks to refuse."""
    if name == "format" and hasattr(value, "GetType"):
        return AudioFormat(_part(value, "SampleRate"), _part(value, "Channels"))
    if name == "schedule" and isinstance(value, Enum):
        known = {"SinkThread": AudioSinkSchedule.SINK_THREAD, "HostPump": AudioSinkSchedule.HOST_PUMP}
        return known.get(value.ToString(), value.ToString())
    return value
