"""GitHub-flavoured Markdown, for a pull request or a CI job summary."""

import re
from collections.abc import Iterator

from reports import text, wording
from reports.escapes import one_line, visible
from reports.model import RULES, CheckResult, Report, Run, SinkResult
from reports.wording import STATUSES, Status

_ICONS: dict[Status, str] = {
    "failed": "❌",
    "waived": "⚠️",
    "inconclusive": "❓",
    "not_run": "⏸️",
    "passed": "✅",
    "not_applicable": "\N{HEAVY MINUS SIGN}",
}
_VERDICT_ICONS = {"conformant": "✅", "nonconformant": "❌", "incomplete": "❓"}

# Forges turn addresses, mentions, references and emoji names into links or pictures, even when they are
# escaped. Only code is left alone.
_LINKED = re.compile(r"@|[#!]\d|:\S*[:/]|www\.|GH-\d", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+=.)])")


def render(report: Report) -> str:
    labels = wording.labels(report.sinks)
    blocks = [f"# {_VERDICT_ICONS[report.verdict]} {wording.overall(report).capitalize()}"]
    subject = _code(labels[0]) if len(labels) == 1 else f"{len(labels)} sinks"
    blocks.append(f"Audio sink conformance of {subject}: {report.verdict}. {wording.overview(report)}")
    if len(labels) > 1:
        blocks.append(_matrix(labels, report.sinks))
    for label, sink in zip(labels, report.sinks, strict=True):
        if len(labels) > 1:
            blocks.append(f"## {_code(label)}: {wording.verdict(sink)}")
        blocks += _sink(sink, report.run_of(sink), "###" if len(labels) > 1 else "##")
    allowances = [f"- **{wording.rule_name(rule)}.** {words}" for rule, words in wording.ALLOWANCES.items()]
    blocks.append(_details("Allowances", [wording.ALLOWANCES_PREFACE, "\n".join(allowances)]))
    return "\n\n".join(blocks) + "\n"


def _matrix(labels: list[str], sinks: list[SinkResult]) -> str:
    rows = [
        [
            _code(label).replace("|", r"\|"),
            f"**{wording.verdict(sink)}**",
            *(_badge(each.status) for each in wording.by_rule(sink)),
        ]
        for label, sink in zip(labels, sinks, strict=True)
    ]
    return _table(["Sink", "Verdict", *map(wording.rule_name, RULES)], rows)


def _sink(sink: SinkResult, run: Run, heading: str) -> Iterator[str]:
    rules = wording.by_rule(sink)
    rows = [[wording.rule_heading(each.rule), _badge(each.status), each.counts] for each in rules]
    yield _table(["Rule", "Outcome", "Checks"], rows)
    for group in wording.problems(sink):
        check = group[0]
        yield f"{heading} {_badge(wording.status(check))}: {_code(check.id)}"
        yield from _problem(check)
        if group[1:]:
            yield _prose(wording.likewise(group))
    evidence = []
    for each in rules:
        items = [*map(_evidence, each.checks), *(f"- {_badge('not_run')} {_code(id)}" for id in each.not_run)]
        evidence += [f"**{wording.rule_heading(each.rule)}**", "\n".join(items)] if items else []
    yield _details("Every check, with its evidence", evidence)
    facts = wording.sink_facts(sink) + wording.run_facts(run)
    yield _details("What was judged", ["\n".join(f"- {name}: {_code(value)}" for name, value in facts)])
    notes = [wording.hearing(sink), *wording.not_judged(sink)]
    yield f"{heading} Limits of this verdict"
    yield "\n".join(f"- {_prose(note)}" for note in notes)


def _problem(check: CheckResult) -> Iterator[str]:
    yield f"**{wording.rule_heading(check.rule)}.**" + f" Required: {_prose(check.title)}" * bool(check.title)
    yield _fence(check.message)
    if wording.status(check) == "waived":
        yield f"**Waived because:** {_prose(check.waiver or '')}"
    if check.lines:
        yield "**In this order:**" if wording.is_interleaving(check.lines) else "**Where:**"
        yield _fence(text.source_lines(check.lines))
    if check.fix:
        yield f"**Usual fix:** {_prose(check.fix)}"
    if check.command:
        yield "**Repeat with:**"
        yield _fence(check.command)
    for name, body in {"Stacks": check.stacks, "What the sink printed": check.output}.items():
        if body:
            yield _details(name, [_fence(body)])


def _evidence(check: CheckResult) -> str:
    """A problem's message stands above, in full."""
    words = check.message if check.outcome in ("passed", "not_applicable") else ""
    lines = [f"- {_badge(wording.status(check))} {_code(check.id)} {_prose(check.title)}".rstrip()]
    lines += [
        f"  - {_prose(line)}" for line in [words, *text.measurements(check).splitlines()] if line.strip()
    ]
    return "\n".join(lines)


def _badge(status: Status) -> str:
    return f"{_ICONS[status]} {STATUSES[status]}"


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def _details(summary: str, blocks: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def _prose(words: str) -> str:
    """One line of running text in which nothing is markup."""
    safe = [
        _code(word) if _LINKED.search(word) else _MARKUP.sub(r"\\\g<0>", word)
        for word in visible(words).split()
    ]
    return _LIST_MARKER.sub(r"\1\\\2", " ".join(safe))


def _code(words: str) -> str:
    words = one_line(words) or " "
    ticks = _ticks(words, 1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"


def _fence(body: str) -> str:
    ticks = _ticks(body, 3)
    return f"{ticks}text\n{visible(body).rstrip()}\n{ticks}"


def _ticks(content: str, least: int) -> str:
    """A run of backticks that `content` cannot close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
