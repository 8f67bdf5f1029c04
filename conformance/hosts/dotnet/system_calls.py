"""Sees the runtime touch a file or allocate native memory, on the thread that does it. Linux only.

The base class library makes all such calls through libSystem.Native, whose imports from libc are redirected.
"""

import ctypes
import functools
import mmap
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from System.Runtime.InteropServices import RuntimeEnvironment

from conformance.hosts.page import HostError

AVAILABLE = sys.platform == "linux" and sys.maxsize > 2**32

_BY_PATH = (
    *("open", "opendir", "stat", "lstat", "xstat", "lxstat", "access", "readlink", "realpath"),
    *("mkdir", "rmdir", "unlink", "rename", "link", "symlink", "chmod"),
)
_BY_DESCRIPTOR = (
    *("read", "write", "pread", "pwrite", "preadv", "pwritev"),
    *("lseek", "fstat", "fxstat", "fsync", "ftruncate"),
)
_ALLOCATING = ("malloc", "calloc", "realloc", "aligned_alloc")
_VERSIONED = ("xstat", "lxstat", "fxstat")  # old names, which take a version first

_PLTRELSZ, _STRTAB, _SYMTAB, _JMPREL = 2, 5, 6, 23
_ENTRY = 24  # bytes, of a symbol and of a relocation
_Word = ctypes.c_uint64
_Function = ctypes.CFUNCTYPE(_Word, *[_Word] * 5, use_errno=True)

_listeners: list[tuple[Callable[[], bool], Callable[[str, str], None]]] = []


def _imports(path: str) -> Iterator[tuple[str, Any]]:
    """The name of each function that a loaded ELF library imports, and the word that holds its address."""
    base, _, dynamic = (_Word * 3).from_address(ctypes.CDLL(path)._handle)  # a handle is a link_map
    tags = {}
    while (entry := (_Word * 2).from_address(dynamic))[0]:
        tags[entry[0]], dynamic = entry[1], dynamic + 16
    # glibc has made these absolute, and musl has not.
    strings, symbols, first = (tags[tag] + base * (tags[tag] < base) for tag in (_STRTAB, _SYMTAB, _JMPREL))
    for relocation in range(first, first + tags[_PLTRELSZ], _ENTRY):
        offset, info = (_Word * 2).from_address(relocation)
        name = ctypes.c_uint32.from_address(symbols + _ENTRY * (info >> 32)).value
        yield ctypes.string_at(strings + name).decode(), _Word.from_address(base + offset)


def _file_name(descriptor: int) -> str | None:
    """Pipes, sockets and device nodes are not files."""
    with suppress(OSError):
        if any(os.path.sameopenfile(descriptor, standard) for standard in (1, 2)):
            return "the console"
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.readlink(f"/proc/self/fd/{descriptor}")
    return None


def _meaning(name: str, args: tuple[int, ...]) -> tuple[str, str] | None:
    if name in _ALLOCATING:
        return "allocation", f"allocates native memory with {name}"
    subject = args[name in _VERSIONED]
    if name in _BY_PATH:
        file: str | None = ctypes.string_at(subject).decode(errors="replace")
    else:
        file = _file_name(ctypes.c_int(subject).value)
    return ("file", f"calls {name.replace('xstat', 'stat')} on {file}") if file else None


def _spy(name: str, original: Callable[..., int]) -> Any:
    def spy(*args: int) -> int:
        try:
            for wanted, tell in _listeners:
                if wanted() and (meaning := _meaning(name, args)):
                    tell(*meaning)
        finally:
            result = original(*args)
        return result

    return _Function(spy)


@functools.cache
def _redirections() -> list[tuple[Any, int, Any]]:
    """Each word, its own value and its spy. Spies are kept for good, since a thread may still be in one."""
    found = []
    for symbol, word in _imports(
        os.path.join(RuntimeEnvironment.GetRuntimeDirectory(), "libSystem.Native.so")
    ):
        name = symbol.removeprefix("__").removesuffix("64")
        if name in (*_BY_PATH, *_BY_DESCRIPTOR, *_ALLOCATING):
            page = ctypes.c_void_p(ctypes.addressof(word) & -mmap.PAGESIZE)
            if ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE):
                raise HostError("The system does not let the kit watch the runtime's file access.")
            found.append((word, word.value, _spy(name, _Function(word.value))))
    return found


@contextmanager
def watching(wanted: Callable[[], bool], tell: Callable[[str, str], None]) -> Iterator[None]:
    """On a thread that is `wanted`, `tell` gets `file` or `allocation` for each call, and what it does."""
    redirections = _redirections() if AVAILABLE else []
    _listeners[:] = [(wanted, tell)]
    for word, _, spy in redirections:
        word.value = ctypes.cast(spy, ctypes.c_void_p).value
    try:
        yield
    finally:
        for word, original, _ in redirections:
            word.value = original
        _listeners.clear()
