import json
from importlib import resources

import jsonschema
import pytest

from reports import files
from reports.formats.json import schema
from reports.merge import merge
from tests.reports.samples import HOSTILE, check, filled, report, sink, troubled

SCHEMA = json.loads(resources.files("reports").joinpath("schema.json").read_bytes())
MINIMAL = (
    '{"schema_version": 1, "sinks": [{"name": "m:C", "verdict": "nonconformant",'
    ' "checks": [{"id": "a", "rule": "5", "outcome": "failed", "message": "é"}]}]}'
)


def test_the_shipped_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert schema() == SCHEMA, "run: python -m reports schema > reports/schema.json"


@pytest.mark.parametrize(
    "original",
    [
        report(),
        report(sink(facts=None, heard="a loopback device"), troubled(), interrupted=True),
        merge([("linux", report(troubled()))]),
        filled(report(troubled()), "\0\x1b<\U0001f3b5"),
    ],
    ids=["empty", "full", "merged", "controls"],
)
def test_a_report_fits_the_schema_and_reads_back_whole(original, written, tmp_path):
    document = json.loads(written(original, ".json"))
    jsonschema.validate(document, SCHEMA)
    assert [each["verdict"] for each in document["sinks"]] == [each.verdict for each in original.sinks]
    assert files.read(tmp_path / "report.json") == original


@pytest.mark.parametrize(
    ("old", "new"), [('"verdict": "nonconformant",', ""), ('"5"', "5"), (": 1,", ": 2,")]
)
def test_the_schema_refuses_another_shape(old, new):
    jsonschema.validate(json.loads(MINIMAL), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(MINIMAL.replace(old, new)), SCHEMA)


def test_a_report_that_was_read_is_written_the_same(written, tmp_path):
    first = written(filled(report(troubled()), HOSTILE), ".json")
    assert written(files.read(tmp_path / "report.json"), ".json") == first


def test_what_json_cannot_hold_is_told_in_words(written, tmp_path):
    odd = check(message="a\ud800", measurements={"rate": float("inf"), "blocks": 3})
    written(report(sink(odd)), ".json")
    back = files.read(tmp_path / "report.json").sinks[0].checks[-1]
    assert (back.message, back.measurements) == ("a\\ud800\nrate: inf", {"blocks": 3})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_least_shape_is_read_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "saved"
    path.write_bytes(MINIMAL.replace('"name"', '\r\n"added_later": 0, "name"').encode(encoding))
    assert files.read(path).sinks[0].checks == [check("a", "failed", "5", message="é")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is damaged, or is not JSON"),
        (MINIMAL[:-9], "is damaged, or is not JSON"),
        ("[" * 200_000, "is damaged, or is not JSON"),
        ("[]", "is not a report"),
        ('{"tests": []}', "is not a report"),
        ('{"schema_version": 1}', "is not a report"),
        (MINIMAL.replace(": 1,", ": true,"), "is not a report"),
        (MINIMAL.replace(": 1,", ": 2,"), "schema version 2, which is newer.*upgrade"),
        (MINIMAL.replace(": 1,", ": 0,"), "no schema version 0"),
        (MINIMAL.replace('"5"', '"7"'), r"is damaged.*sinks\[0\].checks\[0\].rule"),
        (MINIMAL.replace('"5"', r'"\ud800"'), "is damaged"),
        (
            MINIMAL.replace("nonconf", "conf"),
            "verdict on m:C is 'conformant', but the checks give 'nonconformant'",
        ),
        (MINIMAL.replace('"verdict"', '"other"'), "verdict on m:C is None"),
        (MINIMAL.replace('"sinks"', '"verdict": "conformant", "sinks"'), "verdict on the run"),
        (MINIMAL.replace('"id"', '"seconds": NaN, "id"'), "NaN is out of range"),
        (MINIMAL.replace('"sinks"', f'"seed": {10**400}, "sinks"'), "out of range"),
    ],
    ids=lambda value: value[:12],
)
def test_a_newer_foreign_or_damaged_file_is_explained(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    path.write_bytes(content.encode())
    with pytest.raises(files.ReportError, match=f"bad.json .*{cause}"):
        files.read(path)


def test_other_files_that_cannot_be_read(tmp_path, written, monkeypatch):
    with pytest.raises(files.ReportError, match="No such file"):
        files.read(tmp_path / "report.md")
    written(report(sink()), ".md")
    with pytest.raises(files.ReportError, match="Only a JSON report"):
        files.read(tmp_path / "report.md")
    monkeypatch.setattr(files, "MAX_READ_BYTES", 100)
    with pytest.raises(files.ReportError, match="the limit for a report"):
        files.read(tmp_path / "report.md")
