from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reports.formats import html
from reports.limits import bounded_report
from reports.model import SampleDifference, SinkFacts, SinkResult, Span, Timeline
from reports.plots import charts, lanes
from reports.plots.drawing import Chart, Trace
from tests.reports.samples import check, failure, overlap, report, sink, steady


def test_lead_is_frames_rendered_less_frames_played():
    spans = [
        Span("render", "a", 1, 1.1, 300),
        Span("pump", "m", 1.2, 1.3),
        Span("render", "a", 1.5, None, 100),
    ]
    assert charts.lead_points(Timeline(spans, frames_before=900), 1000) == [(1, 200), (1.5, -200)]


def test_a_burst_is_shown_pump_by_pump():
    spans = [
        Span("pump", "main", 1, 1.1),
        Span("render", "main", 1.01, 1.02, 100),
        Span("pump", "main", 2, 2.9),
    ]
    spans += [Span("render", "main", 2 + index / 10, 2.05 + index / 10, 100) for index in range(9)]
    spans += [Span("render", "other", 2.85, 2.86, 7), Span("render", "main", 9, 9.1, 7)]
    burst = failure(rule="4", timeline=Timeline(spans, focus=1.99))
    (chart,) = charts.evidence(burst, SinkFacts(48_000, 2, "HOST_PUMP", 512))
    assert chart.traces[0].points == [(1, 100), (2, 900)]
    assert len(next(lane for lane in lanes.layout(burst.timeline).lanes if lane.thread == "other").bars) == 1


def test_an_offline_sink_has_no_charts_of_pace():
    facts = SinkFacts(48_000, 2, "HOST_PUMP", 0, offline=True)
    assert [chart.title for chart in charts.pace(steady(), facts)] == ["Block sizes"]


def test_a_failure_is_not_taken_for_steady_play():
    assert charts.steady_play(SinkResult("a", [failure()])) is None
    assert charts.steady_play(sink(failure())) == steady()


def test_one_wrong_bit_gets_a_scale_of_its_own():
    wrong = failure(difference=SampleDifference(11, 0, 10, [0.5, 0.5, 0.5], [0.5, 0.5 + 2**-24, 0.5]))
    samples, errors = charts.evidence(wrong, None)
    assert "expected 0.5, got 0.50000006" in samples.caption
    assert errors.traces[0].points == [(-1, 0), (0, 2**-24), (1, 0)]
    heights = fromstring(errors.svg()).find("g[@class='data']/path").get("d").split()[2::3]
    assert float(heights[0]) - float(heights[1]) > 100


def test_points_are_drawn_where_the_axes_say():
    svg = fromstring(Chart("t", "c", "x", "y", [Trace("a", "dots", [(0, 0), (20, 300), (40, 400)])]).svg())
    dot = svg.find("g[@class='dots']")[1]
    ticks = {tick.findtext("text"): tick.find("line") for tick in svg.iterfind(".//g[@class='tick']")}
    assert (dot.get("cx"), dot.get("cy")) == (ticks["20"].get("x1"), ticks["300"].get("y1"))


def test_the_timeline_is_zoomed_on_the_offending_moment():
    plot = lanes.layout(overlap())
    by_call = {lane.call: lane.bars for lane in plot.lanes}
    (dispose,), held = by_call["dispose"], by_call["render"][-1]
    assert len(plot.bars) < 12
    assert dispose.width > 15
    assert dispose.left + dispose.width == pytest.approx(plot.focus, abs=0.02)
    assert held.left < dispose.left < plot.focus == pytest.approx(held.left + held.width, abs=0.02)
    assert [bar for bar in plot.bars if bar.at_focus] == [dispose, held]
    assert held.held and held.unfinished


def test_a_call_that_re_enters_has_its_own_lane():
    plot = lanes.layout(Timeline([Span("render", "a", 0, 3), Span("render", "a", 1, 2)], focus=1))
    assert [lane.call for lane in plot.lanes] == ["render", "render, overlapping"]


def test_a_crowd_of_threads_shares_a_lane():
    plot = lanes.layout(Timeline([Span("render", f"t{index}", index, None) for index in range(50)], focus=50))
    assert (len(plot.lanes), len(plot.bars)) == (11, 50)


numbers = st.floats(-1e99, 1e99) | st.floats(0, 2) | st.just(0.0)
counts = st.integers(-(10**30), 10**30) | st.integers(0, 2)
spans = st.builds(
    Span, st.sampled_from(["render", "pump"]), st.just("t"), numbers, st.none() | numbers, counts
)
small = st.integers(0, 3)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.builds(Timeline, st.lists(spans, max_size=4), counts, st.none() | numbers),
    st.none()
    | st.builds(
        SampleDifference,
        small,
        small,
        counts,
        st.lists(numbers, max_size=3),
        st.lists(st.none() | numbers, max_size=3),
    ),
    st.builds(SinkFacts, counts, counts, st.just("HOST_PUMP"), counts),
)
def test_any_numbers_can_be_drawn(timeline, difference, facts):
    checks = [check(timeline=timeline), failure(rule="4", timeline=timeline, difference=difference)]
    page = html.render(bounded_report(report(SinkResult("a", checks, facts=facts))))
    assert ("Calls by thread" in page) == bool(timeline.spans)
    assert "nan%" not in page and "inf%" not in page
