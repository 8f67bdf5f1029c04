import os
import subprocess
import sys

import pytest

from reports import files
from tests.reports.samples import SUFFIXES, report, sink


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".HTML"])
def test_missing_folders_are_made_and_nothing_else_is_left(tmp_path, suffix):
    path = tmp_path / "a b" / "é" / f"out{suffix}"
    files.check_destination(path)
    assert list(path.parent.iterdir()) == []
    files.write(report(sink()), path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.txt", "must be one of .json, .html, .md, .xml"),
        ("out", "must be one of"),
        ("out.json/", "must be one of"),
        ("folder.json", "it is a folder"),
        ("file/out.json", "Not a directory"),
        ("pipe.json", "not a regular file"),
        ("x" * 300 + ".json", "too long"),
        ("a\0.json", "null"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_a_bad_destination_is_refused_before_and_after_the_run(tmp_path, name, cause):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe.json")
    with pytest.raises(files.ReportError, match=cause):
        files.check_destination(f"{tmp_path}/{name}")
    with pytest.raises(files.ReportError, match=cause):
        files.write(report(sink()), f"{tmp_path}/{name}")


def test_a_folder_that_takes_no_file_is_refused(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    # Permission bits would not stop a test that runs as root.
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(files.ReportError, match=r"out\.md: Permission denied"):
        files.check_destination(tmp_path / "out.md")


def test_a_failed_write_keeps_the_old_report(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.json"
    path.write_text("old")
    files.check_destination(path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(files.ReportError, match="No space left"):
        files.write(report(sink()), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_followed_and_the_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    (tmp_path / "link.json").symlink_to("target")
    files.write(report(sink()), tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink()
    assert (tmp_path / "target").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_tilde_that_the_shell_left_alone_means_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files.write(report(sink()), "~/out.json")
    assert files.read(tmp_path / "out.json") == files.read("~/out.json")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import reports.model, reports.text", {"msgspec", "jinja2", "leather"}),
        (
            "from reports import cli, files, model\n"
            "for name in 'a.json', 'a.md', 'a.xml': files.write(model.Report([]), name)",
            {"jinja2", "leather"},
        ),
        ("import reports.formats.html", set()),
    ],
    ids=["model", "plain formats", "html"],
)
def test_libraries_are_loaded_only_when_needed(tmp_path, code, unwanted):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert not loaded & (unwanted | {"numpy", "conformance", "reference_sink", "reference_mixer"})
