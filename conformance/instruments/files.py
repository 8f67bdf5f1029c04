"""Ways to see file access: the calls that make it, and the positions that it moves."""

import gc
import io
import os
import re
import stat
import weakref
from contextlib import suppress
from types import FrameType
from typing import Any

import psutil

_OS_CALLS = frozenset(
    {
        *("stat", "lstat", "fstat", "statvfs", "fstatvfs", "access", "readlink", "listdir", "scandir"),
        *("mkdir", "rmdir", "remove", "unlink", "rename", "replace", "link", "symlink", "chmod", "chown"),
        *("utime", "truncate", "ftruncate", "fsync", "fdatasync", "sync", "posix_fallocate"),
        *("pread", "preadv", "pwrite", "pwritev", "getxattr", "setxattr", "listxattr"),
        *("_path_exists", "_path_isdir", "_path_isfile", "_path_islink"),
    }
)
AUDIT_EVENTS = frozenset({"open", "sqlite3.connect", *(f"os.{name}" for name in _OS_CALLS)})
_FILE_METHODS = ("read", "write", "flush", "seek", "tell", "truncate", "peek", "close")
_DESCRIPTORS_SEARCHED = 256
# ALSA writes a notice in pieces, so the last one may lack its end.
_UNDERRUN_NOTICES = re.compile(rb"(ALSA lib \S+ (\[\S+\] )?(underrun occurred\n|(underrun occurred)?\Z))+")
_LONGEST_NOTICE = 200


def _is_file(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def _name(descriptor: int) -> str:
    if descriptor in (1, 2):
        return "standard output" if descriptor == 1 else "standard error"
    paths = [each.path for each in psutil.Process().open_files() if each.fd == descriptor]
    return paths[0] if paths else "an open file"


def _underrun_notice(descriptor: int, begin: int, end: int) -> bool:
    """ALSA prints one as it is handed samples after a late block, which no sink can prevent."""
    with suppress(OSError), open(f"/proc/self/fd/{descriptor}", "rb") as file:
        file.seek(before := max(0, begin - _LONGEST_NOTICE))
        begun = b"".join(re.findall(rb"ALSA lib .*\Z", file.read(begin - before)))
        size = end - begin
        return 0 < size < 100 * _LONGEST_NOTICE and bool(_UNDERRUN_NOTICES.fullmatch(begun + file.read(size)))
    return False


def access_by(function: Any) -> str | None:
    """What a call to a built-in function does to a file. Pipes, sockets and device nodes are not files."""
    owner, name = getattr(function, "__self__", None), function.__name__
    if function is print:
        return "calls print"
    if name in _OS_CALLS and getattr(function, "__module__", None) in ("posix", "nt"):
        return f"calls os.{name}"
    if isinstance(owner, io.IOBase) and name.startswith(_FILE_METHODS) and not name.endswith("able"):
        with suppress(OSError, ValueError):  # in memory, or closed
            if owner.fileno() in (1, 2) or _is_file(owner.fileno()):
                return f"calls {name} on {_name(owner.fileno())}"
    return None


def makes_a_log_record(frame: FrameType) -> bool:
    """Whichever handlers there are today, the game may give the logger one that writes."""
    return frame.f_code.co_qualname == "LogRecord.__init__" and frame.f_globals["__name__"] == "logging"


class OpenFiles:
    """Notices reads and writes that native code makes, by the position of each open file."""

    def __init__(self) -> None:
        self._descriptors: list[int] = []
        self._buffered: list[weakref.ref[io.BufferedIOBase]] = []
        for descriptor in range(_DESCRIPTORS_SEARCHED):
            with suppress(OSError):
                if _is_file(descriptor):
                    self._descriptors.append(descriptor)
        for each in gc.get_objects():
            if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedReader, io.BufferedRandom):
                with suppress(OSError, ValueError):
                    if each.fileno() in self._descriptors:
                        self._follow(each)

    def _follow(self, file: Any) -> None:
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(write_through=True)  # into the buffer below it, where a write shows
        else:
            self._buffered.append(weakref.ref(file))

    def positions(self) -> dict[tuple[int, bool], int]:
        """By descriptor, as the system sees it and as its buffer does."""
        found = {}
        for descriptor in self._descriptors:
            try:  # noqa: SIM105 - `suppress` would double the cost of watching a line
                found[descriptor, False] = os.lseek(descriptor, 0, os.SEEK_CUR)
            except OSError:
                pass
        for reference in self._buffered:
            with suppress(OSError, ValueError, RuntimeError):
                if file := reference():
                    found[file.fileno(), True] = file.tell()
        return found

    def moved(self, before: dict[tuple[int, bool], int]) -> int | None:
        """The descriptor of a file whose position has changed."""
        now = self.positions()
        for key in now if now != before else ():
            if before.get(key, now[key]) != now[key] and not _underrun_notice(key[0], before[key], now[key]):
                return key[0]
        return None

    def access_to(self, descriptor: int) -> str | None:
        """What a move means, unless a child process shares the file and so could have made it."""
        with suppress(psutil.Error, OSError):
            ours = os.fstat(descriptor)
            for child in psutil.Process().children(recursive=True):
                if any(os.path.samestat(ours, os.stat(each.path)) for each in child.open_files()):
                    self._descriptors = [each for each in self._descriptors if each != descriptor]
                    return None
            return f"reads or writes {_name(descriptor)}"
        return None
