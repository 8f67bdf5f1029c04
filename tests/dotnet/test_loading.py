"""However a dll declares the contract, it is found. If it cannot be, the error says what to do."""

import shutil

from reports.model import SinkFacts
from tests.dotnet.running import failures, load_error, run, together


def test_every_shape_renders(gallery):
    names = [
        "Shapes.Fields.Explicit",
        "Shapes.Fields.Outer.Nested",
        "Shapes.Fields.Outer.Create",
        "Shapes.Internal.Derived",
        "Shapes.ValueSink",
        "Structural",
    ]
    for name, scheduler in together(lambda name: run(f"{gallery}:{name}"), names).items():
        assert scheduler.baseline.facts == SinkFacts(44_100, 2, "HOST_PUMP", 100), name
        assert {record.finding.outcome for record in scheduler.records.values()} == {"passed"}, name


def test_a_start_of_another_shape_is_the_sinks_fault(gallery):
    [failure] = failures(run(f"{gallery}:Shapes.TakesAnArray")).values()
    assert "TakesAnArray has no Start that takes a void delegate of one Span<float>" in failure.message


def test_arguments_reach_the_constructor(gallery):
    everything = {
        "block_frames": "512",
        "Big": "5_000_000_000",
        "gain": "0.25",
        "loud": "true",
        "device": "007",
        "day": "friday",
        "limit": "48000.0",
        "sizes": "[1, 2]",
        "wait": "0:00:02",
    }
    cases = [
        ("Echo", {}, "1|2|0.5|False|none|Monday|||00:00:00|"),
        ("Echo", everything, "512|5000000000|0.25|True|007|Friday|48000|3|00:00:02|"),
        ("Overloaded", {"device": "3"}, "by number"),
        ("Overloaded", {"device": "'3'"}, "by name"),
    ]
    runs = together(lambda n: run(f"{gallery}:Shapes.{cases[n][0]}", **cases[n][1]), range(len(cases)))
    for (_, _, given), scheduler in zip(cases, runs.values(), strict=True):
        assert f"The constructor raised System.Exception: {given}" in scheduler.refusal.message


def test_usage_errors_say_what_to_do(gallery, tmp_path):
    (tmp_path / "Text.dll").write_text("not an assembly")
    alone = shutil.copy(gallery, tmp_path)
    cases = [
        (f"{tmp_path}/Text.dll:Sink", {}, "is not a .NET assembly"),
        (f"{tmp_path}/Test.dll:Sink", {}, "Did you mean Text.dll?"),
        (f"{alone}:Gallery.OwnThread", {}, f"Put what it depends on in {tmp_path}"),
        (f"{gallery}:OwnThread", {}, "Did you mean Gallery.OwnThread?"),
        (f"{gallery}:Gallery.Sink", {}, "is abstract"),
        (f"{gallery}:Shapes.Fields.Outer", {}, "is not a sink"),
        (f"{gallery}:Gallery.WritesAnOpenFile", {}, "Add: --sink-arg path=VALUE"),
        (f"{gallery}:Shapes.Echo", {"gian": "1"}, "Did you mean gain?"),
        (f"{gallery}:Shapes.Echo", {"gain": "0,5"}, "gain is of type Single, and '0,5' cannot"),
        (f"{gallery}:Shapes.Echo", {"blockFrames": "2.5"}, "blockFrames is of type Int32"),
    ]
    errors = together(lambda n: load_error(cases[n][0], **cases[n][1]), range(len(cases)))
    for (target, _, advice), error in zip(cases, errors.values(), strict=True):
        assert advice in (error or ""), (target, error)


def test_without_a_pdb_or_deps_json_a_fault_names_its_method(built, tmp_path):
    folder = tmp_path / "déjà vu"
    folder.mkdir()
    for name in ("Gallery.dll", "Sinks.dll"):
        shutil.copy(built / name, folder)
    check = "dispose-waits-for-render"  # the first run may meet the same fault by chance
    failure = failures(run(f"{folder}/Gallery.dll:Gallery.NoJoin", check))[check]
    assert [line.function for line in failure.lines] == ["NoJoin.Dispose", "Sink.Fill"]
