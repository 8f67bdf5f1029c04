import pytest

from reports.merge import file_labels, merge
from tests.reports.samples import SUFFIXES, report, sink


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_sink_keeps_the_record_of_its_run(written, suffix):
    runs = [(name, report(sink(), versions={"os": f"{name}-OS"}, command=f"run-{name}")) for name in "abc"]
    merged = merge([("again", merge(runs[:2])), runs[2]])
    assert [each.run.label for each in merged.sinks] == ["a", "b", "c"]
    text = written(merged, suffix)
    assert all(f"{name}-OS" in text and f"run-{name}" in text for name in "abc")


@pytest.mark.parametrize("partial", [report(sink(), interrupted=True), report()])
def test_a_partial_run_keeps_the_whole_from_being_conformant(partial):
    assert merge([("a", report(sink())), ("b", report(sink()))]).verdict == "conformant"
    assert merge([("a", report(sink())), ("b", partial)]).verdict == "incomplete"


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["out/linux.json", "./out/py3.13.json"], ["linux", "py3.13"]),
        (["out/linux/report.json", "out/mac/report.json"], ["linux", "mac"]),
        (["a/x.json", "a/y.json", "b/x.json"], ["a/x", "a/y", "b/x"]),
        (["/some/where/one.json"], ["one"]),
    ],
)
def test_a_run_is_labelled_by_the_part_of_its_path_that_differs(paths, labels):
    assert file_labels(paths) == labels
