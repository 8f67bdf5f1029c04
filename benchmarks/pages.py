"""Certifies the gallery's page sinks on each page, and counts wrong verdicts. Run with `python -m`."""

import argparse
import inspect
import pkgutil
import statistics
import subprocess
import sys
from contextlib import ExitStack

from tests import gallery
from tests.kit.running import certify
from tests.kit.test_gallery import WITHOUT_THE_MIXER

PAGES = ("simulated", "chromium")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind", choices=("gallery", "reference"), help="the gallery's page sinks, or PageSink"
    )
    parser.add_argument("--page", choices=PAGES, help="only this page")
    parser.add_argument("--rounds", type=int, default=1, help="certifications of each sink on each page")
    parser.add_argument("--busy", type=int, default=0, help="processes that keep a core busy meanwhile")
    given = parser.parse_args()
    sinks, options = [gallery.Exhibit("reference_sink:PageSink", None)], ()
    if given.kind == "gallery":
        sinks = [each for each in gallery.exhibits() if is_page_driven(each)]
        options = WITHOUT_THE_MIXER
    seconds = {page: [] for page in ([given.page] if given.page else PAGES)}
    wrong = dict.fromkeys(seconds, 0)
    with ExitStack() as stack:
        for _ in range(given.busy):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        for exhibit in sinks * given.rounds:
            for page in seconds:
                run = certify(exhibit.target, f"--sink-page={page}", *options, tries=1)
                seconds[page].append(run.seconds)
                mistake = exhibit.mistake(run)
                wrong[page] += bool(mistake)
                failed = [check["id"] for check in run.checks("failed")]
                print(f"{exhibit.name}, {page}, {run.seconds:.1f} s: {mistake or failed}", flush=True)
    for page, took in seconds.items():
        print(f"{page}: {wrong[page]} wrong in {len(took)}; median {statistics.median(took):.1f} s")
    return int(any(wrong.values()))


def is_page_driven(exhibit):
    return "page" in inspect.signature(pkgutil.resolve_name(exhibit.target)).parameters


if __name__ == "__main__":
    sys.exit(main())
