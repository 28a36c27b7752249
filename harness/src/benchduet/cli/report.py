"""`benchduet report`: shows saved reports again."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchduet.cli.output import add_output_arguments, check_output, deliver, load_reports
from benchduet.errors import BenchduetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", type=Path, metavar="REPORT", help="what --save wrote, or its shards"
    )
    add_output_arguments(parser)


def main(args: argparse.Namespace) -> int:
    check_output(args)
    report = load_reports(args.reports)
    if args.title is not None:
        report = replace(report, title=args.title)
    if args.threshold not in (None, report.threshold):
        raise BenchduetError("--threshold")
    return deliver(report, args)
