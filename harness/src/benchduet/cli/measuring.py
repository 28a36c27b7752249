"""The flags of every command that measures."""

import argparse
from pathlib import Path

from benchduet.cli.flags import SettingFlags, typed
from benchduet.cli.progress import showing_progress
from benchduet.config import parse_duration
from benchduet.model import Report
from benchduet.run.pipeline import run_paired
from benchduet.run.plan import Plan
from benchduet.sides.suites import Scope


def add_measuring_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after `--` go to pytest, or without tests to pyperf's scripts."
    parser.set_defaults(pytest_args=())
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help="a file or folder of benchmarks for pytest-benchmark, pytest-codspeed, asv or pyperf; "
        "pyproject.toml for its commands; or `torchrl` for the shipped suites",
    )
    add = parser.add_argument_group("measuring").add_argument
    add("-k", dest="keyword", metavar="EXPR", help="only the benchmarks that match, as in pytest")
    add(
        "--only",
        action="append",
        default=[],
        metavar="ID",
        help="only the benchmark of this id or name, or this edited function; may be repeated",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu", help="cpu hides every GPU")
    add("--budget", metavar="TIME", help="for the whole run, as 90s or 20m")
    add("--timeout", metavar="TIME", help="for one benchmark on one side (default: 10m)")
    add(
        "--benchmarks-from",
        choices=("head", "base", "each"),
        help="whose test modules run on both sides (default: head)",
    )
    add("--python", metavar="PATH", help="the interpreter for the workers of git and pip: sides")


def plan_from(args: argparse.Namespace) -> Plan:
    """The typed form of the flags above."""
    flags = typed(SettingFlags, args)
    settings = flags.settings()
    parse_duration(settings.timeout, "--timeout")
    parse_duration(settings.tests_budget, "--tests-budget")
    scope = Scope(
        directory=Path.cwd(),
        suites=tuple(args.suites),
        keyword=args.keyword,
        only=tuple(args.only),
        pytest_args=tuple(args.pytest_args),
        device=args.device,
        python=args.python,
    )
    budget = parse_duration(settings.budget, "--budget") if settings.budget else None
    return Plan(scope=scope, settings=settings, flags=frozenset(flags.given()), budget=budget)


def run_in_view(plan: Plan) -> Report:
    with showing_progress() as progress:
        return run_paired(plan, progress)
