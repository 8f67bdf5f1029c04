import pytest

from reports import files


@pytest.fixture
def written(tmp_path):
    """Writes a report in one format, and gives the file's text."""

    def write(report, suffix):
        path = tmp_path / f"report{suffix}"
        files.write(report, path)
        return path.read_bytes().decode()

    return write
