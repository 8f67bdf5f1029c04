"""Managed exceptions: shown as the kit shows Python's, and caught on whichever thread they are thrown."""

import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from System import GC, AppDomain, Delegate, Exception, Func, InvalidOperationException, Type
from System.Reflection import ExceptionHandlingClauseOptions, MethodAttributes, TargetInvocationException
from System.Threading import Thread
from System.Threading.Tasks import Task, TaskScheduler

from conformance.findings import Failed
from conformance.hosts.dotnet import bridge, places
from conformance.instruments import source

_KIT_FRAMES = (
    "at ConformanceKit.",
    "at System.Reflection.",
    "at InvokeStub_",
    "at System.RuntimeMethodHandle.",
)
_LONGEST_STACK = 40
_THROWS = (b"\x7a", b"\xfe\x1a")  # throw and rethrow, in IL
_HANDLING = Type.GetType("System.Runtime.ExceptionServices.ExceptionHandling")  # since .NET 10

SURVIVABLE = _HANDLING is not None
"""Whether the process can outlive an exception that ends one of the sink's threads."""


def unwrapped(error: Any) -> Any:
    """What the sink threw, without reflection's wrapper."""
    return error.InnerException if isinstance(error, TargetInvocationException) else error


def text(error: Any) -> str:
    """The type, the message and the managed stack."""
    lines = [line for line in error.ToString().splitlines() if not line.strip().startswith(_KIT_FRAMES)]
    here = os.path.join(os.getcwd(), "")  # left out of paths, since reports get published
    return "\n".join(lines[:_LONGEST_STACK]).replace(f" in {here}", " in ")


def _thrown_at(error: Any) -> source.Place | None:
    return places.culprit(places.stack(error.GetBaseException()) + places.stack(error))


def _raise(error: BaseException) -> NoReturn:
    raise error


def rethrow(error: Any, otherwise: source.Place) -> NoReturn:
    """Raise a managed exception as a Python one, with the same name, from the same line."""
    name = error.GetType().ToString()
    rest = text(error).removeprefix(name).lstrip(": ")
    twin = type(name, (RuntimeError,), {"__module__": "builtins"})(rest)
    places.stand_in(_thrown_at(error) or otherwise)(_raise, twin)
    raise twin


def failure(what: str, error: Any, thread: str = "") -> Failed:
    where = _thrown_at(error)
    lines = [source.describe(where, thread, "raised here")] if where else []
    return Failed(f"{what} died of {text(error)}", lines)


def _swallows(body: Any, offset: int) -> bool:
    """Whether a clause around that offset is sure to catch the kit's exception, and throws nothing."""
    for clause in body.ExceptionHandlingClauses:
        if (
            clause.Flags == ExceptionHandlingClauseOptions.Clause
            and clause.TryOffset <= offset < clause.TryOffset + clause.TryLength
            and clause.CatchType.IsAssignableFrom(bridge.typeof(InvalidOperationException))
        ):
            handler = bytes(body.GetILAsByteArray())[clause.HandlerOffset :][: clause.HandlerLength]
            return not any(opcode in handler for opcode in _THROWS)
    return False


def would_be_caught(at_the_latest: bool) -> bool:
    """Whether an exception out of this render call would be caught before it met native code.

    It is caught `at_the_latest` if the kit has called the sink.
    """
    for method, offset in itertools.dropwhile(lambda frame: not bridge.is_render(frame[0]), places.stack()):
        if method.Attributes.HasFlag(MethodAttributes.PinvokeImpl):
            return False
        body = method.GetMethodBody() if places.is_users(method.Module.Assembly) else None
        if body and _swallows(body, offset):
            return True
    return at_the_latest


def thread_name() -> str | None:
    name: str | None = Thread.CurrentThread.Name
    return name


def faulted_tasks(sink: Any) -> Iterator[Any]:
    """The exceptions of the tasks in a sink's fields. The runtime tells of others when it collects them."""
    cls = sink.GetType()
    while cls is not None:
        for field in cls.GetFields(bridge.ANY_INSTANCE):
            task = field.GetValue(sink) if bridge.typeof(Task).IsAssignableFrom(field.FieldType) else None
            if task is not None and task.IsFaulted:
                yield task.Exception.InnerException
        cls = cls.BaseType


def collect_tasks() -> None:
    GC.Collect()
    GC.WaitForPendingFinalizers()


def listen(died: Callable[[str, Any], None]) -> None:
    """Call `died` with the name of each thread or task that an exception ends, and with the exception."""

    def on_thread(error: Any) -> bool:
        died(f"Thread '{thread_name() or Thread.CurrentThread.ManagedThreadId}'", error)
        return True

    AppDomain.CurrentDomain.UnhandledException += lambda _, event: on_thread(event.ExceptionObject)
    TaskScheduler.UnobservedTaskException += lambda _, event: died("A task", event.Exception.InnerException)
    if SURVIVABLE:
        handler: Delegate = Func[Exception, bool](on_thread)
        _HANDLING.GetMethod("SetUnhandledExceptionHandler").Invoke(None, [handler])
