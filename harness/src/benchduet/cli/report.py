"""`benchduet report`: shows saved reports again."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchduet.cli.flags import SettingFlags, typed
from benchduet.cli.log import show
from benchduet.cli.output import (
    Output,
    add_output_arguments,
    check_output,
    deliver,
    load_reports,
    style_of,
)
from benchduet.errors import BenchduetError
from benchduet.formats.report import read_report
from benchduet.judge.gate import trips_gate
from benchduet.judge.merge import merge_each
from benchduet.judge.saved.classic import judge_classic
from benchduet.model import Report
from benchduet.render.columns import metric_of

COMBINE_HELP = "one comment for the CPU's and the GPU's reports"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", type=Path, metavar="REPORT", help="what --save wrote, or its shards"
    )
    parser.add_argument("--combine", action="store_true", help=f"{COMBINE_HELP}, as Markdown")
    add_output_arguments(parser)


def combinable(paths: Sequence[Path], options: Output) -> list[Report]:
    if options.template or options.style == "classic":
        raise BenchduetError(
            "--template and --style classic are for one report. Leave them or --combine out."
        )
    reports = merge_each(map(read_report, paths))
    heads = {it.pull_request_head or (it.head and it.head.commit) for it in reports}
    if len(heads - {None}) > 1:
        raise BenchduetError("--combine: the reports are of different commits. Measure one commit.")
    return reports


def _show_combined(paths: Sequence[Path], flags: SettingFlags, options: Output) -> int:
    from benchduet.render.comment.combined import COMBINED_TITLE, render_combined
    from benchduet.render.comment.markdown import Addresses

    if options.format != "markdown" or options.save or flags.threshold is not None:
        raise BenchduetError(
            "--combine makes only a comment. Give --format markdown, and no --save or --threshold."
        )
    reports = combinable(paths, options)
    parts = [(report, Addresses()) for report in reports]
    show(render_combined(parts, flags.title or COMBINED_TITLE), options.output)
    return int(options.fail_on_regression and any(map(trips_gate, reports)))


def main(args: argparse.Namespace) -> int:
    flags, options = typed(SettingFlags, args), typed(Output, args)
    check_output(options)
    if args.combine:
        return _show_combined(args.reports, flags, options)
    report = load_reports(args.reports)
    style = style_of(report, options.style)
    if flags.title:
        report = replace(report, title=flags.title)
    if flags.threshold is not None and flags.threshold != report.threshold:
        report = _with_threshold(report, flags.threshold, style)
    return deliver(report, replace(options, style=style))


def _with_threshold(report: Report, threshold: float, style: str) -> Report:
    """Only the classic rule can be applied again: the others decided how long to measure."""
    if report.method == "single":
        raise BenchduetError("--threshold: this report compares nothing. Leave the flag out.")
    if "classic" not in (style, report.method):
        command = "run" if report.method == "paired" else "compare"
        raise BenchduetError(
            f"--threshold: this report was judged at {report.threshold:g}%, from measurements "
            f"that it does not hold in full. Give --threshold to `benchduet {command}`, "
            "or add --style classic, whose rule needs only the means."
        )
    rows = tuple(
        # A benchmark with a threshold of its own keeps it.
        replace(row, threshold=threshold) if row.threshold == report.threshold else row
        for row in report.benchmarks
    )
    return judge_classic(replace(report, threshold=threshold, benchmarks=rows), *metric_of(report))
