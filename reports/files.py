"""Writes and reads report files. The suffix of a path chooses the format."""

import importlib
import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reports.escapes import one_line
from reports.formats import json
from reports.limits import bounded_report
from reports.model import Report

FORMATS = {".json": "json", ".html": "html", ".md": "markdown", ".xml": "junit"}
"""The module in `reports.formats` for each suffix. Each is imported only when it is needed."""

MAX_READ_BYTES = 256 * 2**20


class ReportError(Exception):
    """A report cannot be written or read. The message names the file and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message))


def check_destination(path: str | os.PathLike[str]) -> None:
    """Raises ReportError now if `write` would later. Makes missing folders, and leaves the file alone."""
    _format_of(path)
    with _writing(path) as target:
        tempfile.TemporaryFile(dir=target.parent).close()


def write(report: Report, path: str | os.PathLike[str]) -> None:
    """Replaces the file in one step: a reader sees the old report or the new one, never a part."""
    renderer = importlib.import_module(f"reports.formats.{_format_of(path)}")
    content = renderer.render(bounded_report(report)).encode()
    with _writing(path) as target:
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Report:
    """Reads a JSON report of this release or an earlier one."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_READ_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ReportError(f"cannot read {path}: {_cause(error)}") from None
    if len(data) > MAX_READ_BYTES:
        raise ReportError(f"{path} is over {MAX_READ_BYTES // 2**20} MiB, the limit for a report")
    try:
        return bounded_report(json.parse(data))
    except ValueError as error:
        is_rendering = FORMATS.get(Path(path).suffix.lower(), "json") != "json"
        raise ReportError(f"{path} {error}" + ". Only a JSON report can be read" * is_rendering) from None


def _format_of(path: str | os.PathLike[str]) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in FORMATS:
        raise ReportError(f"cannot write a report to {path}: its suffix must be one of {', '.join(FORMATS)}")
    return FORMATS[suffix]


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives the file that `path` stands for, in a folder that exists, and explains what goes wrong."""
    try:
        target = Path(os.path.realpath(os.path.expanduser(path)))
        with suppress(FileNotFoundError):
            mode = target.stat().st_mode
            if not stat.S_ISREG(mode):
                raise OSError("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
            if not os.access(target, os.W_OK):
                raise OSError("it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield target
    except (OSError, ValueError) as error:
        raise ReportError(f"cannot write a report to {path}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
