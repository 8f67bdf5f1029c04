"""Kills a process with all its descendants, even if they are busy starting more."""

from contextlib import suppress

import psutil

from conformance.instruments import clock

_DYING_SECONDS = 2.0


def kill(head: psutil.Process) -> None:
    """When this returns, none of them is still writing files."""
    family: set[psutil.Process] = set()
    found = {head}
    while found:  # a child that is born just before its parent is killed could not be found afterwards
        for each in found:
            with suppress(psutil.Error):
                each.suspend()
        family |= found
        try:
            found = set(head.children(recursive=True)) - family
        except psutil.Error:
            break
    for each in family:
        with suppress(psutil.Error):
            each.kill()
    clock.wait_for(lambda: all(map(_dead, family)), _DYING_SECONDS)


def _dead(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True
