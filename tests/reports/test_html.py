import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.reports.page import Page
from tests.reports.samples import HOSTILE, filled, report, sink, troubled

MEASURE = """
const rgb = color => color.match(/[\\d.]+/g).slice(0, 3).map(Number);
function measure(frame) {
  const page = frame.contentDocument, style = frame.contentWindow.getComputedStyle(page.body);
  const drawn = query => [...page.querySelectorAll(query)].filter(e => e.getBoundingClientRect().width > 1);
  return {
    heading: page.querySelector("h1").innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: rgb(style.backgroundColor)[1],
    ink: rgb(style.color)[1],
    charts: drawn(".chart > svg").length,
    held: drawn(".lane .held").length,
    active: page.querySelectorAll("script, img").length,
  };
}
onload = () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
};
"""


def test_hostile_text_adds_no_element_or_attribute(written):
    result = report(troubled(), sink())
    hostile, plain = (Page(written(filled(result, text), ".html")) for text in (HOSTILE, "x"))
    assert hostile.tags == plain.tags
    assert [name for name, _ in hostile.attributes] == [name for name, _ in plain.attributes]
    assert "<script>alert(1)</script>" in hostile.text
    assert "{{ 7*7 }}" in hostile.text


def test_the_page_stands_alone_and_its_links_lead_somewhere(written):
    source = written(report(troubled(), sink()), ".html")
    page = Page(source)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not re.search(r"url\(|@import|https?:", source)
    assert len(page.values("id")) == len(set(page.values("id")))
    assert set(page.values("href")) == {f"#{id}" for id in page.values("id")}


def test_every_figure_is_there_and_is_told_in_words(written):
    text = Page(written(report(troubled()), ".html")).text
    for words in [
        "render on audio, dispose on main",
        "frames ahead in this record; the sink declares 1,024",
        "400 blocks of 256 to 512 frames",
        "Callback jitter",
        "Channel 1 first differs at frame 4,032",
        "demo.py:44 in dispose",
    ]:
        assert words in text


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium") or pytest.skip("needs Chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    command = [program, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    return lambda *more: (
        subprocess.run([*command, *more], capture_output=True, check=True, timeout=500).stdout
    )


def test_pages_in_a_browser_light_and_dark_wide_and_narrow(chromium, written, tmp_path):
    pages = [
        (report(sink()), {"heading": "Conformant", "charts": 3, "held": 0}),
        (report(troubled()), {"heading": "Nonconformant", "charts": 5, "held": 1}),
        (filled(report(troubled(), sink()), HOSTILE + "w" * 200), {"heading": "Nonconformant", "charts": 8}),
    ]
    views = [
        (source, expected, scheme, width)
        for source, expected in [(written(result, ".html"), expected) for result, expected in pages]
        for scheme, width in [("light", 1200), ("dark", 340)]
    ]
    frames = [
        f'<iframe style="color-scheme:{scheme};width:{width}px" srcdoc="{html.escape(source)}"></iframe>'
        for source, _, scheme, width in views
    ]
    host = tmp_path / "host.html"
    host.write_bytes(f'<meta charset="utf-8"><script>{MEASURE}</script>{"".join(frames)}'.encode())
    measured = json.loads(re.search(rb"<body>(.*)</body>", chromium("--dump-dom", host.as_uri()))[1])
    for seen, (_, expected, scheme, _) in zip(measured, views, strict=True):
        assert seen == seen | expected | {"overflow": 0, "active": 0}
        assert (seen["background"] - seen["ink"]) * (1 if scheme == "light" else -1) > 150


def test_the_page_prints(chromium, written, tmp_path):
    written(report(troubled()), ".html")
    chromium(f"--print-to-pdf={tmp_path / 'out.pdf'}", (tmp_path / "report.html").as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "out.pdf").read_bytes())) <= 6
