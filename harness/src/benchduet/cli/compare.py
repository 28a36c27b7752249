"""`benchduet compare`: judges two saved results."""

import argparse
from pathlib import Path

from benchduet.cli.flags import SettingFlags, typed
from benchduet.cli.output import Output, add_output_arguments, check_output, deliver
from benchduet.errors import BenchduetError
from benchduet.formats.results import read_results
from benchduet.judge.saved.classic import METRICS
from benchduet.judge.saved.files import compare_results
from benchduet.secrets import without_secrets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base",
        metavar="BASE",
        help="a result of pytest-benchmark, pytest-codspeed, asv, pyperf, hyperfine or Google "
        'Benchmark, a folder of repeated runs, or "" to show HEAD alone',
    )
    parser.add_argument("head", metavar="HEAD", help="the same, for the changed code")
    add_output_arguments(parser)
    classic = parser.add_argument_group("statistics")
    classic.add_argument(
        "--metric",
        default="",
        metavar="NAME",
        help=f"the statistic to compare: {', '.join(METRICS)}; all but mean and ops (the default) "
        "are judged by the classic rule",
    )
    classic.add_argument(
        "--higher-is-better",
        default="",
        metavar="true|false",
        help="the metric's good direction (default: true for ops, else false)",
    )
    classic.add_argument(
        "--columns",
        type=_columns,
        metavar="A,B,C",
        help="the table's columns: name and any of those statistics",
    )


def main(args: argparse.Namespace) -> int:
    # Empty values mean the default, so that an action can pass its inputs on as they are.
    metric = metric_named(args.metric)
    direction = _choice(args.higher_is_better, ("true", "false"), "--higher-is-better")
    if not args.head:
        raise BenchduetError("HEAD is empty. Name a result file or a folder.")
    options = typed(Output, args)
    check_output(options)
    report = compare_results(
        read_results(Path(args.base)) if args.base else None,
        read_results(Path(args.head)),
        typed(SettingFlags, args).settings(),
        classic=options.style == "classic",
        metric=metric,
        higher_is_better=direction == "true" if direction else metric == "ops",
    )
    return deliver(without_secrets(report), options)


def metric_named(text: str) -> str:
    return _choice(text, METRICS, "--metric") or "ops"


def _columns(text: str) -> tuple[str, ...] | None:
    names = text.replace(",", " ").split()
    return tuple(_choice(name, ("name", *METRICS), "--columns") for name in names) or None


def _choice(text: str, choices: tuple[str, ...], option: str) -> str:
    choice = text.strip().lower()
    if choice and choice not in choices:
        raise BenchduetError(f"{option}: {text!r} is unknown. Choose from {', '.join(choices)}.")
    return choice
