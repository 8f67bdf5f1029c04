"""Finds what changed between two runs, and which changes are regressions."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from reports import wording
from reports.model import Report, SinkResult
from reports.wording import STATUSES, Status

Kind: TypeAlias = Literal["regression", "improvement", "change"]

_GOOD = ("passed", "not_applicable")
_FAILED = ("failed", "waived")


@dataclass
class Change:
    kind: Kind
    sink: str
    subject: str
    """A check's id, or `verdict`."""
    before: str
    after: str


def compare(old: Report, new: Report) -> list[Change]:
    """Every difference in outcome, regressions first. Timings and other measurements are not compared."""
    changes = []
    if new.interrupted and not old.interrupted:
        changes.append(Change("regression", "all sinks", "run", "finished", "interrupted"))
    for label, before, after in _pairs(old, new):
        changes += _sink_changes(label, before, after)
    return sorted(changes, key=lambda change: ("regression", "improvement", "change").index(change.kind))


def _sink_changes(label: str, old: SinkResult | None, new: SinkResult | None) -> Iterator[Change]:
    before, after = (wording.verdict(sink) if sink else "absent" for sink in (old, new))
    if before != after:
        kind: Kind = "change"
        if new is None or (new.verdict != "conformant" and (old is None or old.verdict == "conformant")):
            kind = "regression"
        elif old and old.verdict != "conformant" and new.verdict == "conformant":
            kind = "improvement"
        yield Change(kind, label, "verdict", before, after)
    if old and new:
        was, now = _statuses(old), _statuses(new)
        for check_id in was | now:
            pair = was.get(check_id), now.get(check_id)
            if pair[0] != pair[1]:
                before, after = (STATUSES[status] if status else "absent" for status in pair)
                yield Change(_kind(*pair), label, check_id, before, after)


def _kind(before: Status | None, after: Status | None) -> Kind:
    if after in _FAILED:
        return "change" if before in _FAILED else "regression"
    if after in _GOOD:
        return "improvement" if after == "passed" and before not in (*_GOOD, None) else "change"
    # The check was not judged this time. That is a loss if it used to pass, or if it is new.
    lost = before in ("passed", None) or (before == "not_applicable" and after is not None)
    return "regression" if lost else "change"


def _statuses(sink: SinkResult) -> dict[str, Status]:
    """Each check's status. Should an id stand twice, the worst counts."""
    found: list[tuple[str, Status]] = [(check.id, wording.status(check)) for check in sink.checks]
    found += [(check_id, "not_run") for check_id in sink.not_run]
    return dict(sorted(found, key=lambda item: -list(STATUSES).index(item[1])))


def _pairs(old: Report, new: Report) -> Iterator[tuple[str, SinkResult | None, SinkResult | None]]:
    """Matches sinks by run, name and arguments; then by less, where that leaves one sink on each side."""
    olds, news = (dict(zip(wording.labels(each.sinks), each.sinks, strict=True)) for each in (old, new))
    keys: list[Callable[[SinkResult], Hashable]] = [
        lambda sink: (sink.name, sink.run and sink.run.label, frozenset(sink.arguments.items())),
        lambda sink: (sink.name, sink.run and sink.run.label),
        lambda sink: (sink.name, frozenset(sink.arguments.items())),
    ]
    for key in keys:
        waiting: dict[Hashable, list[str]] = {}
        for label, sink in olds.items():
            waiting.setdefault(key(sink), []).append(label)
        rivals = Counter(map(key, news.values()))
        for label, sink in list(news.items()):
            matches = waiting.get(key(sink))
            if matches and (key is keys[0] or len(matches) == rivals[key(sink)] == 1):
                yield label, olds.pop(matches.pop(0)), news.pop(label)
    yield from ((label, sink, None) for label, sink in olds.items())
    yield from ((label, None, sink) for label, sink in news.items())
