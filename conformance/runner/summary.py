"""The end of a run in the terminal."""

from collections.abc import Sequence
from pathlib import Path

import pytest

from reports import text, wording
from reports.escapes import one_line, visible
from reports.model import CheckResult, SinkResult

_COLOURS = {"conformant": "green", "nonconformant": "red", "incomplete": "yellow"}


def _inconclusive(sink: SinkResult) -> list[str]:
    """Each reason once. pytest has already shown the failures."""
    by_reason: dict[str, list[CheckResult]] = {}
    for check in sink.checks:
        if check.outcome == "inconclusive":
            by_reason.setdefault(check.message, []).append(check)
    lines = []
    for reason, (first, *others) in sorted(
        by_reason.items(), key=lambda each: each[0].startswith("Not judged")
    ):
        more = f" and {len(others)} more" if others else ""
        lines.append(visible(f"INCONCLUSIVE {first.id}{more}: {reason}"))
        lines += filter(None, (text.source_lines(first.lines), visible(first.stacks), visible(first.output)))
    return [*lines, ""] if lines else []


def write_summary(
    terminal: pytest.TerminalReporter,
    sinks: Sequence[SinkResult],
    written: Sequence[Path],
    errors: Sequence[str],
) -> None:
    for sink, label in zip(sinks, wording.labels(sinks), strict=True):
        terminal.section(one_line(f"conformance of {label}"))
        *table, verdict = text.summary(sink)
        for line in (*_inconclusive(sink), *table):
            terminal.line(line)
        terminal.line(verdict, bold=True, **{_COLOURS[sink.verdict]: True})
    if len(sinks) > 1:
        terminal.section("conformance of all sinks")
        for line in text.matrix(sinks):
            terminal.line(line)
    for path in written:
        terminal.line(one_line(f"Report: {path}"))
    for error in errors:
        terminal.line(one_line(f"ERROR: {error}"), red=True)
