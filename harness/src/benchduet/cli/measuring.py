"""The flags of every command that measures."""

import argparse
from pathlib import Path

from benchduet.config import load_settings, parse_duration
from benchduet.runner.plan import Plan


def add_measuring_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after `--` go to pytest."
    parser.set_defaults(pytest_args=())
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help="a file or folder that pytest can collect, or `torchrl` for the shipped suites",
    )
    add = parser.add_argument_group("measuring").add_argument
    add("-k", dest="keyword", metavar="EXPR", help="only the benchmarks that match, as in pytest")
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
    directory = Path.cwd()
    settings = load_settings(directory)
    budget = args.budget or settings.budget
    return Plan(
        directory=directory,
        suites=tuple(args.suites),
        keyword=args.keyword,
        device=args.device,
        budget=parse_duration(budget, "--budget") if budget else None,
        timeout=parse_duration(args.timeout or settings.timeout, "--timeout"),
        benchmarks_from=args.benchmarks_from or settings.benchmarks_from,
        python=args.python,
        pytest_args=tuple(args.pytest_args),
        settings=settings,
        threshold=getattr(args, "threshold", None),
        title=getattr(args, "title", None),
    )
