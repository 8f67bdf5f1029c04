"""What the charts show: the pace of rendering, and samples that differ."""

from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median

from reports.model import CheckResult, SampleDifference, SinkFacts, SinkResult, Span, Timeline
from reports.plots.drawing import Chart, Trace
from reports.wording import figure


def steady_play(sink: SinkResult) -> Timeline | None:
    """The record that shows the sink's ordinary pace."""
    recorded = [check for check in sink.checks if check.timeline and _renders(check.timeline)]
    choices = [check for check in recorded if check.id == "stays-within-latency"]
    choices += [check for check in recorded if check.outcome == "passed"]
    return choices[0].timeline if choices else None


def pace(timeline: Timeline, facts: SinkFacts | None) -> list[Chart]:
    return [*_lead(timeline, facts), *_block_sizes(timeline), *_jitter(timeline, facts)]


def evidence(check: CheckResult, facts: SinkFacts | None) -> list[Chart]:
    """The charts that bear on a failure."""
    if check.difference:
        return _samples(check.difference)
    if check.timeline and check.rule == "determinism":
        return _lead(check.timeline, facts)
    if check.timeline and check.rule == "4":
        return _pump_sizes(check.timeline, facts)
    return []


def lead_points(timeline: Timeline, sample_rate: int) -> list[tuple[float, float]]:
    """For each render call: when it began, and by how many frames it took rendering ahead of the clock."""
    renders = _renders(timeline)
    totals = accumulate(span.frames for span in renders)
    return [
        (span.begin, timeline.frames_before + total - span.begin * sample_rate)
        for span, total in zip(renders, totals, strict=True)
    ]


def _renders(timeline: Timeline) -> list[Span]:
    return [span for span in timeline.spans if span.name == "render"]


def _over_time(title: str, caption: str, unit: str, traces: list[Trace]) -> Chart:
    """A chart of points whose x is seconds since start. A brief record is shown in milliseconds."""
    if max(time for trace in traces for time, _ in trace.points) >= 0.5:
        return Chart(title, caption, "seconds since start", unit, traces)
    traces = [replace(trace, points=[(1000 * time, y) for time, y in trace.points]) for trace in traces]
    return Chart(title, caption, "ms since start", unit, traces)


def _lead(timeline: Timeline, facts: SinkFacts | None) -> list[Chart]:
    if not facts or facts.offline or len(points := lead_points(timeline, facts.sample_rate)) < 2:
        return []
    ends, most = (points[0][0], points[-1][0]), max(lead for _, lead in points)
    block = max(span.frames for span in _renders(timeline))
    allowed = [(time, facts.latency_frames + block + 0.01 * time * facts.sample_rate) for time in ends]
    traces = [
        Trace("lead", "data", points),
        Trace("latency_frames", "reference", [(time, facts.latency_frames) for time in ends]),
        # After a soak the allowance dwarfs the lead, so it is drawn only where the sink draws on it.
        Trace("allowed", "limit", allowed if most > facts.latency_frames else []),
    ]
    ahead = f"At most {most:,.0f} frames ahead" if most > 0 else "Never ahead"
    caption = f"{ahead} in this record; the sink declares {facts.latency_frames:,}."
    return [_over_time("Lead over the clock", caption, "frames", traces)]


def _pump_sizes(timeline: Timeline, facts: SinkFacts | None) -> list[Chart]:
    pumps: list[tuple[float, float]] = []
    pump = None
    for span in timeline.spans:
        if span.name == "pump":
            pump = span
            pumps.append((span.begin, 0))
        elif pump and span.thread == pump.thread and not pump.distance(span.begin):
            pumps[-1] = pump.begin, pumps[-1][1] + span.frames
    if not facts or not (most := max((frames for _, frames in pumps), default=0)):
        return []
    latency = [(time, facts.latency_frames) for time in (pumps[0][0], pumps[-1][0])]
    traces = [Trace("rendered", "dots", pumps), Trace("latency_frames", "reference", latency)]
    caption = f"One pump rendered at most {most:,} frames; the sink declares {facts.latency_frames:,}."
    return [_over_time("Frames by pump", caption, "frames", traces)]


def _block_sizes(timeline: Timeline) -> list[Chart]:
    points = [(span.begin, span.frames) for span in _renders(timeline)]
    least, most = min(size for _, size in points), max(size for _, size in points)
    sizes = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    caption = f"{len(points):,} block{'s' * (len(points) > 1)} of {sizes} frames."
    return [_over_time("Block sizes", caption, "frames", [Trace("block", "dots", points)])]


def _jitter(timeline: Timeline, facts: SinkFacts | None) -> list[Chart]:
    pairs = list(pairwise(_renders(timeline)))
    if not pairs or not facts or facts.offline or facts.sample_rate <= 0:
        return []
    gaps = [(later.begin, 1000 * (later.begin - earlier.begin)) for earlier, later in pairs]
    length = 1000 * median(earlier.frames for earlier, _ in pairs) / facts.sample_rate
    traces = [
        Trace("since the last call", "dots", gaps),
        Trace("median block", "reference", [(gaps[0][0], length), (gaps[-1][0], length)]),
    ]
    times = [gap for _, gap in gaps]
    caption = f"Calls came a median of {figure(median(times))} ms apart, and at most {figure(max(times))} ms."
    return [_over_time("Callback jitter", caption, "ms", traces)]


def _samples(difference: SampleDifference) -> list[Chart]:
    first = difference.first_frame - difference.frame
    expected = dict(enumerate(difference.expected, first))
    actual = dict(enumerate(difference.actual, first))
    finite = {offset: sample for offset, sample in actual.items() if sample is not None}
    if not expected:
        return []
    caption = f"Channel {difference.channel} first differs at frame {difference.frame:,}"
    if 0 in expected and 0 in actual:
        got = f"{finite[0]:.9g}" if 0 in finite else "no finite number"
        caption += f": expected {expected[0]:.9g}, got {got}"
    if missing := len(actual) - len(finite):
        caption += f". Samples that are not finite ({missing}) are not drawn"
    x_name = f"frames from frame {difference.frame:,}"
    traces = [
        Trace("expected", "data", list(expected.items())),
        Trace("actual", "dots", list(finite.items())),
        Trace("first difference", "wrong", [(0, finite.get(0, expected[0]))] if 0 in expected else []),
    ]
    charts = [Chart("Expected and actual samples", f"{caption}.", x_name, "sample", traces, from_zero=False)]
    # One wrong bit is invisible above, so the error gets a scale of its own.
    errors = [(offset, sample - expected[offset]) for offset, sample in finite.items() if offset in expected]
    if largest := max((abs(error) for _, error in errors), default=0):
        caption = f"The largest error here is {figure(largest)}."
        charts.append(
            Chart("Actual minus expected", caption, x_name, "error", [Trace("error", "data", errors)])
        )
    return charts
