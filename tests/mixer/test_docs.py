import dataclasses
import re
import threading
from pathlib import Path

from reference_mixer import Stats
from reference_sink import ThreadSink

MANUAL = (Path(__file__).parents[2] / "docs" / "mixer.md").read_text(encoding="utf-8")


class PromptSink(ThreadSink):
    """Waits for its first block, since the example may be over before a busy machine runs the thread."""

    def start(self, render):
        rendered = threading.Event()
        super().start(lambda block: (render(block), rendered.set()))
        assert rendered.wait(60)


def test_the_example_plays_and_stops(monkeypatch):
    monkeypatch.setattr("reference_sink.ThreadSink", PromptSink)
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(example, names := {})
    assert names["mixer"].stats.rendered_frames > 0
    assert not names["voice"].active


def test_every_statistic_is_explained():
    assert [field.name for field in dataclasses.fields(Stats) if f"`{field.name}`" not in MANUAL] == []
