"""`benchduet calibrate`: runs a side against itself, to see what this machine can detect."""

import argparse
import math
import os
import shutil
from dataclasses import replace
from pathlib import Path

from benchduet.cli.log import say
from benchduet.cli.main import INTERRUPTED
from benchduet.cli.measuring import add_measuring_arguments, plan_from
from benchduet.cli.output import print_text
from benchduet.cli.progress import showing_progress
from benchduet.compare.calibration import LEAST_PAIRS, Calibration, calibrate
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.model import Report
from benchduet.render import calibration as render
from benchduet.runner.interpreters import default_python
from benchduet.runner.plan import Plan
from benchduet.runner.run import run_paired

_LOG_WIDTH = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_measuring_arguments(parser)
    add = parser.add_argument
    add("--side", help="what to run against itself (default: the working tree, if there is one)")
    add("--runs", type=int, default=3, metavar="N", help="how many times (default: 3)")
    add("--threshold", type=float, metavar="PERCENT", help="the threshold to try (default: 5)")
    add("--format", choices=("terminal", "markdown", "json", "csv"), default="terminal")
    add("--output", type=Path, metavar="FILE", help="write to a file instead of standard output")


def main(args: argparse.Namespace) -> int:
    _check(args)
    plan = plan_from(args)
    side = args.side or _default_side(plan)
    plan = replace(
        plan,
        base=side,
        head=side,
        diagnose=False,
        min_pairs=math.ceil(LEAST_PAIRS / args.runs),
        budget=plan.budget and plan.budget / args.runs,
    )
    calibration = calibrate(_repeat(plan, args.runs), side)
    _show(_render(calibration, args), args.output)
    return INTERRUPTED if calibration.interrupted else 0


def _check(args: argparse.Namespace) -> None:
    """Finds bad options before the first run, not after the last."""
    if args.runs < 1:
        raise BenchduetError(f"--runs: {args.runs} is too few. Give 1 or more.")
    if args.threshold is not None and not 0 < args.threshold < math.inf:
        raise BenchduetError(f"--threshold: {args.threshold:g} is no percentage above 0. Try 5.")
    if args.output and (args.output.is_dir() or not os.access(args.output.parent, os.W_OK)):
        raise BenchduetError(
            f"--output: cannot write {args.output}. Name a file in a folder that exists."
        )


def _default_side(plan: Plan) -> str:
    repository = Repository.around(plan.directory)
    shipped = "torchrl" in (plan.suites or plan.settings.suite)
    # The shipped suites measure the installed TorchRL, unless this is its checkout.
    if repository and (not shipped or (repository.root / "torchrl/__init__.py").exists()):
        return "."
    return f"python:{plan.python or default_python()}"


def _repeat(plan: Plan, runs: int) -> list[Report]:
    reports: list[Report] = []
    try:
        while len(reports) < runs and not (reports and reports[-1].interrupted):
            say(f"Run {len(reports) + 1} of {runs}.")
            with showing_progress() as progress:
                report = run_paired(plan, progress)
            if report.error:
                raise BenchduetError(report.error)
            reports.append(report)
    except KeyboardInterrupt:
        if not reports:
            raise
        reports[-1] = replace(reports[-1], interrupted=True)
    return reports


def _render(calibration: Calibration, args: argparse.Namespace) -> str:
    if args.format == "terminal":
        width = _LOG_WIDTH if args.output else shutil.get_terminal_size((_LOG_WIDTH, 24)).columns
        return render.as_terminal(calibration, width)
    formats = {"markdown": render.as_markdown, "json": render.as_json, "csv": render.as_csv}
    return formats[args.format](calibration)


def _show(text: str, file: Path | None) -> None:
    if file is None:
        print_text(text)
        return
    try:
        file.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        print_text(text)
        raise BenchduetError(
            f"--output {file}: {error.strerror}. The text is on standard output instead."
        ) from error
