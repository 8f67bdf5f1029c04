"""The result of a run. Every report format is a view of it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

SCHEMA_VERSION = 1

Rule: TypeAlias = Literal["interface", "1", "2", "3", "4", "5", "6", "determinism"]
Outcome: TypeAlias = Literal["passed", "failed", "not_applicable", "inconclusive"]
Verdict: TypeAlias = Literal["conformant", "nonconformant", "incomplete"]

RULES: dict[Rule, str] = {
    "interface": "Members, buffers and life cycle",
    "1": "One render call at a time",
    "2": "No lock shared with the main thread",
    "3": "No allocation or file access in rendering",
    "4": "pump does its job and no more",
    "5": "No rendering once dispose returns",
    "6": "Starts in the gesture, rests while hidden",
    "determinism": "Exact output, honest latency",
}


@dataclass
class SourceLine:
    """A line at fault. Several in a row are an interleaving, in the order in which they ran."""

    file: str
    line: int
    function: str = ""
    source: str = ""
    thread: str = ""
    note: str = ""


@dataclass
class Span:
    """One call, in seconds since just before `start`. `end` is None if it had not returned."""

    name: str
    """`render`, `start`, `pump`, `dispose`, `hide` or `show`."""
    thread: str
    begin: float
    end: float | None
    frames: int = 0
    held: bool = False
    """The kit delayed this call on purpose."""

    def distance(self, moment: float) -> float:
        """Seconds between this call and `moment`: 0 if it was in flight then."""
        return max(self.begin - moment, 0 if self.end is None else moment - self.end, 0)


@dataclass
class Timeline:
    """The latest calls of one sink's life, in the order in which they began."""

    spans: list[Span]
    frames_before: int = 0
    """Frames rendered by earlier calls, which were left out."""
    focus: float | None = None
    """The offending moment."""
    omitted: int = 0
    """Calls far from `focus` that were dropped to keep the report small."""


@dataclass
class SampleDifference:
    """One channel's samples around the first frame that differs."""

    frame: int
    channel: int
    first_frame: int
    """The frame of `expected[0]` and `actual[0]`."""
    expected: list[float]
    actual: list[float | None]
    """None stands for a sample that is not a finite number."""


@dataclass
class CheckResult:
    id: str
    rule: Rule
    outcome: Outcome
    message: str
    """The evidence for a pass, the proof of a failure, or why there is neither."""
    title: str = ""
    fix: str = ""
    command: str = ""
    """Repeats just this check."""
    lines: list[SourceLine] = field(default_factory=list)
    stacks: str = ""
    output: str = ""
    """The end of what the sink printed."""
    measurements: dict[str, float] = field(default_factory=dict)
    """Figures by a readable name that ends in its unit, such as `median pump CPU time (µs)`."""
    timeline: Timeline | None = None
    difference: SampleDifference | None = None
    seconds: float = 0.0
    waiver: str | None = None
    """The reason why this failure does not fail the run. It does not change the verdict."""


@dataclass
class SinkFacts:
    """What a sink declares."""

    sample_rate: int
    channels: int
    schedule: str
    latency_frames: int
    offline: bool = False
    page: str | None = None
    """For a page-driven sink, which page it ran on."""


@dataclass
class Run:
    """The circumstances in which a sink was judged. The fields after `label` are those of `Report`."""

    label: str = ""
    """Tells apart the runs in a merged report."""
    created: str = ""
    command: str = ""
    seed: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False


@dataclass
class SinkResult:
    name: str
    checks: list[CheckResult]
    arguments: dict[str, str] = field(default_factory=dict)
    """The constructor's keywords, each value as a Python literal."""
    facts: SinkFacts | None = None
    """None if the sink could not be built."""
    source_digest: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    """Versions of the audio libraries that the sink loaded."""
    heard: str | None = None
    """Where the kit listened to the output, if it did."""
    not_run: dict[str, Rule] = field(default_factory=dict)
    """The checks that were deselected, or that the run did not reach: the rule of each, by id."""
    not_examined: list[str] = field(default_factory=list)
    """What the kit cannot see in this sink, or on this machine."""
    run: Run | None = None
    """Set in a merged report, whose sinks come from several runs."""

    @property
    def verdict(self) -> Verdict:
        outcomes = {check.outcome for check in self.checks}
        if "failed" in outcomes:
            return "nonconformant"
        return "incomplete" if self.not_run or "inconclusive" in outcomes or not outcomes else "conformant"


@dataclass
class Report:
    sinks: list[SinkResult]
    created: str = ""
    """ISO 8601, in UTC."""
    command: str = ""
    """Repeats the run."""
    seed: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    """`kit`, `contract`, `python` and `os`, and the libraries that the kit runs on."""
    interrupted: bool = False

    @property
    def verdict(self) -> Verdict:
        """The worst of the sinks' verdicts. An interrupted run is incomplete at best."""
        verdicts = {sink.verdict for sink in self.sinks}
        if "nonconformant" in verdicts:
            return "nonconformant"
        return "conformant" if verdicts == {"conformant"} and not self.interrupted else "incomplete"

    def run_of(self, sink: SinkResult) -> Run:
        return sink.run or Run("", self.created, self.command, self.seed, self.versions, self.interrupted)
