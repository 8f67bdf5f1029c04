"""Runs the browser, and removes every trace of it once its owner lets go, even by being killed.

A script: `keeper.py LIFELINE FOLDER COMMAND...`. The owner holds the other end of the pipe LIFELINE.
Standard input and output become the browser's debugging pipe, which it expects as descriptors 3 and 4.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress


def main(lifeline: str, folder: str, *command: str) -> None:
    os.dup2(int(lifeline), 5)
    os.dup2(0, 3)
    os.dup2(1, 4)
    browser = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=sys.stderr, pass_fds=(3, 4), process_group=0
    )
    for descriptor in (0, 1, 3, 4):  # or the owner would not notice that the browser has died
        os.close(descriptor)
    os.read(5, 1)
    with suppress(OSError):
        os.killpg(browser.pid, signal.SIGKILL)
    browser.wait()
    for _ in range(100):  # a process that is being killed may still finish writing a file
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            break
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
