"""Bounds a result, so that it takes under 1 MB a sink in every format. Each cut is marked.

No check is dropped and no outcome changes. Bounding a bounded result changes nothing.
"""

import math
import re
import string
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import msgspec

from reports.model import CheckResult, Report, Run, SampleDifference, SinkResult, SourceLine, Span, Timeline

TEXT_PER_SINK = 300_000
SPANS_PER_SINK = 1800
SPANS_PER_CHECK = 600
SAMPLES_PER_SINK = 1024

_Item = TypeVar("_Item")
_NEVER_ESCAPED = (string.ascii_letters + string.digits + " ,;/()").encode()
_LONGEST_ESCAPE = 6


def bounded_report(report: Report) -> Report:
    return replace(
        report,
        sinks=[bounded(sink) for sink in report.sinks],
        created=_name(report.created),
        command=_cut(report.command, 8000),
        versions=_table(report.versions, 1),
    )


def bounded(sink: SinkResult) -> SinkResult:
    """A copy of `sink` within the limits. Its longest texts are cut shorter until all of them fit."""
    room = 1.0
    while (
        weight := _weight(msgspec.json.encode(small := _texts(sink, room)))
    ) > TEXT_PER_SINK and room > 1e-3:
        room /= 2 if weight < 16 * TEXT_PER_SINK else 8
    timelines = sum(check.timeline is not None for check in sink.checks)
    differences = sum(check.difference is not None for check in sink.checks)
    for check, copy in zip(sink.checks, small.checks, strict=True):
        if check.timeline:
            copy.timeline = _timeline(check.timeline, min(SPANS_PER_CHECK, SPANS_PER_SINK // timelines))
        if check.difference:
            copy.difference = _difference(check.difference, SAMPLES_PER_SINK // differences)
    return small


def _weight(text: bytes) -> int:
    """The most bytes that `text` takes in any format."""
    return len(text) + (_LONGEST_ESCAPE - 1) * len(text.translate(None, _NEVER_ESCAPED))


def _cut(text: str, limit: float, tag: str = "") -> str:
    """`text`, or its two ends. A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    text = text.encode(errors="backslashreplace").decode()
    limit = max(limit, 60)
    if len(text) <= limit:
        return text
    keep = int(limit) // 2 - 20
    return f"{text[:keep]}[{len(text) - 2 * keep:,} characters cut{tag}]{text[-keep:]}"


def _name(text: str, limit: float = 300) -> str:
    """Like `_cut`, but names that differ stay different."""
    return _cut(text, limit, f", {zlib.crc32(text.encode(errors='backslashreplace')):08x}")


def _few(items: list[_Item], limit: float, mark: Callable[[str], _Item]) -> list[_Item]:
    """`items`, or the first and last of them with a mark between."""
    keep = max(int(limit) // 2, 1)
    if len(items) <= 2 * keep + 1:
        return items
    return [*items[:keep], mark(f"[{len(items) - 2 * keep:,} entries cut]"), *items[-keep:]]


def _table(table: dict[str, str], room: float) -> dict[str, str]:
    rows = _few(list(table.items()), 30 * room, lambda mark: (mark, ""))
    return {_name(key, 60): _name(value, 300 * room) for key, value in rows}


def _texts(sink: SinkResult, room: float) -> SinkResult:
    """`sink` without the data of its plots. `room` is the share of its usual limit that a text may take."""
    facts = sink.facts
    return replace(
        sink,
        name=_name(sink.name),
        checks=[_check(check, room) for check in sink.checks],
        arguments=_table(sink.arguments, 1),
        facts=facts and replace(facts, schedule=_name(facts.schedule), page=facts.page and _name(facts.page)),
        source_digest=_name(sink.source_digest),
        libraries=_table(sink.libraries, room),
        heard=sink.heard and _cut(sink.heard, 1000 * room),
        not_run={_name(check_id, 80): rule for check_id, rule in sink.not_run.items()},
        not_examined=[_cut(note, 2000 * room) for note in _few(sink.not_examined, 100 * room, str)],
        run=sink.run and _run(sink.run, room),
    )


def _run(run: Run, room: float) -> Run:
    return replace(
        run,
        label=_name(run.label),
        created=_name(run.created),
        command=_cut(run.command, 8000 * room),
        versions=_table(run.versions, room),
    )


def _check(check: CheckResult, room: float) -> CheckResult:
    # JSON has no infinity or NaN, so such a figure is told in words.
    odd = "".join(
        f"\n{name}: {value}" for name, value in check.measurements.items() if not math.isfinite(value)
    )
    finite = [(name, float(value)) for name, value in check.measurements.items() if math.isfinite(value)]
    lines = _few(check.lines, 100 * room, lambda mark: SourceLine("", 0, note=mark))
    return replace(
        check,
        id=_name(check.id, 80),
        message=_cut(check.message + odd, 16_000 * room),
        title=_cut(check.title, 1000 * room),
        fix=_cut(check.fix, 4000 * room),
        command=_cut(check.command, 8000 * room),
        lines=[_line(line, room) for line in lines],
        stacks=_cut(check.stacks, 16_000 * room),
        output=_cut(check.output, 16_000 * room),
        measurements={
            _name(name, 100): value for name, value in _few(finite, 60 * room, lambda mark: (mark, 0))
        },
        timeline=None,
        difference=None,
        waiver=check.waiver and _cut(check.waiver, 4000 * room),
    )


def _line(line: SourceLine, room: float) -> SourceLine:
    return replace(
        line,
        file=_cut(line.file, 1000 * room),
        function=_cut(line.function, 200 * room),
        source=_cut(line.source, 1000 * room),
        thread=_name(line.thread, 200 * room),
        note=_cut(line.note, 1000 * room),
    )


def _label(text: str) -> str:
    """A span's name or thread. JSON repeats these for every call, so they are held to 48 bytes."""
    encoded = text.encode(errors="backslashreplace")
    if len(msgspec.json.encode(encoded.decode())) <= 50:
        return encoded.decode()
    start = re.sub(r"[^\w (),.-]", "?", text[:32], flags=re.ASCII)
    return f"{start}[cut, {zlib.crc32(encoded):08x}]"


def _timeline(timeline: Timeline, limit: int) -> Timeline:
    """Keeps the rare kinds of call, then the calls nearest to the focus, or else the latest."""
    spans = timeline.spans
    moment = max((span.begin for span in spans), default=0) if timeline.focus is None else timeline.focus

    def rank(span: Span) -> tuple[bool, float]:
        return span.name in ("render", "pump"), span.distance(moment)

    order = sorted(range(len(spans)), key=lambda index: rank(spans[index]))
    kept, dropped = (
        [spans[index] for index in sorted(order[:limit])],
        [spans[index] for index in order[limit:]],
    )
    return replace(
        timeline,
        spans=[replace(span, name=_label(span.name), thread=_label(span.thread)) for span in kept],
        frames_before=timeline.frames_before + sum(span.frames for span in dropped if span.begin < moment),
        omitted=timeline.omitted + len(dropped),
    )


def _difference(difference: SampleDifference, limit: int) -> SampleDifference:
    """Keeps the samples nearest to the first that differs."""
    longest = max(len(difference.expected), len(difference.actual))
    skip = max(0, min(difference.frame - difference.first_frame - limit // 2, longest - limit))
    window = slice(skip, skip + limit)
    return replace(
        difference,
        first_frame=difference.first_frame + skip,
        expected=difference.expected[window],
        actual=[x if x is not None and math.isfinite(x) else None for x in difference.actual[window]],
    )
