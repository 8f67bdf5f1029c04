import dataclasses
import re
from pathlib import Path

from reference_mixer import Stats

MANUAL = (Path(__file__).parents[2] / "docs" / "mixer.md").read_text(encoding="utf-8")


def test_the_example_plays_and_stops():
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(example, names := {})
    assert names["mixer"].stats.rendered_frames > 0
    assert not names["voice"].active


def test_every_statistic_is_explained():
    assert [field.name for field in dataclasses.fields(Stats) if f"`{field.name}`" not in MANUAL] == []
