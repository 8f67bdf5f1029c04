"""Each check of each sink is a pytest item."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from conformance.catalogue import Check, all_checks
from conformance.runner.certification import Judged
from reports import text
from reports.escapes import one_line


class NotPassed(Exception):
    """Its message is the whole report: the kit's own traceback would tell the user nothing."""


class SinkCollector(pytest.Collector):
    def __init__(self, *, number: int, judge: Callable[["CheckItem"], Judged], **options: Any) -> None:
        super().__init__(**options)
        self.number, self.judge = number, judge

    def collect(self) -> Iterator["CheckItem"]:
        # Checks that watch every scenario are the last to be settled, so they come last.
        for check in sorted(all_checks().values(), key=lambda check: check.watches is not None):
            yield CheckItem.from_parent(self, name=check.id, check=check, sink=self)


class CheckItem(pytest.Item):
    def __init__(self, *, check: Check, sink: SinkCollector, **options: Any) -> None:
        super().__init__(**options)
        self.check, self.sink = check, sink
        self.judged: Judged | None = None
        self.extra_keyword_matches.add(f"rule{check.rule}" if check.rule.isdigit() else check.rule)

    def runtest(self) -> None:
        judged = self.judged = self.sink.judge(self)
        result = judged.check
        if result.outcome == "failed" and result.waiver:
            pytest.xfail(result.waiver)
        # So that -x stops at the fault itself, and not at a check that the fault kept from being judged.
        if result.outcome == "not_applicable" or (result.outcome == "inconclusive" and judged.knock_on):
            pytest.skip(one_line(result.message))
        if result.outcome != "passed":
            raise NotPassed(text.failure(result))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return (
            str(excinfo.value)
            if isinstance(excinfo.value, NotPassed)
            else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / self.sink.name, 0, self.name
