import re

from reports import text
from reports.model import SinkFacts
from tests.reports.samples import HOSTILE, failure, filled, report, sink, troubled


def cells(line):
    return re.split(r"  +", line)


def test_the_summary_has_a_row_a_rule_and_ends_with_the_verdict():
    lines = text.summary(troubled())
    assert [cells(line)[2:] for line in lines[3:8]] == [
        ["inconclusive", "1 inconclusive, 1 passed"],
        ["not run", "1 not run, 1 passed"],
        ["FAIL", "1 failed, 1 passed"],
        ["n/a", "1 not applicable"],
        ["waived", "1 failed (waived), 2 passed"],
    ]
    assert lines[8:11] == [
        "Not examined:",
        "  - Allocation in native code.",
        "Waived: same-output: Old driver",
    ]
    assert lines[11].startswith("Verdict: demo:Sink is nonconformant")


def test_an_offline_verdict_says_so():
    offline = sink(facts=SinkFacts(8000, 1, "HOST_PUMP", 0, offline=True))
    assert "conformant (offline)" in text.summary(offline)[-1]
    assert "conformant (offline)" in text.matrix([offline])[1]


def test_the_matrix_tells_sinks_apart_by_their_arguments():
    rows = [cells(line) for line in text.matrix([sink(), sink(failure(), arguments={}), sink(name="b:C")])]
    assert [(row[0], row[1], row[7]) for row in rows] == [
        ("Sink", "Verdict", "5"),
        ("demo:Sink(block=256)", "conformant", "pass"),
        ("demo:Sink", "nonconformant", "FAIL"),
        ("b:C", "conformant", "pass"),
    ]


def test_a_failure_tells_the_whole_story_in_order():
    story = [
        "Rule 5: No rendering once dispose returns",
        "dispose returned while",
        "1. [audio] demo.py:31 in _run (paused here)\n       self._render(block)\n  2. [main] demo.py:44",
        "Thread audio:",
        "| opening device",
        "Join the rendering thread",
        "pytest --sink=demo:Sink -k",
    ]
    assert re.search(".*".join(map(re.escape, story)), text.failure(failure()), re.DOTALL)


def test_no_control_character_reaches_the_terminal_and_no_row_is_forged():
    hostile = filled(troubled(), HOSTILE)
    rows = text.summary(hostile) + text.matrix([hostile])
    assert all(row.isprintable() for row in rows)
    whole = "\n".join(text.whole(report(hostile)))
    assert whole.replace("\n", "").isprintable()
    assert r"\x00\x1b[2J" in whole
