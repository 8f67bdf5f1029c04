import statistics

import pytest

FROM_VOICES = 16


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    """Show how many times as fast the mixer was as the faster build of OpenAL Soft."""
    cases = {
        report.nodeid.partition("[")[2].rstrip("]"): case
        for report in terminalreporter.getreports("passed")
        if (case := dict(report.user_properties).get("versus_openal"))
    }
    if cases:
        terminalreporter.section("microseconds a block, and speed as a multiple of OpenAL Soft's")
    for name, case in cases.items():
        times = "".join(f"{who:>8} {time:8.2f}" for who, time in case["microseconds_a_block"].items())
        terminalreporter.line(f"{name:<50}{times}{case['times_openal']:8.2f}x")
    for label, many in ((f"under {FROM_VOICES}", False), (f"from {FROM_VOICES}", True)):
        ratios = {n: c["times_openal"] for n, c in cases.items() if (c["voices"] >= FROM_VOICES) == many}
        if ratios:
            worst = min(ratios, key=ratios.get)
            terminalreporter.line(
                f"{label} voices, {len(ratios)} cases: worst {ratios[worst]:.2f}x ({worst}),"
                f" geometric mean {statistics.geometric_mean(ratios.values()):.2f}x"
            )
