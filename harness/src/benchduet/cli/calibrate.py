"""`benchduet calibrate`: runs a side against itself, to see what this machine can detect."""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchduet.cli.flags import add_threshold, check_writable
from benchduet.cli.log import INTERRUPTED, say, show, width_for
from benchduet.cli.measuring import add_measuring_arguments, plan_from, run_in_view
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.judge.calibration import LEAST_PAIRS, Calibration, calibrate
from benchduet.model import Report
from benchduet.render.console import sensitivity as render
from benchduet.run.plan import Plan
from benchduet.sides.environments.interpreters import default_python

# Each is given the terminal's width.
_FORMATS: dict[str, Callable[[Calibration, int], str]] = {
    "terminal": render.as_terminal,
    "markdown": lambda calibration, _: render.as_markdown(calibration),
    "json": lambda calibration, _: render.as_json(calibration),
    "csv": lambda calibration, _: render.as_csv(calibration),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_measuring_arguments(parser)
    add = parser.add_argument
    add("--side", help="what to run against itself (default: the working tree, if there is one)")
    add("--runs", type=int, default=3, metavar="N", help="how many times (default: 3)")
    add_threshold(parser)
    add("--format", choices=_FORMATS, default="terminal")
    add("--output", type=Path, metavar="FILE", help="write to a file instead of standard output")


def main(args: argparse.Namespace) -> int:
    if args.runs < 1:
        raise BenchduetError(f"--runs: {args.runs} is too few. Give 1 or more.")
    check_writable("--output", args.output, make_folder=False)
    plan = plan_from(args)
    side = args.side or _default_side(plan)
    plan = replace(
        plan,
        base=side,
        head=side,
        diagnose=False,
        calibrating=True,
        min_pairs=math.ceil(LEAST_PAIRS / args.runs),
        budget=plan.budget and plan.budget / args.runs,
    )
    calibration = calibrate(_repeat(plan, args.runs), side)
    show(_FORMATS[args.format](calibration, width_for(args.output)), args.output)
    return INTERRUPTED if calibration.interrupted else 0


def _default_side(plan: Plan) -> str:
    repository = Repository.around(plan.scope.directory)
    shipped = "torchrl" in (plan.scope.suites or plan.settings.suite)
    # The shipped suites measure the installed TorchRL, unless this is its checkout.
    if repository and (not shipped or (repository.root / "torchrl/__init__.py").exists()):
        return "."
    return f"python:{plan.scope.python or default_python()}"


def _repeat(plan: Plan, runs: int) -> list[Report]:
    reports: list[Report] = []
    try:
        while len(reports) < runs and not (reports and reports[-1].interrupted):
            say(f"Run {len(reports) + 1} of {runs}.")
            report = run_in_view(plan)
            if report.error:
                raise BenchduetError(report.error)
            reports.append(report)
    except KeyboardInterrupt:
        if not reports:
            raise
        reports[-1] = replace(reports[-1], interrupted=True)
    return reports
