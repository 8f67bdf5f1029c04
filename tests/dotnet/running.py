"""Quicker ways to the kit than its command, which runs every scenario for many a check."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from conformance.catalogue import all_checks
from conformance.runner.scheduler import Scheduler
from conformance.settings import Settings

TIMEOUT = 60.0
"""It also limits the start of the runtime, which is slow when many start on a busy machine."""


def together(function, cases):
    """Most of a scenario is waiting."""
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(cases, pool.map(function, cases), strict=True))


def load_error(target, **arguments):
    with closing(Scheduler(Settings(target, arguments, timeout=TIMEOUT), in_process=False)) as scheduler:
        return scheduler.load().error


def run(target, check="buffers-are-valid", timeout=TIMEOUT, **arguments):
    """Run the scenario of one check in a worker, after the first run. Again, if a busy machine left doubt."""
    for _ in range(3):
        with closing(Scheduler(Settings(target, arguments, timeout=timeout), in_process=False)) as scheduler:
            assert scheduler.load().error is None
            scheduler.plan({all_checks()[check].scenario})
            while scheduler.finished != scheduler.planned:
                scheduler.advance()
        if (
            failures(scheduler)
            or scheduler.refusal
            or scheduler.records[check].finding.outcome != "inconclusive"
        ):
            break
    return scheduler


def failures(scheduler):
    records = {**scheduler.records, **scheduler.incidents}
    return {id: record.finding for id, record in records.items() if record.finding.outcome == "failed"}
