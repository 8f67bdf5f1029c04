import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reports.formats import markdown
from reports.model import SinkResult
from tests.reports.page import Page
from tests.reports.samples import HOSTILE, check, failure, filled, report, sink, troubled

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`*_[]()<>&|~#!\\-+=.:@$ \n\ta1", "```", "<b>", "&lt;", "1.", "---", "    ", "http://a", "[a]: b"]


def structure(source):
    """Code spans are left out: they are one of the ways in which text is kept as text."""
    return [tag for tag in Page(PARSER.render(source)).tags if tag != "code"]


def test_hostile_text_adds_no_element(written):
    result = report(troubled(), sink())
    hostile = written(filled(result, HOSTILE), ".md")
    assert structure(hostile) == structure(written(filled(result, "x"), ".md"))
    assert "<script>alert(1)</script>" in Page(PARSER.render(hostile)).text


def everywhere(text):
    checks = [check(text, message=text, measurements={text: 1}), failure(message=text, fix=text, waiver=text)]
    return markdown.render(report(SinkResult(text, checks, not_examined=[text]), SinkResult("other", [])))


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
def test_any_markup_stays_text(text):
    source = everywhere(text)
    assert structure(source) == structure(everywhere("x"))
    assert f"<li>{' '.join(text.split())}" in "<li>".join(
        Page(item).text for item in PARSER.render(source).split("<li>")
    )


@pytest.mark.parametrize(
    "word", ["@someone", "#12", "GH-12", "www.example.com", "https://example.com", ":tada:"]
)
def test_what_a_forge_would_link_is_code(word):
    assert f"see `{word}` now" in everywhere(f"see {word} now")


def test_several_sinks_give_a_matrix(written):
    rows = written(report(sink(name="a:Good"), troubled()), ".md").splitlines()[4:8]
    cells = [[cell.strip() for cell in row.split("|")] for row in rows]
    assert [(row[1], row[2], row[8]) for row in cells if "---" not in row] == [
        ("Sink", "Verdict", "Rule 5"),
        ("`a:Good`", "**conformant**", "✅ passed"),
        ("`demo:Sink`", "**nonconformant**", "❌ failed"),
    ]
