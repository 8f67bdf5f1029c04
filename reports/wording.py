"""What every format says about a result, written once. Nothing here is escaped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from reports.model import RULES, CheckResult, Outcome, Report, Rule, Run, SinkResult, SourceLine

Status: TypeAlias = Outcome | Literal["waived", "not_run"]

STATUSES: dict[Status, str] = {
    "failed": "failed",
    "waived": "failed (waived)",
    "inconclusive": "inconclusive",
    "not_run": "not run",
    "passed": "passed",
    "not_applicable": "not applicable",
}
"""Worst first: a rule has the first status that one of its checks has."""

ALLOWANCES_PREFACE = (
    "Rules 2 and 3 forbid all shared locks and all allocation, but Python code always shares the GIL and "
    "makes small objects. The kit allows the following, and nothing else."
)
ALLOWANCES: dict[Rule, str] = {
    "1": "Rendering may pass from one thread to another, if the calls never overlap.",
    "2": (
        "The GIL does not count as a shared lock; its effect is measured. The main thread may share a lock "
        "in start and dispose only. A loop may wait on an Event. A HOST_PUMP sink renders on the main "
        "thread, so it cannot contend with it."
    ),
    "3": (
        "The interpreter may keep per-thread state and make small temporaries, up to 1,024 bytes a line, "
        "if memory does not grow. Allocation and files are free in the constructor, start and dispose, on "
        "other threads, during the warm-up (the shorter of 16 blocks and 0.25 s), and between the render "
        "calls of an offline sink. Samples may be written to a pipe, socket or device node, and ALSA may "
        "print its underrun notice as it takes them. The kit's own "
        "allocations are not counted. The watch ends after 400 blocks or 2 s. A C# sink is allowed no "
        "temporaries."
    ),
    "4": (
        "On a SINK_THREAD sink, pump may test a flag or raise a stored error, within a median of 200 µs of "
        "CPU time. An offline sink may render at any pace."
    ),
    "5": (
        "dispose may use a timed wait, if it waits again until the thread has ended. A helper thread that "
        "never renders may outlive it."
    ),
    "6": "The audio context may be made in the constructor, if start resumes it.",
    "determinism": (
        "A sink may run slow or unevenly. It may be ahead of the clock by latency_frames, plus one block, "
        "plus 1% for drift. Output that is heard may be rounded to 16 bits, and may have silence or lose "
        "frames around a real device's underrun."
    ),
}


@dataclass
class RuleResult:
    """One rule's share of a sink's checks."""

    rule: Rule
    checks: list[CheckResult]
    not_run: list[str]

    @property
    def statuses(self) -> list[Status]:
        not_run: Status = "not_run"
        return [status(check) for check in self.checks] + [not_run] * len(self.not_run)

    @property
    def status(self) -> Status:
        return min(self.statuses, key=list(STATUSES).index, default="not_run")

    @property
    def counts(self) -> str:
        return _counts(self.statuses)


def by_rule(sink: SinkResult) -> list[RuleResult]:
    return [
        RuleResult(
            rule,
            [check for check in sink.checks if check.rule == rule],
            [check_id for check_id, its_rule in sink.not_run.items() if its_rule == rule],
        )
        for rule in RULES
    ]


def status(check: CheckResult) -> Status:
    return "waived" if check.outcome == "failed" and check.waiver is not None else check.outcome


def problems(sink: SinkResult) -> list[list[CheckResult]]:
    """What stands between this sink and conformance, worst first.

    Checks that are inconclusive for the same reason form one group, so that the reason is shown once.
    """
    groups: dict[int | str, list[CheckResult]] = {}
    for index, check in enumerate(sink.checks):
        if check.outcome in ("failed", "inconclusive"):
            groups.setdefault(index if check.outcome == "failed" else check.message, []).append(check)
    return sorted(groups.values(), key=lambda group: (list(STATUSES).index(status(group[0])), len(group)))


def likewise(group: Sequence[CheckResult]) -> str:
    """Names the rest of a group of `problems`."""
    return f"For the same reason: {', '.join(check.id for check in group[1:])}."


def rule_name(rule: Rule) -> str:
    return f"Rule {rule}" if rule.isdigit() else rule.capitalize()


def rule_heading(rule: Rule) -> str:
    return f"{rule_name(rule)}: {RULES[rule]}"


def _counts(statuses: Sequence[Status]) -> str:
    counted = Counter(statuses)
    return (
        ", ".join(f"{counted[key]} {word}" for key, word in STATUSES.items() if counted[key]) or "no checks"
    )


def counts(sink: SinkResult) -> str:
    return _counts([each for rule in by_rule(sink) for each in rule.statuses])


def verdict(sink: SinkResult) -> str:
    return f"{sink.verdict} (offline)" if sink.facts and sink.facts.offline else sink.verdict


def overall(report: Report) -> str:
    """The verdict that heads a report."""
    offline = report.sinks and all(sink.facts and sink.facts.offline for sink in report.sinks)
    return f"{report.verdict} (offline)" if offline else report.verdict


def overview(report: Report) -> str:
    """What the overall verdict rests on."""
    if len(report.sinks) == 1:
        basis = f"Checks: {counts(report.sinks[0])}."
    else:
        verdicts = sorted(Counter(verdict(sink) for sink in report.sinks).items(), reverse=True)
        basis = f"Sinks: {', '.join(f'{count} {word}' for word, count in verdicts) or 'none'}."
    return f"{basis} The run was interrupted." if report.interrupted else basis


def call(sink: SinkResult) -> str:
    """The sink's name, with its arguments if it has any."""
    arguments = ", ".join(f"{name}={value}" for name, value in sink.arguments.items())
    return f"{sink.name}({arguments})" if arguments else sink.name


def labels(sinks: Sequence[SinkResult]) -> list[str]:
    """A different name for each sink: its own, then its arguments and a number only where they are needed."""
    calls = {(sink.name, call(sink)) for sink in sinks}
    variants = Counter(name for name, _ in calls)
    seen: Counter[str] = Counter()
    result = []
    for sink in sinks:
        label = call(sink) if variants[sink.name] > 1 else sink.name
        label = label if len(label) <= 300 else f"{label[:297]}..."
        label += f" on {sink.run.label}" if sink.run else ""
        seen[label] += 1
        result.append(f"{label} ({seen[label]})" if seen[label] > 1 else label)
    return result


def hearing(sink: SinkResult) -> str:
    if sink.heard:
        return f"The output was heard: {sink.heard}"
    return "The output was not heard: the kit saw what was rendered, not what reached a device."


def not_judged(sink: SinkResult) -> list[str]:
    """Everything about which the verdict says nothing."""
    groups = {
        "Not run": list(sink.not_run),
        "Inconclusive": [check.id for check in sink.checks if check.outcome == "inconclusive"],
        "Not applicable": [check.id for check in sink.checks if check.outcome == "not_applicable"],
    }
    return sink.not_examined + [f"{name}: {', '.join(ids)}." for name, ids in groups.items() if ids]


def sink_facts(sink: SinkResult) -> list[tuple[str, str]]:
    """What was judged."""
    rows = [("Sink", sink.name)]
    rows += [("Arguments", ", ".join(f"{key}={value}" for key, value in sink.arguments.items()) or "none")]
    if facts := sink.facts:
        latency = f"{facts.latency_frames:,} frames"
        if facts.sample_rate > 0:
            latency += f" ({1000 * facts.latency_frames / facts.sample_rate:,.1f} ms)"
        rows += [
            ("Format", f"{facts.sample_rate:,} Hz, {facts.channels} channel{'s' * (facts.channels != 1)}"),
            ("Schedule", facts.schedule + ", offline" * facts.offline),
            ("Latency", latency),
        ]
        rows += [("Page", facts.page)] if facts.page else []
    else:
        rows += [("Format, schedule, latency", "unknown")]
    libraries = ", ".join(f"{name} {version}" for name, version in sink.libraries.items())
    return [
        *rows,
        ("Source digest", sink.source_digest or "unknown"),
        ("Audio libraries", libraries or "none"),
    ]


def run_facts(run: Run) -> list[tuple[str, str]]:
    """Where, when and how it was judged."""
    named = {"kit": "Kit", "contract": "Contract", "python": "Python", "os": "OS"}
    others = ", ".join(f"{name} {version}" for name, version in run.versions.items() if name not in named)
    rows = [
        ("Run", run.label),
        ("Date", run.created),
        *((word, run.versions.get(name, "")) for name, word in named.items()),
        ("Kit's libraries", others),
        ("Seed", str(run.seed)),
        ("Interrupted", "yes" * run.interrupted),
        ("Repeat with", run.command),
    ]
    return [(name, value) for name, value in rows if value]


def place(line: SourceLine) -> str:
    where = f"{line.file}:{line.line}" if line.file and line.line else line.file
    return f"{where} in {line.function}".strip() if line.function else where


def is_interleaving(lines: Sequence[SourceLine]) -> bool:
    return len({line.thread for line in lines if line.thread}) > 1


def figure(value: float) -> str:
    """A measurement: four significant digits, but every digit of a count."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
