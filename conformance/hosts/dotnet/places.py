"""Finds managed code in its C# source, and lets a Python frame stand in for it.

The kit blames lines by Python frames: in its instruments, in tracebacks, and in the stacks of a hung worker.
A frame that bears a C# file, line and method therefore makes every one of them point at the C#.
"""

import builtins
import functools
import linecache
import types
from collections.abc import Callable
from typing import Any

from System import BadImageFormatException, Func, String
from System.Diagnostics import StackTrace
from System.IO import File, IOException, Stream
from System.Reflection.Metadata.Ecma335 import MetadataTokens
from System.Reflection.PortableExecutable import PEReader
from System.Runtime.Loader import AssemblyLoadContext

from conformance.instruments.source import Place

CONTEXT = "audiosink"
"""The name of each load context that holds a user's assemblies."""
UNKNOWN: Place = ("<managed code>", 0, "")


@functools.cache
def is_users(assembly: Any) -> bool:
    context = AssemblyLoadContext.GetLoadContext(assembly)
    return context is not None and context.Name == CONTEXT and bool(assembly.Location)


@functools.cache
def _symbols(path: str) -> tuple[Any, Any] | None:
    """The reader of an assembly's portable pdb, beside or inside it, and the owner of its memory."""
    opener = Func[String, Stream](lambda pdb: File.OpenRead(pdb) if File.Exists(pdb) else None)
    try:
        found, provider, _ = PEReader(File.OpenRead(path)).TryOpenAssociatedPortablePdb(path, opener)
    except (BadImageFormatException, IOException):
        return None
    return (provider.GetMetadataReader(), provider) if found else None


@functools.cache
def place(method: Any, offset: int = 0) -> Place:
    """The line of an IL offset. Without a pdb, it is line 0 of the dll."""
    file, line = method.Module.Assembly.Location, 0
    if symbols := _symbols(file):
        reader, row = symbols[0], MetadataTokens.MethodDebugInformationHandle(method.MetadataToken & 0xFFFFFF)
        points = reader.GetMethodDebugInformation(row).GetSequencePoints().GetEnumerator()
        while points.MoveNext() and ((point := points.Current).Offset <= offset or not line):
            if not point.IsHidden:
                file, line = reader.GetString(reader.GetDocument(point.Document).Name), point.StartLine
    owner = method.DeclaringType
    while owner is not None and owner.Name.startswith("<") and owner.DeclaringType is not None:
        owner = owner.DeclaringType  # the compiler's class for a lambda or an async method
    return file, line, f"{owner.Name if owner else ''}.{method.Name.rpartition('.')[2]}"


def definition(method: Any) -> Place:
    """A method's first line. A debug build says that this is its opening brace."""
    file, line, name = place(method)
    return file, line - (line > 1 and linecache.getline(file, line).strip() == "{"), name


def stack(error: Any = None) -> list[tuple[Any, int]]:
    """The methods and IL offsets of an exception's stack, or else this thread's, innermost first."""
    frames = (StackTrace(False) if error is None else StackTrace(error, False)).GetFrames()
    return [(method, each.GetILOffset()) for each in frames if (method := each.GetMethod()) is not None]


def culprit(frames: list[tuple[Any, int]]) -> Place | None:
    """The innermost of the user's lines, or failing that of the user's methods."""
    own = [place(method, offset) for method, offset in frames if is_users(method.Module.Assembly)]
    return min(own, key=lambda where: not where[1], default=None)


_CALL = (lambda function, *args: function(*args)).__code__


@functools.cache
def stand_in(where: Place) -> Callable[..., Any]:
    """A function that calls its first argument with the others, from a frame that seems to be at `where`."""
    file, line, name = where
    code = _CALL.replace(co_filename=file, co_firstlineno=line, co_name=name, co_qualname=name)
    return types.FunctionType(code, {"__builtins__": builtins})
