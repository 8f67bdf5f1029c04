"""Reads the command line and pytest's configuration."""

import math
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.hosts import loopback
from conformance.hosts.chromium import program
from conformance.settings import Settings

_LONGEST_SECONDS = 7 * 24 * 3600


@dataclass
class Options:
    sinks: list[Settings]
    from_command_line: bool
    reports: list[Path]
    in_process: bool


def _arguments(pairs: Iterable[str]) -> dict[str, str]:
    arguments = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise pytest.UsageError(f"A sink's argument is written name=value, not {pair!r}.")
        arguments[name.strip()] = value
    return arguments


def _seconds(option: str, value: float, least: float) -> float:
    if math.isnan(value) or not least <= value <= _LONGEST_SECONDS:
        raise pytest.UsageError(f"{option} takes {least:g} to {_LONGEST_SECONDS:,} seconds, not {value:g}.")
    return value


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape = True, ""  # a backslash is part of a Windows path
    try:
        return list(lexer)
    except ValueError as error:
        raise pytest.UsageError(f"The sinks setting cannot be read: {error} in {line!r}.") from None


def read(config: pytest.Config) -> Options:
    given, here = config.option, config.invocation_params.dir
    listed = [[target] for target in given.sink] or list(filter(None, map(_words, config.getini("sinks"))))
    browser, page_name = program.find(config) if given.sink_page == "chromium" else ("", "")
    if given.sink_loopback and (why := loopback.unavailable()):
        raise pytest.UsageError(why)
    sinks: list[Settings] = []
    for target, *own in listed:
        settings = Settings(
            target.strip(),
            _arguments([*own, *given.sink_arg]),
            str(here if given.sink else config.rootpath),
            _seconds("--sink-timeout", given.sink_timeout, 0.5),
            _seconds("--sink-soak", given.sink_soak, 0),
            given.sink_seed,
            given.sink_page,
            browser=browser,
            page_name=page_name,
            loopback=given.sink_loopback,
        )
        if settings not in sinks:
            sinks.append(settings)
    reports = [here / Path(path).expanduser() for path in given.sink_report]
    return Options(sinks, bool(given.sink), reports, given.sink_in_process)


def command(sinks: Sequence[Settings], *more: str) -> str:
    """The command that certifies these sinks again, each with the same arguments."""
    words, first, usual = ["pytest"], sinks[0], Settings("")
    words += [f"--sink={each.target}" for each in sinks]
    words += [f"--sink-arg={name}={value}" for name, value in first.arguments.items()]
    for name in ("timeout", "soak", "seed", "page"):
        if (value := getattr(first, name)) != getattr(usual, name):
            words.append(f"--sink-{name}={value}")
    words += ["--sink-loopback"] * first.loopback
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    # A sink from the configuration is found from pytest's root folder, and one after --sink from the current.
    move = "" if Path(first.folder).samefile(".") else f"{join(['cd', os.path.relpath(first.folder)])} && "
    return move + join([*words, *more])
