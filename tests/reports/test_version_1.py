"""`version_1.json` is a real run of release 0.1.0, with its file names made relative. Never regenerate it."""

import json
from pathlib import Path

import pytest

from reports import files
from tests.reports.samples import SUFFIXES

SAVED = Path(__file__).with_name("version_1.json")


def holds(new, old):
    """Whether `new` has all that `old` has. Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_it_reads_back_whole(written):
    saved = json.loads(SAVED.read_bytes())
    assert saved.pop("schema_version") == 1
    del saved["allowances"]
    assert holds(json.loads(written(files.read(SAVED), ".json")), saved)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_it_renders(written, suffix):
    text = written(files.read(SAVED), suffix)
    for words in [
        "nonconformant",
        "my_sink:Liar",
        "was altered",
        "a known volume glitch",
        "releases-the-page",
    ]:
        assert words in text
