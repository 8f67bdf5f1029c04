"""The command line."""

import argparse
import ast
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from reference_mixer import Stream
from reference_mixer.cli.export import export
from reference_mixer.cli.player import play
from reference_mixer.limits import MAX_VOLUME, number
from reference_sink.contract import IAudioSink

DEFAULT_SINK = "reference_sink:PortAudioSink"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.output and args.sink_arg:
        parser.error("--sink-arg goes with playing, not with --output")
    if not args.output and (args.rate is not None or args.force):
        parser.error("--rate and --force go with --output")
    try:
        volume = number("--volume", args.volume, 0.0, MAX_VOLUME)
        streams = [Stream(path) for path in args.files]
        groups = [streams] if args.together else [[stream] for stream in streams]
        if args.output:
            export(groups, args.output, volume, args.rate, args.force)
        else:
            play(groups, _make_sink(args.sink or DEFAULT_SINK, args.sink_arg), volume)
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m reference_mixer",
        description="Play audio files one after another with a live spectrum, or render them to a WAV file.",
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="WAV, FLAC, Ogg or MP3; mono or stereo")
    parser.add_argument("--together", action="store_true", help="mix the files instead")
    parser.add_argument("--volume", type=float, default=1.0, help="gain of each file (default: 1)")
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--sink", metavar="MODULE:CLASS", help=f"what to play through (default: {DEFAULT_SINK})"
    )
    target.add_argument(
        "-o", "--output", type=Path, metavar="OUT.wav", help="render to a 32-bit float WAV file"
    )
    parser.add_argument(
        "--sink-arg",
        action="append",
        default=[],
        type=_keyword,
        metavar="NAME=VALUE",
        help="a keyword for the sink's constructor: a Python literal, else a string",
    )
    parser.add_argument("--rate", type=int, help="sample rate of the WAV file (default: the files' highest)")
    parser.add_argument("--force", action="store_true", help="replace the WAV file if it exists")
    return parser


def _keyword(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _make_sink(name: str, keywords: list[tuple[str, object]]) -> IAudioSink:
    try:
        sink = pkgutil.resolve_name(name)(**dict(keywords))
    except Exception as error:
        raise RuntimeError(
            f"cannot make the sink {name}: {error}\n"
            "Use --output, or another --sink MODULE:CLASS (reference_sink:ThreadSink needs no device)."
        ) from error
    if not isinstance(sink, IAudioSink):
        raise ValueError(f"{name} is not a sink: it lacks start, pump or dispose")
    return sink
