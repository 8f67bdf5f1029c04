import copy

import pytest

from reports.limits import bounded
from reports.model import SinkResult, Span, Timeline
from reports.plots.charts import lead_points
from tests.reports.samples import SUFFIXES, check, difference, failure, report, steady, troubled, worst


@pytest.mark.parametrize(
    "text", ["word", '"\0&\U0001f3b5\ud800', "`\n@ "], ids=["plain", "escaped", "markup"]
)
def test_the_worst_sink_stays_under_a_megabyte(written, text):
    original = worst(text)
    small = bounded(original)
    assert bounded(small) == small
    assert [(each.id, each.outcome) for each in small.checks] == [(c.id, c.outcome) for c in original.checks]
    for suffix in SUFFIXES:
        content = written(report(small), suffix)
        assert len(content.encode()) < 1_000_000
        assert "characters cut" in content


def test_an_ordinary_result_is_left_whole():
    assert bounded(troubled()) == troubled()


def test_a_long_text_keeps_both_ends_and_the_original_is_untouched():
    original = SinkResult("a", [failure(output="first" + "." * 10**6 + "last", timeline=steady(2000))])
    before = copy.deepcopy(original)
    output = bounded(original).checks[0].output
    head, rest = output.split("[")
    count, tail = rest.split(" characters cut]")
    assert head.startswith("first") and tail.endswith("last")
    assert len(head) + int(count.replace(",", "")) + len(tail) == 10**6 + 9
    assert original == before


def test_long_names_that_differ_stay_different():
    assert len({bounded(SinkResult("x" * 999 + middle + "x" * 999, [])).name for middle in "ab"}) == 2


def test_a_soak_keeps_its_latest_calls_and_their_lead():
    soak = steady(20_000)
    cut = bounded(SinkResult("a", [check(timeline=soak)])).checks[0].timeline
    assert (cut.spans, cut.omitted) == (soak.spans[-600:], 19_400)
    assert lead_points(cut, 48_000) == lead_points(soak, 48_000)[-400:]


def test_a_cut_timeline_keeps_the_calls_that_prove_the_failure():
    proof = [Span("render", "audio", 0, None, 256), Span("dispose", "main", 0.1, 0.2)]
    pumps = [Span("pump", "main", 1 + index, 1.5 + index) for index in range(3000)]
    cut = bounded(SinkResult("a", [failure(timeline=Timeline(proof + pumps, focus=1001))])).checks[0].timeline
    assert cut.spans[:2] == proof
    assert pumps[1000] in cut.spans


def test_cut_samples_stay_around_the_difference():
    whole = difference(10_000)
    cut = bounded(SinkResult("a", [failure(difference=whole)])).checks[0].difference
    at = cut.frame - cut.first_frame
    assert (at, len(cut.expected)) == (512, 1024)
    assert (cut.expected[at], cut.actual[at]) == (whole.expected[5000], whole.actual[5000])
