"""Results as plain text, for a terminal. No control character of a sink's gets through."""

from collections.abc import Sequence

from reports import wording
from reports.escapes import one_line, visible
from reports.model import RULES, CheckResult, Report, SinkResult, SourceLine
from reports.wording import STATUSES, Status

_CELLS: dict[Status, str] = {
    "failed": "FAIL",
    "waived": "waived",
    "inconclusive": "inconclusive",
    "not_run": "not run",
    "passed": "pass",
    "not_applicable": "n/a",
}


def summary(sink: SinkResult) -> list[str]:
    """One row a rule, then what was not examined, the waivers and the verdict."""
    lines = columns(
        [
            [wording.rule_name(each.rule), RULES[each.rule], _CELLS[each.status], each.counts]
            for each in wording.by_rule(sink)
        ]
    )
    if sink.not_examined:
        lines += ["Not examined:", *(f"  - {one_line(note)}" for note in sink.not_examined)]
    waived = [check for check in sink.checks if wording.status(check) == "waived"]
    lines += [one_line(f"Waived: {check.id}: {check.waiver}") for check in waived]
    return [*lines, f"Verdict: {one_line(sink.name)} is {wording.verdict(sink)}: {wording.counts(sink)}"]


def matrix(sinks: Sequence[SinkResult]) -> list[str]:
    """One row a sink, one column a rule."""
    rows = [
        [one_line(label), wording.verdict(sink), *(_CELLS[each.status] for each in wording.by_rule(sink))]
        for label, sink in zip(wording.labels(sinks), sinks, strict=True)
    ]
    return columns([["Sink", "Verdict", *(rule.capitalize() for rule in RULES)], *rows])


def failure(check: CheckResult) -> str:
    """Which rule, what happened, where, the usual fix, and how to see it again."""
    parts = [f"{wording.rule_heading(check.rule)}\n{one_line(check.id)} {STATUSES[wording.status(check)]}"]
    if check.title:
        parts[0] += f". Required: {one_line(check.title)}"
    parts.append(_indented(check.message))
    sections = {
        "Waived because": _indented(check.waiver or ""),
        "In this order" if wording.is_interleaving(check.lines) else "Where": source_lines(check.lines),
        "Measured": _indented(measurements(check)),
        "Stacks": _indented(check.stacks),
        "The sink printed": _indented(check.output, "  | "),
        "Usual fix": _indented(check.fix),
        "Repeat with": _indented(check.command),
    }
    return "\n\n".join(parts + [f"{name}:\n{body}" for name, body in sections.items() if body])


def whole(report: Report) -> list[str]:
    """A saved report: the verdict, then one sink's problems and summary, or the matrix of several."""
    lines = [f"{wording.overall(report).capitalize()}. {wording.overview(report)}", ""]
    if len(report.sinks) != 1:
        return lines + matrix(report.sinks)
    for group in wording.problems(report.sinks[0]):
        lines += [failure(group[0]), ""]
        lines += [one_line(wording.likewise(group)), ""] if group[1:] else []
    return lines + summary(report.sinks[0])


def source_lines(lines: Sequence[SourceLine]) -> str:
    numbered = wording.is_interleaving(lines)
    rows = []
    for number, line in enumerate(lines, 1):
        words = [f"{number}." * numbered, line.thread and f"[{line.thread}]", wording.place(line)]
        rows.append("  " + " ".join(filter(None, [*words, line.note and f"({line.note})"])))
        rows += [f"       {line.source.strip()}"] if line.source else []
    return "\n".join(map(one_line, rows))


def measurements(check: CheckResult) -> str:
    return "\n".join(f"{one_line(name)}: {wording.figure(x)}" for name, x in check.measurements.items())


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _indented(text: str, prefix: str = "  ") -> str:
    return "\n".join((prefix + line).rstrip() for line in visible(text).rstrip().splitlines())
