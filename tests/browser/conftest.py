from contextlib import suppress

import pytest

from conformance.hosts.page import HostError


@pytest.fixture(scope="session")
def chromium(pytestconfig):
    """The program, and the name of its page."""
    from conformance.hosts.chromium import program

    try:
        return program.find(pytestconfig)
    except pytest.UsageError as missing:
        pytest.skip(str(missing))


@pytest.fixture
def page(chromium, tmp_path):
    from conformance.hosts.chromium.page import ChromiumPage

    page = ChromiumPage(*chromium, str(tmp_path))
    yield page
    with suppress(HostError):
        page.close()
