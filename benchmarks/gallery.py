"""Certifies the gallery again and again, and counts wrong verdicts. Run with `python -m`."""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests import gallery
from tests.kit.running import certify
from tests.kit.test_gallery import WITHOUT_THE_MIXER


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("faulty", "sound", "all"))
    parser.add_argument("--match", default="", help="only sinks whose name matches this regular expression")
    parser.add_argument("--rounds", type=int, default=1, help="certifications of each sink")
    parser.add_argument("--total", type=int, help="certifications in all, of each sink in turn")
    parser.add_argument("--busy", type=int, default=0, help="processes that keep a core busy meanwhile")
    parser.add_argument("--jobs", type=int, default=1, help="certifications at a time")
    parser.add_argument("--quick", action="store_true", help="leave out the mixer, and give a hang only 3 s")
    parser.add_argument("--cov", action="store_true", help="switch coverage measurement on")
    given = parser.parse_args()
    chosen = [
        each
        for each in gallery.exhibits()
        if given.kind in ("all", "faulty" if each.rule else "sound") and re.search(given.match, each.name)
    ]
    planned = list(itertools.islice(itertools.cycle(chosen), given.total or given.rounds * len(chosen)))

    def attempt(exhibit):
        options = [*WITHOUT_THE_MIXER, *["--sink-timeout=3"] * exhibit.hangs] if given.quick else []
        with tempfile.TemporaryDirectory() as folder:
            env = os.environ | {"COVERAGE_FILE": os.path.join(folder, "coverage")}
            run = certify(exhibit.target, *options, *["--cov=tests"] * given.cov, tries=1, env=env)
        if mistake := exhibit.mistake(run):
            print(f"{exhibit.name}: {mistake}", flush=True)
        if not mistake:
            outcome = "right"
        elif exhibit.rule:
            outcome = "wrong rule or line" if exhibit.rule in run.failed_rules else "missed"
        else:
            outcome = "falsely accused" if run.failed_rules else "incomplete"
        return outcome, run.seconds, exhibit.name

    with ExitStack() as stack, ThreadPoolExecutor(given.jobs) as pool:
        for _ in range(given.busy):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        results = list(pool.map(attempt, planned))
    outcomes, seconds = Counter(each[0] for each in results), [each[1] for each in results]
    print(f"{len(results)} certifications of {len(chosen)} sinks:", dict(outcomes))
    slowest = ", ".join(
        f"{name} {took:.1f}" for _, took, name in sorted(results, key=lambda each: -each[1])[:8]
    )
    print(f"seconds: median {statistics.median(seconds):.1f}; slowest {slowest}")
    return int(set(outcomes) != {"right"})


if __name__ == "__main__":
    sys.exit(main())
