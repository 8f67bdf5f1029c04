"""The one list of checks. An id serves selection, the worker, the reports and the docs."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from conformance.findings import Finding, Incident
from reports.model import RULES, Rule, SinkFacts

Exemption: TypeAlias = Callable[[SinkFacts], Finding | None]
Judge = TypeVar("Judge", bound=Callable[[Any], Finding])


@dataclass(frozen=True)
class Check:
    id: str
    rule: Rule
    title: str
    fix: str
    judge: Callable[[Any], Finding]
    """Takes what `observe` returned or, without that, the `Lab`."""
    observe: Callable[[Any], Any] | None = None
    """A scenario that several checks share. It takes the `Lab`, and runs once."""
    unless: tuple[Exemption, ...] = ()
    """Each may settle the check from what the sink declares, without running it."""
    watches: Incident | None = None
    """This check fails whichever scenario meets the incident."""
    provokes: Incident | None = None
    """If this check's own scenario meets the incident, it is the one that fails."""
    seconds: float = 0.2
    """About how long it takes. Long scenarios start first."""
    needs_sink: bool = True
    needs_mixer: bool = False
    """Such checks share a worker, since loading the mixer takes a while."""
    fresh_worker: bool = False
    """It must see the first sink of a process, which is the one that fills lazy caches."""

    @property
    def scenario(self) -> str:
        return self.observe.__name__ if self.observe else self.id


_declared: list[Check] = []


def check(rule: Rule, *, fix: str, **options: Any) -> Callable[[Judge], Judge]:
    """Declare a check. The function's name is its id, and its docstring is its title."""

    def declare(judge: Judge) -> Judge:
        title = " ".join((inspect.getdoc(judge) or "").split())
        _declared.append(Check(judge.__name__.replace("_", "-"), rule, title, fix, judge, **options))
        return judge

    return declare


@functools.cache
def all_checks() -> dict[str, Check]:
    """Every check by its id, in the order of the rules."""
    package = importlib.import_module("conformance.checks")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return {each.id: each for each in sorted(_declared, key=lambda each: list(RULES).index(each.rule))}


def checks_of(scenario: str) -> list[Check]:
    return [each for each in all_checks().values() if each.scenario == scenario]


def charged_with(incident: Incident, scenario: str) -> Check:
    """The check that fails when `scenario` meets `incident`."""
    provoking = [each for each in checks_of(scenario) if each.provokes is incident]
    return (provoking or [each for each in all_checks().values() if each.watches is incident])[0]
