"""The pytest plugin proper. `pytest_audiosink` registers it only when there is a sink to certify."""

import json
import signal
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from conformance.hosts import loopback
from conformance.runner import options, results, waivers
from conformance.runner.certification import Certification, Judged
from conformance.runner.items import CheckItem, SinkCollector
from conformance.runner.summary import write_summary
from reports.escapes import visible

_STATUSES = {
    "inconclusive": ("inconclusive", "?", "INCONCLUSIVE"),
    "not_applicable": ("not applicable", "-", "NOT APPLICABLE"),
    "waived": ("waived", "w", "WAIVED"),
}


class SinkPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = options.read(config)
        self._waivers = waivers.read(config, [each.target for each in self._options.sinks])
        self._certifications = [Certification(each, self._options) for each in self._options.sinks]
        self._results = results.Results(self._options)
        self._errors: list[str] = []
        self._written: list[Path] = []
        self._cleanup = ExitStack()
        self._is_xdist_worker = hasattr(config, "workerinput")
        self._shared: str | None = getattr(config, "workerinput", {}).get("audiosink")
        config.add_cleanup(self._cleanup.close)
        for certification in self._certifications:
            self._cleanup.callback(certification.scheduler.close)
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        ):
            # A cancelled CI job then cleans up and writes its reports, as after Ctrl-C.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._cleanup.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        if self._options.from_command_line and config.args_source is not pytest.Config.ArgsSource.ARGS:
            config.args = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._is_xdist_worker:
            return
        if self._options.reports:
            from reports import files

            try:
                for path in self._options.reports:
                    files.check_destination(path)
            except files.ReportError as error:
                raise pytest.UsageError(f"--sink-report: {error}") from None
        try:
            self._load()
        except KeyboardInterrupt:  # pytest will not finish a session that has not begun
            self._write_reports(interrupted=True)
            raise

    def _load(self) -> None:
        for certification in self._certifications:
            if why := certification.scheduler.load().error:
                why += loopback.advice(why, certification.settings.loopback)
                raise pytest.UsageError(
                    visible(f"Cannot load the sink {certification.settings.target}: {why}")
                )
            if len(self._certifications) > 1 or self._config.getoption("numprocesses", None):
                certification.scheduler.close()  # its module may be holding a device

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            targets = [each.target for each in self._options.sinks]
            for number, sink in enumerate(self._options.sinks):
                name = sink.target.replace("::", ":")
                if targets.count(sink.target) > 1:
                    name += f"[{','.join(map('='.join, sink.arguments.items()))}]"
                report.result.append(
                    SinkCollector.from_parent(
                        collector, name=name, nodeid=name, number=number, judge=self._judge
                    )
                )
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, CheckItem):
                self._certifications[item.sink.number].selected.append(item.check)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._shared = self._shared or self._cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="audiosink-")
        )
        node.workerinput["audiosink"] = self._shared

    def _judge(self, item: CheckItem) -> Judged:
        certification = self._certifications[item.sink.number]
        if self._shared:
            judged = self._judge_once(item, certification, Path(self._shared))
        else:
            for other in self._certifications:
                if other is not certification:
                    other.finish()
            with self._progress(certification):
                judged = certification.judge(item.check)
        if judged.check.outcome == "failed":
            reasons = (each.reason for each in self._waivers if each.covers(judged.sink.name, item.check.id))
            judged.check.waiver = next(reasons, None)
        return judged

    def _judge_once(self, item: CheckItem, certification: Certification, shared: Path) -> Judged:
        """Under xdist the first process to come to a sink certifies it for all, so that they agree."""
        from filelock import FileLock

        saved = shared / f"{item.sink.number}.json"
        with FileLock(shared / "lock"):
            if not saved.exists():
                packed = {
                    check.id: results.pack(certification.judge(check)) for check in certification.selected
                }
                certification.finish()
                saved.write_text(json.dumps(packed))
        return results.unpack(json.loads(saved.read_text())[item.check.id])

    @contextmanager
    def _progress(self, certification: Certification) -> Iterator[None]:
        """On a terminal, count the scenarios beside pytest's dots, since most of them end together."""
        plugins = self._config.pluginmanager
        terminal, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if not (terminal and capture and terminal.isatty) or self._options.in_process:
            yield
            return
        shown = ""

        def show(note: str) -> None:
            nonlocal shown
            if note != shown:
                padded, shown = note.ljust(len(shown)), note
                with capture.global_and_fixture_disabled():
                    print(padded + "\b" * len(padded), end="", flush=True)

        certification.on_progress = lambda done, planned: show(f" {done}/{planned}")
        try:
            yield
        finally:
            show("")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and item.judged and report.when == "call":
            check = item.judged.check
            status = "waived" if check.waiver else check.outcome
            vars(report).update(audiosink=[item.sink.number, status, results.pack(item.judged)])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if carried := getattr(report, "audiosink", None):
            self._results.add(carried[0], results.unpack(carried[2]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        carried = getattr(report, "audiosink", None)
        return _STATUSES.get(carried[1]) if carried else None

    def _write_reports(self, interrupted: bool) -> None:
        if self._options.reports:
            from reports import files

            report = self._results.report(interrupted)
            for path in self._options.reports:
                try:
                    files.write(report, path)
                    self._written.append(path)
                except files.ReportError as error:
                    self._errors.append(str(error))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        for certification in self._certifications:
            certification.scheduler.close()
        if self._is_xdist_worker or self._config.option.collectonly:
            return
        self._errors = waivers.stale(self._waivers, self._results.sinks)
        self._write_reports(exitstatus == pytest.ExitCode.INTERRUPTED)
        unsure = any(check.outcome == "inconclusive" for sink in self._results.sinks for check in sink.checks)
        if (unsure or self._errors) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter, exitstatus: int) -> None:
        sinks = [sink for sink in self._results.sinks if sink.checks or self._options.from_command_line]
        if not self._config.option.collectonly and exitstatus != pytest.ExitCode.USAGE_ERROR:
            write_summary(terminalreporter, sinks, self._written, self._errors)
