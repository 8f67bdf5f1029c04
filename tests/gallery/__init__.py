"""Sinks with a known verdict. A line that the report must name ends in `# at fault`."""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass


@dataclass(frozen=True)
class Exhibit:
    target: str
    rule: str | None
    """The rule that it breaks, or None for a sound sink."""
    also: tuple[str, ...] = ()
    """Other rules that the same fault really does break."""
    hangs: bool = False
    marked: bool = False

    @property
    def name(self):
        return self.target.removeprefix(f"{__name__}.")

    def _named_by(self, check):
        """Whether a failed check is of the sink's rule, and names the line at fault."""
        sources = [line["source"] for line in check["lines"]]
        return check["rule"] == self.rule and any(
            not self.marked or each.endswith("# at fault") for each in sources
        )

    def mistake(self, run):
        """What is wrong with a run's verdict, if anything."""
        failed = run.checks("failed")
        told = "; ".join(
            f"{check['id']}: {check['message']}" for check in failed + run.checks("inconclusive")[:2]
        )
        if self.rule is None:
            return told or None
        if self.rule not in run.failed_rules:
            return f"rule {self.rule} did not fail. {told}"
        if run.failed_rules - {self.rule, *self.also}:
            return f"another rule failed too. {told}"
        if not any(map(self._named_by, failed)):
            return f"the line at fault was not named. {told}"
        return None


_labelled = []


def fails(rule, also=(), hangs=False):
    def label(sink):
        _labelled.append((sink, rule, tuple(also), hangs))
        return sink

    return label


passes = fails(None)


def exhibits():
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return [
        Exhibit(f"{sink.__module__}:{sink.__name__}", *labels, "# at fault" in inspect.getsource(sink))
        for sink, *labels in _labelled
    ]
