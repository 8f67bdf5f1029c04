import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


def forbid_skip(report):
    """CI installs every system package, so there a skip is a failure."""
    if report.skipped and os.environ.get("AUDIOSINK_NO_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which AUDIOSINK_NO_SKIP forbids: {report.longrepr}"
    return report
