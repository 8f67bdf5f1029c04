import pytest

from tests import gallery
from tests.kit.running import certify

# The mixer does not differ from sink to sink, and loading it is much of a certification's cost.
WITHOUT_THE_MIXER = ("-k", "not mixer- and not scene-")
WITHOUT_OTHER_PLUGINS = ("-pno:xdist", "-pno:pytest_cov", "-pno:hypothesispytest")


@pytest.mark.parametrize("exhibit", gallery.exhibits(), ids=lambda exhibit: exhibit.name)
def test_verdict(exhibit):
    run = certify(
        exhibit.target, *WITHOUT_THE_MIXER, *WITHOUT_OTHER_PLUGINS, *["--sink-timeout=3"] * exhibit.hangs
    )
    assert exhibit.mistake(run) is None, run.output
    assert run.status == (0 if exhibit.rule is None else 1)
    assert "conformance/" not in run.output
    if exhibit.hangs:
        [failure] = [check for check in run.checks("failed") if check["stacks"]]
        assert "gallery" in failure["stacks"]
