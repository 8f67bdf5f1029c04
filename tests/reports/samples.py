"""Made-up results, of the shapes that real runs give and of the worst that they could."""

import dataclasses
import math
import random

from reports.model import (
    RULES,
    CheckResult,
    Report,
    SampleDifference,
    SinkFacts,
    SinkResult,
    SourceLine,
    Span,
    Timeline,
)

SUFFIXES = [".json", ".html", ".md", ".xml"]
HOSTILE = (
    "</pre></style></title><script>alert(1)</script><img src=x onerror=alert(1)> ]]> <!-- &amp; "
    "\"' {{ 7*7 }} \x00\x1b[2J\x9b\r\x07\ud800\u202e\uffff"
    "\n```\n# heading\n| a | b |\n[x](http://x.invalid) *b* @you #12 `\\"
)


def steady(count=600):
    jitter = random.Random(1)
    spans = []
    for index in range(count):
        begin = 1 + index * 256 / 48_000 + jitter.expovariate(4000)
        if index % 3:
            spans.append(Span("render", "audio", begin, begin + 0.0001, 256 + 256 * (index % 3 == 1)))
        else:
            spans.append(Span("pump", "main", begin, begin + 0.00001))
    return Timeline(spans, frames_before=48_768)


def overlap():
    """A dispose that returns while a render call is held."""
    timeline = steady(598)
    now = timeline.spans[-1].begin + 0.005
    timeline.spans += [
        Span("render", "audio", now, None, 256, True),
        Span("dispose", "main", now + 0.01, now + 0.04),
    ]
    timeline.focus = now + 0.04
    return timeline


def difference(count=64):
    expected = [0.5 * math.sin(index / 5) for index in range(count)]
    middle = count // 2
    return SampleDifference(
        4000 + middle, 1, 4000, expected, [*expected[:middle], *expected[middle + 3 :], None]
    )


def check(id="one-at-a-time", outcome="passed", rule="1", **fields):
    return CheckResult(id, rule, outcome, fields.pop("message", f"Evidence for {id}."), **fields)


def failure(**fields):
    fields = {
        "message": "dispose returned while a render call was in flight.",
        "title": "dispose waits for a render call in flight",
        "fix": "Join the rendering thread, without a time-out.",
        "command": "pytest --sink=demo:Sink -k dispose-waits-for-render",
        "lines": [
            SourceLine("demo.py", 31, "_run", "    self._render(block)", "audio", "paused here"),
            SourceLine("demo.py", 44, "dispose", "self._thread.join(0.03)", "main"),
        ],
        "stacks": "Thread audio:\n  demo.py:31 in _run",
        "output": "opening device",
        "measurements": {"time in dispose (ms)": 30.25},
        "timeline": overlap(),
    } | fields
    return check(fields.pop("id", "dispose-waits-for-render"), "failed", fields.pop("rule", "5"), **fields)


def sink(*extra, name="demo:Sink", **fields):
    checks = [check(f"holds-{rule}", rule=rule) for rule in RULES if rule != "6"]
    checks += [
        check("rests-while-hidden", "not_applicable", "6"),
        check(
            "stays-within-latency",
            rule="determinism",
            timeline=steady(),
            measurements={"lead (frames)": 1020},
        ),
    ]
    fields = {
        "arguments": {"block": "256"},
        "facts": SinkFacts(48_000, 2, "SINK_THREAD", 1024),
        "source_digest": "sha256:0123abcd",
        "libraries": {"sounddevice": "0.5.1"},
        "not_examined": ["Allocation in native code."],
    } | fields
    return SinkResult(name, [*checks, *extra], **fields)


def report(*sinks, **fields):
    fields = {
        "created": "2027-01-02T03:04:05+00:00",
        "command": "pytest --sink=demo:Sink --sink-seed=8675",
        "seed": 8675,
        "versions": {"kit": "0.1.0", "contract": "1", "python": "3.11.7", "os": "Plan9-4", "numpy": "2.4.6"},
    } | fields
    return Report(list(sinks), **fields)


def troubled():
    """A sink with every kind of problem."""
    return sink(
        failure(),
        failure(
            id="same-output", rule="determinism", difference=difference(), timeline=None, waiver="Old driver"
        ),
        check("no-allocation", "inconclusive", "3"),
        not_run={"pump-is-free": "4"},
    )


def filled(value, text):
    """`value` with `text` added to every string that a sink, a user or a file could choose."""
    if dataclasses.is_dataclass(value):
        names = {field.name for field in dataclasses.fields(value)} - {"rule", "outcome", "not_run"}
        names -= {"name"} if isinstance(value, Span) else set()
        changes = {name: filled(getattr(value, name), text) for name in names}
        if isinstance(value, SinkResult):
            changes["not_run"] = {key + text: rule for key, rule in value.not_run.items()}
        return dataclasses.replace(value, **changes)
    if isinstance(value, list):
        return [filled(item, text) for item in value]
    if isinstance(value, dict):
        return {key + text: filled(item, text) for key, item in value.items()}
    return value + text if isinstance(value, str) else value


def worst(text, repeats=2000):
    """35 failures, in which every text and list is too long."""
    long = text * repeats
    timeline = overlap()
    for span in timeline.spans:
        span.thread += text * 20
    fields = dict.fromkeys(["message", "title", "fix", "command", "stacks", "output", "waiver"], long) | {
        "lines": [SourceLine(long, 1, long, long, long, long)] * 120,
        "measurements": {f"{index}{text * 20}": 1 / 3 for index in range(80)},
        "timeline": timeline,
        "difference": difference(2000),
    }
    table = {f"{index}{long}": long for index in range(40)}
    checks = [failure(id=f"check-{index}", rule="determinism", **fields) for index in range(35)]
    facts = SinkFacts(48_000, 2, long, 1024, page=long)
    return SinkResult(long, checks, table, facts, long, table, long, not_examined=[long] * 120)
