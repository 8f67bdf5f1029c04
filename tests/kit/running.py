"""Runs the kit as a user does, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of some thousand workers compiles the kit anew
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:benchmark"]


@dataclass
class Run:
    status: int
    output: str
    report: dict | None
    seconds: float

    @property
    def sink(self):
        assert self.report, self.output
        return self.report["sinks"][0]

    @property
    def verdict(self):
        return self.sink["verdict"]

    def checks(self, outcome):
        return [check for check in self.sink["checks"] if check["outcome"] == outcome]

    def check(self, id):
        return next(check for check in self.sink["checks"] if check["id"] == id)

    @property
    def failed_rules(self):
        return {check["rule"] for check in self.checks("failed")}


def _run_once(*options, cwd=ROOT, env=None, report=True):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        extra = [f"--sink-report={path}"] if report else []
        cache = ["-o", f"cache_dir={folder}"] if cwd == ROOT else []
        began = time.perf_counter()
        done = subprocess.run(
            [*PYTEST, *cache, *extra, *options],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=500,
        )
        written = json.loads(path.read_text(encoding="utf-8")) if path.exists() else None
        return Run(done.returncode, done.stdout, written, time.perf_counter() - began)


def run_pytest(*options, tries=3, **keywords):
    """A busy machine may leave a sink without a verdict, so such a run is repeated. A failure never is."""
    for _ in range(tries):
        run = _run_once(*options, **keywords)
        sinks = run.report["sinks"] if run.report else []
        outcomes = [{check["outcome"] for check in sink["checks"]} for sink in sinks]
        if not any("inconclusive" in each and "failed" not in each for each in outcomes):
            break
    return run


def certify(target, *options, **keywords):
    return run_pytest(f"--sink={target}", *options, **keywords)
