"""How long a report takes to write, and how that grows. docs/reports.md has the figures."""

import subprocess
import sys
import time
from dataclasses import replace

import pytest

from reports import files
from tests.reports.samples import SUFFIXES, failure, report, sink, worst

SINKS = {
    "passing": sink,
    "35 failures": lambda: sink(*(failure(id=f"check-{index}", rule="determinism") for index in range(35))),
    "every limit": lambda: worst("word<"),
}


@pytest.mark.parametrize("kind", SINKS)
def test_html_from_a_cold_start(benchmark, tmp_path, kind):
    """The whole command, with Python's start-up and every import."""
    files.write(report(SINKS[kind]()), tmp_path / "in.json")
    command = [sys.executable, "-m", "reports", "render", tmp_path / "in.json", "-o", tmp_path / "out.html"]
    benchmark.pedantic(subprocess.check_call, [command], rounds=5)
    sizes = {path.suffix: path.stat().st_size for path in tmp_path.iterdir()}
    benchmark.extra_info["bytes"] = sizes
    print(f"\n{kind}: {sizes} bytes")
    assert max(sizes.values()) < 1_000_000


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_hundred_sinks(benchmark, tmp_path, suffix):
    """The cost of a sink among 100, as a multiple of its cost among 10. Linear growth gives 1."""
    one = sink(failure())
    costs = {10: [], 100: []}

    def write_both():
        for count, seconds in costs.items():
            many = report(*(replace(one, name=f"demo:Sink{index}") for index in range(count)))
            began = time.process_time()
            files.write(many, tmp_path / f"out{suffix}")
            seconds.append((time.process_time() - began) / count)

    benchmark.pedantic(write_both, rounds=3)
    benchmark.extra_info["growth"] = growth = min(costs[100]) / min(costs[10])
    print(f"\n{suffix}: {1000 * min(costs[100]):.1f} ms a sink among 100, {growth:.2f} times that among 10")
    assert growth < 2
