"""Finds the browser before the run, or says what is missing."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

VARIABLE = "AUDIOSINK_CHROMIUM"
SETTING = "sink_chromium"
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_VERSION = re.compile(r"^[A-Za-z ]+ \d+\.\d+\.\d+\.\d+", re.MULTILINE)
_VERSION_SECONDS = 60


def find(config: pytest.Config) -> tuple[str, str]:
    """The program's path, and the name of a page in it, which includes its version."""
    if sys.platform == "win32":
        raise _error("does not work on Windows. Use the simulated page, or run it in WSL.")
    if importlib.util.find_spec("websockets") is None:
        raise _error("needs the extra 'browser'. Install it, or just its package: pip install websockets")
    program = _chosen(config) or next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        raise _error(
            f"found none of {', '.join(_NAMES)} on PATH. Install Chromium (on Debian: apt install chromium), "
            f"or give its path in the environment variable {VARIABLE} or the pytest setting {SETTING}."
        )
    return os.path.abspath(program), f"{_version(program)} page"


def _error(why: str) -> pytest.UsageError:
    return pytest.UsageError(f"--sink-page=chromium {why}")


def _chosen(config: pytest.Config) -> str | None:
    for source, text, folder in (
        (VARIABLE, os.environ.get(VARIABLE, ""), config.invocation_params.dir),
        (SETTING, config.getini(SETTING), config.rootpath),
    ):
        if given := text.strip().strip("\"'"):
            path = Path(folder, os.path.expanduser(given)) if os.sep in given else given
            if program := shutil.which(path):
                return str(program)
            raise _error(f"cannot run {given!r}, which {source} names: there is no such executable file.")
    return None


def _version(program: str) -> str:
    try:
        done = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _error(f"cannot run {program}: {error}") from None
    if version := _VERSION.search(done.stdout):
        return version[0]
    said = (done.stdout + done.stderr).strip()[-300:]
    raise _error(
        f"cannot use {program}: asked for its version, it said {said!r}. Name Chromium in {VARIABLE}."
    )
