"""The pytest entry point: the options, and nothing more unless there is a sink to certify.

It stands outside the kit's packages, so that a package of the user's with the same name as one of them
cannot break an ordinary test run.
"""

import importlib.util
import os

import pytest

# A file that tells each of the kit's packages from another of the same name.
_PACKAGES = {
    "conformance": "catalogue.py",
    "reference_mixer": "producer.py",
    "reference_sink": "contract.py",
    "reports": "escapes.py",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("audiosink", "audio sink conformance").addoption
    many = {"action": "append", "default": []}
    option(
        "--sink",
        metavar="MODULE:CLASS",
        help="certify this sink; also MODULE:FACTORY, FILE.py:CLASS or FILE.dll:NAMESPACE.CLASS. With no "
        "test paths, nothing else is run. Repeatable.",
        **many,
    )
    option(
        "--sink-arg",
        metavar="NAME=VALUE",
        help="a keyword for the sink's constructor: a Python literal, or else a string. Repeatable.",
        **many,
    )
    option(
        "--sink-report",
        metavar="PATH",
        help="write a .json, .html, .md or .xml (JUnit) report. Repeatable.",
        **many,
    )
    option(
        "--sink-waive",
        metavar="'CHECK: REASON'",
        help="keep the run green although this check fails. The verdict stays nonconformant. Repeatable.",
        **many,
    )
    option(
        "--sink-timeout",
        metavar="SECONDS",
        type=float,
        default=10.0,
        help="how long a call may take before it counts as hung (default: 10).",
    )
    option(
        "--sink-soak",
        metavar="SECONDS",
        type=float,
        default=0.0,
        help="watch for overlap, allocation, file access and lead for this long.",
    )
    option(
        "--sink-seed", metavar="N", type=int, default=0, help="the seed of the generated scenes (default: 0)."
    )
    option(
        "--sink-page",
        choices=("simulated", "chromium"),
        default="simulated",
        help="the page that a page-driven sink is given (default: simulated).",
    )
    option(
        "--sink-loopback",
        action="store_true",
        help="play into a private virtual device, and listen to it. Needs PulseAudio, on Linux.",
    )
    option(
        "--sink-in-process",
        action="store_true",
        help="run the sink in pytest's own process, for a debugger, unguarded against crashes and hangs.",
    )
    parser.addini(
        "sinks", "sinks to certify in every test run, one a line: MODULE:CLASS [NAME=VALUE ...]", "linelist"
    )
    parser.addini(
        "sink_chromium", "the browser for --sink-page=chromium, unless AUDIOSINK_CHROMIUM names one"
    )
    parser.addini("sink_waivers", "known failures, one a line: [MODULE:CLASS::]CHECK: REASON", "linelist")


def _refuse_shadowing() -> None:
    for package, marker in _PACKAGES.items():
        spec = importlib.util.find_spec(package)
        if spec and not any(
            os.path.exists(os.path.join(each, marker)) for each in spec.submodule_search_locations or ()
        ):
            raise pytest.UsageError(
                f"{spec.origin} shadows the package {package!r} of pytest-audiosink. Rename or uninstall it, "
                "or keep its folder off sys.path (`python -m pytest` adds the current one)."
            )


def pytest_configure(config: pytest.Config) -> None:
    given = config.option
    if given.help:
        return
    asked = given.sink_report or given.sink_arg or given.sink_waive or given.sink_soak or given.sink_loopback
    asked = asked or given.sink_in_process or given.sink_page != "simulated"
    listed = config.getini("sinks")
    if asked and not (given.sink or listed):
        raise pytest.UsageError("There is no sink to certify. Name one with --sink=module:Class.")
    # Someone who names test files or tests, as an IDE does, wants just those.
    named = config.args_source is pytest.Config.ArgsSource.ARGS
    if given.sink or (listed and (asked or not named or any(map(os.path.isdir, config.args)))):
        _refuse_shadowing()
        from conformance.runner.plugin import SinkPlugin

        config.pluginmanager.register(SinkPlugin(config), "audiosink-run")
