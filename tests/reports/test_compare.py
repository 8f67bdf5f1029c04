import pytest

from reports.compare import compare
from reports.merge import merge
from tests.reports.samples import check, failure, report, sink


def with_status(status):
    if status == "absent":
        return sink()
    if status == "not_run":
        return sink(not_run={"x": "1"})
    return sink(check("x", "failed", waiver="Known") if status == "waived" else check("x", status))


STATUSES = ["passed", "not_applicable", "failed", "waived", "inconclusive", "not_run", "absent"]
# A row for each status before, a letter for each status after: regression, improvement, change or nothing.
EXPECTED = ["-crrrrr", "c-rrrrc", "ic-cccc", "icc-ccc", "icrr-cc", "icrrc-c", "ccrrrr-"]


@pytest.mark.parametrize(("before", "expected"), list(zip(STATUSES, EXPECTED, strict=True)))
def test_every_change_of_a_check(before, expected):
    seen = ""
    for after in STATUSES:
        changes = compare(report(with_status(before)), report(with_status(after)))
        seen += "".join(change.kind[0] for change in changes if change.subject == "x") or "-"
    assert seen == expected


def kinds(old, new):
    return [(change.kind, change.sink, change.subject) for change in compare(old, new)]


def test_sinks_that_come_and_go():
    old = report(sink(), sink(name="gone"))
    new = report(sink(name="good"), sink(failure(), name="bad"), sink())
    assert kinds(old, new) == [
        ("regression", "gone", "verdict"),
        ("regression", "bad", "verdict"),
        ("change", "good", "verdict"),
    ]


def test_an_interruption_is_a_regression():
    assert kinds(report(sink()), report(sink(), interrupted=True)) == [("regression", "all sinks", "run")]


def test_sinks_are_matched_whatever_their_order():
    good, bad = sink(arguments={"block": "1"}), sink(failure(), arguments={"block": "2"})
    assert kinds(report(good, bad), report(bad, good)) == []


def test_a_lone_sink_is_matched_across_arguments_and_merging():
    assert kinds(report(sink(failure())), report(sink(failure(), arguments={}))) == []
    assert kinds(report(sink(failure())), merge([("linux", report(sink(failure())))])) == []


def test_merged_reports_are_compared_machine_by_machine():
    good, bad = report(sink(check("x"))), report(sink(check("x", "failed")))
    changes = kinds(merge([("linux", good), ("mac", bad)]), merge([("mac", good), ("linux", bad)]))
    assert [change for change in changes if change[2] == "x"] == [
        ("regression", "demo:Sink on linux", "x"),
        ("improvement", "demo:Sink on mac", "x"),
    ]


def test_a_failure_is_not_hidden_by_a_pass_of_the_same_id():
    twice = sink(check("x", "failed"), check("x"), failure())
    assert kinds(report(sink(check("x"), failure())), report(twice)) == [("regression", "demo:Sink", "x")]
