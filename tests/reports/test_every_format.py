"""What all four formats must say, and must not."""

import html
import re

import pytest

from reports import wording
from reports.model import SinkFacts, SinkResult
from tests.reports.samples import HOSTILE, SUFFIXES, check, failure, filled, report, sink, troubled

every_format = pytest.mark.parametrize("suffix", SUFFIXES)
readable_formats = pytest.mark.parametrize("suffix", [".html", ".md", ".xml"])


def verdicts(text):
    """The verdicts that a report gives, in order."""
    text = re.sub(r"<style>.*</style>", "", text, flags=re.DOTALL)
    return re.findall(r"\b(?:conformant|nonconformant|incomplete)\b", text.lower())


@every_format
def test_a_report_records_what_was_judged_and_how(written, suffix):
    text = html.unescape(written(report(troubled()), suffix))
    expected = ["demo:Sink", "block", "SINK_THREAD", "sha256:0123abcd", "0.5.1", "0.1.0", "3.11.7", "Plan9-4"]
    expected += ["pytest --sink=demo:Sink --sink-seed=8675", "Allocation in native code.", "Old driver"]
    expected += ["pump-is-free", "Evidence for holds-2.", "Evidence for no-allocation.", "lead (frames)"]
    expected += ["demo.py", "self._thread.join(0.03)", "Join the rendering thread", "opening device"]
    assert [words for words in [*expected, *wording.ALLOWANCES.values()] if words not in text] == []
    assert re.search("48,?000", text)
    assert re.search("1,?024", text)


@every_format
@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (report(sink()), "conformant"),
        (report(sink(failure(waiver="Known"))), "nonconformant"),
        (report(sink(check("x", "inconclusive"))), "incomplete"),
        (report(sink(not_run={"x": "5"}), interrupted=True), "incomplete"),
        (report(SinkResult("never:Built", [])), "incomplete"),
        (report(), "incomplete"),
    ],
)
def test_the_verdict_is_given_and_no_other(written, suffix, result, verdict):
    assert set(verdicts(written(result, suffix))) == {verdict}


@every_format
def test_the_verdict_of_the_run_comes_first(written, suffix):
    assert verdicts(written(report(sink(), troubled()), suffix))[0] == "nonconformant"
    assert verdicts(written(report(sink(), interrupted=True), suffix))[0] == "incomplete"


@readable_formats
def test_offline_and_hearing_are_stated(written, suffix):
    assert "The output was not heard" in written(report(sink()), suffix)
    text = written(
        report(sink(facts=SinkFacts(8000, 1, "HOST_PUMP", 0, offline=True), heard="a page")), suffix
    )
    assert "conformant (offline)" in text.lower()
    assert "The output was heard: a page" in text


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_one_cause_of_many_inconclusive_checks_is_shown_once(written, suffix):
    checks = [check(f"check-{index}", "inconclusive", message="No device found") for index in range(5)]
    assert written(report(SinkResult("a:B", checks)), suffix).count("No device found") == 1


@every_format
def test_no_control_character_is_written(written, suffix):
    text = written(filled(report(troubled(), sink()), HOSTILE), suffix)
    assert not re.search("[\0\x1b\r\x07]" if suffix == ".json" else "[\0\x1b\r\x07\x9b\u202e\uffff]", text)
    assert "\\ud800" in text
