"""Lays out a timeline: one lane for each thread and kind of call. Positions are in percent of the width."""

import math
from dataclasses import dataclass, field

from reports.model import Span, Timeline
from reports.plots.drawing import scale, tick_label
from reports.wording import figure

_CALLS_NEAR_FOCUS = 5
_CALLS_WITHOUT_FOCUS = 24
_MAX_LANES = 10


@dataclass
class Bar:
    left: float
    width: float
    held: bool
    unfinished: bool
    at_focus: bool


@dataclass
class Lane:
    call: str
    thread: str
    bars: list[Bar] = field(default_factory=list)


@dataclass
class Lanes:
    lanes: list[Lane]
    ticks: list[tuple[float, str]]
    focus: float | None
    axis_name: str
    caption: str

    @property
    def bars(self) -> list[Bar]:
        return [bar for lane in self.lanes for bar in lane.bars]


def layout(timeline: Timeline) -> Lanes:
    """Zooms on the calls nearest to the offending moment, or else on the latest. There must be a call."""
    focus = timeline.focus
    moments = _moments_to_show(timeline)
    origin = min(moments) if focus is None else focus
    axis = scale(1000 * (moment - origin) for moment in moments)

    # A call that had not returned is drawn up to the end of the record, since no more is known.
    last = max(*moments, *(span.begin if span.end is None else span.end for span in timeline.spans))

    def position(moment: float | None) -> float:
        return float(axis.project(1000 * ((last if moment is None else moment) - origin), 0, 100))

    lanes: dict[tuple[str, str], Lane] = {}
    busy_until: dict[tuple[str, str], float] = {}
    for span in timeline.spans:
        left, right = position(span.begin), position(span.end)
        if right < -0.01 or left > 100.01:
            continue
        key = span.name, span.thread
        if left < busy_until.get(key, -math.inf):
            key = f"{span.name}, overlapping", span.thread
        busy_until[key] = math.inf if span.end is None else right
        if key not in lanes and len(lanes) >= _MAX_LANES and span.name in ("render", "pump"):
            key = span.name, "other threads"
        left = min(max(left, 0), 99.8)
        width = max(min(right, 100) - left, 0.2)
        at_focus = focus is not None and span.distance(focus) == 0
        bar = Bar(round(left, 2), round(width, 2), span.held, span.end is None, at_focus)
        lanes.setdefault(key, Lane(*key)).bars.append(bar)
    ticks = axis.ticks()
    return Lanes(
        sorted(lanes.values(), key=lambda lane: (lane.call.startswith("render"), lane.thread)),
        [
            (round(float(axis.project(x, 0, 100)), 2), tick_label(x, i, len(ticks)))
            for i, x in enumerate(ticks)
        ],
        None if focus is None else round(position(focus), 2),
        f"ms from {figure(origin)} s after start" if focus is None else "ms from the offending moment",
        _caption(timeline),
    )


def _moments_to_show(timeline: Timeline) -> list[float]:
    focus = timeline.focus
    # Pumps may outnumber everything else by far, so they do not set the zoom unless one was at work.
    calls = [span for span in timeline.spans if span.name != "pump"] or timeline.spans
    if focus is None:
        shown, moments = calls[-_CALLS_WITHOUT_FOCUS:], []
    else:
        shown = sorted(calls, key=lambda span: span.distance(focus))[:_CALLS_NEAR_FOCUS] + _in_flight(
            timeline
        )
        moments = [focus]
    pumps = [span for span in timeline.spans if span.name == "pump" and span.end is not None]
    shown += [pump for pump in pumps if any(_is_inside(span, pump) for span in shown[:_CALLS_NEAR_FOCUS])]
    moments += [moment for span in shown for moment in (span.begin, span.end) if moment is not None]
    return moments


def _is_inside(span: Span, outer: Span) -> bool:
    return span.thread == outer.thread and not outer.distance(span.begin)


def _in_flight(timeline: Timeline) -> list[Span]:
    return [
        span for span in timeline.spans if timeline.focus is not None and not span.distance(timeline.focus)
    ]


def _caption(timeline: Timeline) -> str:
    if timeline.focus is None:
        words = "The latest calls."
    else:
        calls = [f"{span.name} on {span.thread}" for span in _in_flight(timeline)]
        named = ", ".join(calls[:4]) + f" and {len(calls) - 4} more" * (len(calls) > 4)
        words = f"The offending moment is {figure(1000 * timeline.focus)} ms after start."
        words += f" In flight then: {named}." * bool(calls)
    return words + f" {timeline.omitted:,} calls further off were cut from the record." * bool(
        timeline.omitted
    )
