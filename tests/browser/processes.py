"""Finds the processes of a browser that a test has started."""

import time
from contextlib import suppress

import psutil


def working_in(folder):
    """Every live process whose working folder is under `folder`, as all of the kit's browser's are."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(folder)):
                found.append(process)
    return found


def browser_in(folder):
    """The browser under `folder`, but not its keeper or its crash reporter, which must see it end."""
    found = []
    for process in working_in(folder):
        with suppress(psutil.Error):
            if not any(word.endswith(("keeper.py", "crashpad_handler")) for word in process.cmdline()):
                found.append(process)
    return found


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def eventually(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
