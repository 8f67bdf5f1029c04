"""The whole result as JSON: the only format that reads back."""

import json
from typing import Any

import msgspec

from reports.model import SCHEMA_VERSION, Report, Rule, Verdict
from reports.wording import ALLOWANCES


def render(report: Report) -> str:
    fields = msgspec.to_builtins(report)
    sinks = [
        {"name": sink.name, "verdict": sink.verdict, **stored}
        for sink, stored in zip(report.sinks, fields.pop("sinks"), strict=True)
    ]
    head = {"schema_version": SCHEMA_VERSION, "verdict": report.verdict}
    document = {**head, **fields, "allowances": ALLOWANCES, "sinks": sinks}
    return msgspec.json.format(msgspec.json.encode(document), indent=1).decode() + "\n"


def parse(data: bytes) -> Report:
    """Raises ValueError with words that follow the file's name."""
    try:
        document = json.loads(data, parse_float=_float, parse_constant=_float, parse_int=_int)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is damaged, or is not JSON: {error}") from None
    if not isinstance(document, dict) or type(version := document.get("schema_version")) is not int:
        raise ValueError("is not a report of pytest-audiosink: it has no whole number as schema_version")
    if "sinks" not in document and version <= SCHEMA_VERSION:
        raise ValueError("is not a report of pytest-audiosink: it has no sinks")
    if version > SCHEMA_VERSION:
        raise ValueError(
            f"has schema version {version}, which is newer than this release reads ({SCHEMA_VERSION}): "
            "upgrade pytest-audiosink"
        )
    if version < 1:
        raise ValueError(f"is damaged: there is no schema version {version}")
    try:
        report = msgspec.convert(document, Report)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ValueError(f"is damaged: {error}") from None
    for sink, stored in zip(report.sinks, document["sinks"], strict=True):
        _agree(sink.name, stored.get("verdict"), sink.verdict)
    _agree("the run", document.get("verdict", report.verdict), report.verdict)
    return report


def schema() -> dict[str, Any]:
    """The JSON Schema of what `parse` reads. The package ships a copy, as `schema.json`."""
    (_, verdict, allowances), definitions = msgspec.json.schema_components([Report, Verdict, dict[Rule, str]])
    root, sink = definitions.pop("Report"), definitions["SinkResult"]
    sink["properties"]["verdict"] = verdict
    sink["required"].append("verdict")
    root["properties"] |= {
        "schema_version": {"const": SCHEMA_VERSION},
        "verdict": verdict,
        "allowances": allowances,
    }
    root["required"].append("schema_version")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _agree(subject: str, stored: object, actual: Verdict) -> None:
    if stored != actual:
        raise ValueError(
            f"is damaged: its verdict on {subject} is {stored!r}, but the checks give {actual!r}"
        )


def _float(text: str) -> float:
    """Refuses NaN, and sizes that no run measures and that would overflow in a plot."""
    if not abs(value := float(text)) < 1e100:
        raise ValueError(f"the number {text[:20]} is out of range")
    return value


def _int(text: str) -> int:
    _float(text)
    return int(text)
