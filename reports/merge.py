"""Joins the reports of several runs into one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reports.model import Report


def merge(reports: Sequence[tuple[str, Report]]) -> Report:
    """One report of all the sinks. Each keeps the record of its own run, under the label given for it."""
    sinks = [
        replace(sink, run=sink.run or replace(report.run_of(sink), label=label))
        for label, report in reports
        for sink in report.sinks
    ]
    # A run that reached no sink would otherwise leave no trace, and the rest might pass for the whole.
    return Report(sinks, interrupted=any(report.interrupted or not report.sinks for _, report in reports))


def file_labels(paths: Sequence[str]) -> list[str]:
    """The part of each path that differs: `out/linux/report.json` beside `out/mac/report.json` is `linux`."""
    parts = [Path(os.path.splitext(os.path.abspath(path))[0]).parts for path in paths]
    for end in (0, -1):
        while all(len(each) > 1 for each in parts) and len({each[end] for each in parts}) == 1:
            parts = [each[1:] if end == 0 else each[:-1] for each in parts]
    return ["/".join(each) for each in parts]
