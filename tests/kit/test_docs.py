"""The docs' code is run as it is printed."""

import re
import shlex
import subprocess
import sys

import pytest

from conformance.catalogue import all_checks
from tests.kit.running import ROOT, run_pytest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run_python(code, folder):
    (folder / "example.py").write_text(code)
    return subprocess.run(
        [sys.executable, "example.py"], cwd=folder, capture_output=True, text=True, check=True
    )


def test_the_walkthrough(tmp_path):
    sink, game = blocks("walkthrough.md", "python")
    removed, added = (line[1:] for line in blocks("walkthrough.md", "diff")[0].splitlines())
    steps = zip(blocks("walkthrough.md", "sh"), blocks("walkthrough.md", "text"), strict=True)
    for source, failed, (command, shown) in zip(
        (sink, sink.replace(removed, added)), ({"5"}, set()), steps, strict=True
    ):
        (tmp_path / "my_sink.py").write_text(source)
        run = run_pytest(*shlex.split(command)[1:], cwd=tmp_path)
        assert (run.failed_rules, run.status) == (failed, len(failed)), run.output
        assert shown.strip() in run.output
    assert "conformant" in (tmp_path / "report.html").read_text("utf-8")
    assert int(run_python(game, tmp_path).stdout) > 0


def test_the_explorers_example(tmp_path):
    printed = run_python(blocks("explorer.md", "python")[0], tmp_path).stdout
    assert printed.startswith("AssertionError: torn read")
    assert "  audio: " in printed
    assert re.search(r"ui_clears_first: .*right = self.window\[1\]  <- paused before this line", printed)


def test_every_check_is_documented():
    documented = re.findall(
        r"^\| `([a-z]+-[a-z-]+)` \|", (ROOT / "docs/rules.md").read_text("utf-8"), re.MULTILINE
    )
    assert sorted(documented) == sorted(all_checks())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
