"""Whose code a frame runs, and which line to show for it."""

import ast
import enum
import functools
import inspect
import linecache
import os
import re
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import TypeAlias

from reports.model import SourceLine

Place: TypeAlias = tuple[str, int, str]
"""A file, a line and a function."""

_KIT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = (os.path.dirname(os.__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_own_roots: list[str] = []


class Origin(enum.IntEnum):
    """In the order in which code is blamed."""

    USER = 0
    LIBRARY = 1
    STANDARD = 2
    KIT = 3


@functools.cache
def origin(filename: str) -> Origin:
    if filename.startswith(_KIT):
        return Origin.KIT
    if filename.startswith(tuple(_own_roots)):
        return Origin.USER
    if "site-packages" in filename or "dist-packages" in filename:
        return Origin.LIBRARY
    if filename.startswith(_STANDARD):
        return Origin.STANDARD
    return Origin.LIBRARY if filename.startswith("<") else Origin.USER


def claim(root: str) -> None:
    """Count a file or folder as the user's own, even if it is installed among libraries."""
    _own_roots.append(root)
    origin.cache_clear()


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def place(frame: FrameType) -> Place:
    return frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno, frame.f_code.co_name


def describe(where: Place, thread: str = "", note: str = "") -> SourceLine:
    file, line, function = where
    return SourceLine(file, line, function, linecache.getline(file, line).strip(), thread, note)


def culprit(stack: Iterable[Place]) -> Place | None:
    """The innermost line of the user's in a stack (innermost first), or failing that of a library's."""
    outside: list[Place] = []
    for where in stack:
        if origin(where[0]) is not Origin.KIT:
            outside.append(where)
        elif any(origin(each[0]) < Origin.STANDARD for each in outside):
            break  # the kit called the sink from here
        else:
            outside.clear()  # the kit's own use of the standard library
    return min(outside, key=lambda where: origin(where[0]), default=None)


def blame(stack: FrameType | Iterable[Place] | None, thread: str = "", note: str = "") -> list[SourceLine]:
    """The line to show for a stack, if it has one outside the kit."""
    where = culprit(map(place, frames(stack)) if stack is None or isinstance(stack, FrameType) else stack)
    return [describe(where, thread, note)] if where else []


def raised_at(error: BaseException, thread: str = "") -> list[SourceLine]:
    entries = reversed(traceback.extract_tb(error.__traceback__))
    return blame([(each.filename, each.lineno or 0, each.name) for each in entries], thread, "raised here")


def headline(error: BaseException) -> str:
    parts = traceback.format_exception_only(error)
    if isinstance(error, SyntaxError):  # whose name comes last, after the line
        parts.insert(0, parts.pop())
    return "".join(parts).strip()


def without_kit_frames(printed: str) -> str:
    """What a sink printed, less the kit's own entries in any traceback."""
    return re.sub(rf'(?m)^  File "{re.escape(_KIT)}.*\n(    .*\n)*', "", printed)


def _defines(node: ast.AST, member: str) -> bool:
    match node:
        case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
            return name == member
        case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
            return name == member
    return False


@functools.singledispatch
def definition(owner: object, member: str) -> list[SourceLine]:
    """Where an object's class defines or assigns a member, for a fault that no single line commits."""
    classes = []
    for cls in type(owner).__mro__:
        try:
            file = inspect.getfile(cls)
            if origin(file) >= Origin.STANDARD:
                continue
            lines, first = inspect.getsourcelines(cls)
            tree = ast.parse("".join(["if True:\n" if lines[0][0].isspace() else "\n", *lines]))
        except (OSError, TypeError, SyntaxError):
            continue
        classes.append(describe((file, first, cls.__name__)))
        found = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.stmt | ast.expr) and _defines(node, member)
        ]
        if node := min(found, key=lambda each: each.lineno, default=None):
            function = member if isinstance(node, ast.FunctionDef) else cls.__name__
            return [describe((file, first + node.lineno - 2, function))]
    return classes[:1]
