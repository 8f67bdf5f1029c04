"""The `audiosink-report` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence

from reports import files, text
from reports.compare import compare
from reports.escapes import one_line
from reports.formats.json import schema
from reports.merge import file_labels, merge
from reports.model import Report


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, or 1 for a regression, or 2 for a file that cannot be read or written."""
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
    except files.ReportError as error:
        print(f"audiosink-report: error: {error}", file=sys.stderr)
        return 2
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="audiosink-report",
        description="Works on the JSON reports that pytest --sink-report=FILE.json writes.",
        epilog="The exit status is 0, or 1 for a regression, or 2 for an error.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help=f"a file to write ({', '.join(files.FORMATS)}); repeatable; without it, the result is printed",
    )

    command = commands.add_parser("render", parents=[output], help="show a report, or write it in any format")
    command.add_argument("report", help="a JSON report")
    command.set_defaults(run=_render)

    command = commands.add_parser("merge", parents=[output], help="join several runs into one matrix")
    command.add_argument(
        "reports", nargs="+", metavar="report", help="a JSON report; its path labels its run"
    )
    command.set_defaults(run=_merge)

    command = commands.add_parser(
        "compare", help="list what changed between two runs; exit 1 on a regression"
    )
    command.add_argument("old", help="the JSON report to compare with")
    command.add_argument("new", help="the JSON report of the later run")
    command.set_defaults(run=_compare)

    commands.add_parser("schema", help="print the JSON Schema of a report").set_defaults(run=_schema)
    return parser


def _render(arguments: argparse.Namespace) -> int:
    _deliver(files.read(arguments.report), arguments.output)
    return 0


def _merge(arguments: argparse.Namespace) -> int:
    reports = zip(file_labels(arguments.reports), map(files.read, arguments.reports), strict=True)
    _deliver(merge(list(reports)), arguments.output)
    return 0


def _compare(arguments: argparse.Namespace) -> int:
    changes = compare(files.read(arguments.old), files.read(arguments.new))
    rows = [[each.kind, each.sink, each.subject, f"{each.before} -> {each.after}"] for each in changes]
    regressions = sum(change.kind == "regression" for change in changes)
    total = f"{regressions or 'No'} regression{'s' * (regressions != 1)}."
    _print([*text.columns([[one_line(cell) for cell in row] for row in rows]), total])
    return 1 if regressions else 0


def _schema(_: argparse.Namespace) -> int:
    _print([json.dumps(schema(), indent=1)])
    return 0


def _deliver(report: Report, paths: list[str]) -> None:
    for path in paths:
        files.check_destination(path)
    for path in paths:
        files.write(report, path)
    if not paths:
        _print(text.whole(report))


def _print(lines: list[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep Python from flushing to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
