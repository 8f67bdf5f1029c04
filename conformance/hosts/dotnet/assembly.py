"""Loads a user's dll, and finds what makes the sink in it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from System import BadImageFormatException, Environment, IntPtr, InvalidOperationException, TypeLoadException
from System import Exception as ManagedError
from System.Reflection import ReflectionTypeLoadException
from System.Runtime.InteropServices import NativeLibrary
from System.Runtime.Loader import AssemblyDependencyResolver, AssemblyLoadContext

from conformance.hosts.dotnet import bridge, places
from conformance.runner.target import LoadError, suggestion

_LISTED = 12


def load(path: Path) -> Any:
    """Into a context of its own, with what its deps.json lists and what is in its folder."""
    try:
        listed = AssemblyDependencyResolver(str(path))
    except InvalidOperationException as error:
        raise LoadError(f"its deps.json cannot be read. Build it again. {error.Message}") from None

    def managed(context: Any, name: Any) -> Any:
        found = Path(listed.ResolveAssemblyToPath(name) or path.with_name(f"{name.Name}.dll"))
        return context.LoadFromAssemblyPath(str(found)) if found.is_file() else None

    def native(_: Any, name: str) -> Any:
        found = listed.ResolveUnmanagedDllToPath(name)
        return NativeLibrary.Load(found) if found else IntPtr.Zero

    context = AssemblyLoadContext(places.CONTEXT, False)
    context.Resolving += managed
    context.ResolvingUnmanagedDll += native
    try:
        return context.LoadFromAssemblyPath(str(path))
    except ManagedError as error:
        what = (
            "is not a .NET assembly that can run here"
            if isinstance(error, BadImageFormatException)
            else "cannot be loaded"
        )
        raise LoadError(
            f"{path} {what}. Give the dll that dotnet build puts under bin/. {error.Message.strip()}"
        ) from None


def unloadable(path: Path, error: Any) -> LoadError:
    cause = error.Message.strip()
    if "'System.Runtime," in cause:
        advice = f"It was built for a newer .NET than {Environment.Version}. Install that runtime."
    else:
        advice = f"Put what it depends on in {path.parent}, as dotnet publish does."
    return LoadError(f"{path.name} needs something that cannot be loaded. {advice} {cause}")


def _name(cls: Any) -> str:
    return str(cls.FullName).replace("+", ".")


def _looks_like_a_sink(cls: Any) -> bool:
    owners = [cls, *cls.GetInterfaces()]
    return any(method.Name in ("Start", "Pump") for each in owners for method in each.GetMethods())


def _can_be_built(cls: Any) -> bool:
    return not (cls.IsAbstract or cls.ContainsGenericParameters)


def _classes(assembly: Any) -> dict[str, Any]:
    try:
        loaded = assembly.GetTypes()
    except ReflectionTypeLoadException as partly:
        loaded = partly.Types
    return {_name(cls): cls for cls in loaded if cls is not None}


def _find(assembly: Any, name: str) -> Any:
    """A class, which may be nested. Raises a managed exception if it is there, but cannot be loaded."""
    for nested in range(name.count(".") + 1):
        with suppress(TypeLoadException):
            return assembly.GetType("+".join(name.rsplit(".", nested)), True)
    return None


def _no_such_sink(assembly: Any, problem: str, name: str) -> LoadError:
    sinks = [key for key, cls in _classes(assembly).items() if _can_be_built(cls) and _looks_like_a_sink(cls)]
    namesakes = [each for each in sinks if each.rpartition(".")[2] == name.rpartition(".")[2]]
    near = f" Did you mean {namesakes[0]}?" if namesakes else suggestion(name, sinks)
    listed = ", ".join(sorted(sinks)[:_LISTED]) + ", ..." * (len(sinks) > _LISTED)
    return LoadError(f"{problem}{near} " + (f"Its sinks are: {listed}." if sinks else "It holds no sink."))


def makers(assembly: Any, name: str) -> list[Any]:
    """The constructors of the class with that name, or the overloads of the static method."""
    file = Path(assembly.Location).name
    if (cls := _find(assembly, name)) is None:
        owner, _, method = name.rpartition(".")
        cls = _find(assembly, owner) if owner else None
        if found := [
            each for each in (cls.GetMethods(bridge.ANY_STATIC) if cls else ()) if each.Name == method
        ]:
            return found
        raise _no_such_sink(assembly, f"{file} has no class named {name!r}.", name)
    if not _can_be_built(cls):
        raise _no_such_sink(assembly, f"{name} is abstract, static or generic, so it cannot be built.", name)
    if not _looks_like_a_sink(cls):
        raise _no_such_sink(assembly, f"{name} is not a sink: it has neither Start nor Pump.", name)
    return list(cls.GetConstructors(bridge.ANY_INSTANCE))
