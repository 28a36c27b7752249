"""`benchduet bisect`: finds the commit that changed a benchmark's time, memory or metric."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from benchduet.bisect.bisection import Bisection, bisect, paired_runs
from benchduet.bisect.search import commits_between
from benchduet.cli.flags import add_threshold, check_writable
from benchduet.cli.log import INTERRUPTED, say, show
from benchduet.cli.measuring import add_measuring_arguments, plan_from, run_in_view
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.render.text import plain
from benchduet.render.units import quantity

_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--good", required=True, metavar="REV", help="a commit before the change")
    parser.add_argument("--bad", required=True, metavar="REV", help="a commit after the change")
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="what to follow: time, memory or a metric's name (default: the clearest change)",
    )
    add_measuring_arguments(parser)
    add_threshold(parser)
    parser.add_argument("--format", choices=["terminal", "json"], default="terminal")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write the answer to a file")


def main(args: argparse.Namespace) -> int:
    _check(bool(args.keyword or args.only), args.good, args.bad)
    check_writable("--output", args.output, make_folder=False)
    plan = plan_from(args)
    repository = Repository.open(plan.scope.directory)
    found = bisect(
        repository,
        args.good,
        args.bad,
        paired_runs(plan, run_in_view),
        metric=args.metric,
        benchmarks_from_base=plan.settings.benchmarks_from == "base",
        tell=say,
    )
    text = (
        json.dumps(asdict(found), indent=2)
        if args.format == "json"
        else _describe(found, repository)
    )
    show(f"{text}\n", args.output)
    return INTERRUPTED if found.interrupted else 0


def _check(is_named: bool, good: str, bad: str) -> None:
    """Finds bad options before the first run, not after the last."""
    if not is_named:
        raise BenchduetError(
            "bisect needs -k or --only, to name the benchmark to follow: -k test_sac_speed."
        )
    for option, side in (("--good", good), ("--bad", bad)):
        if side == "." or side.startswith(("pip:", "python:")):
            raise BenchduetError(f"{option}: {side!r} is not a commit. Name a git revision.")


def _describe(found: Bisection, repository: Repository) -> str:
    def titled(commit: str) -> str:
        flags = "--no-patch", "--no-show-signature", "--format=%s"
        return f"  {commit} {repository.text('show', *flags, commit, '--')}"

    kind, change = ("slow", "slowdown") if found.worse else ("fast", "speed-up")
    if found.metric:
        kind, change = ("worse", "regression") if found.worse else ("better", "improvement")
    if found.commit:
        lines = [f"The first {kind} commit:", titled(found.commit)]
    elif found.range:
        old, new = found.range
        suspects = (
            commits_between(repository, old, new)[1:] if repository.is_ancestor(old, new) else []
        )
        lines = [f"The {change} lies in {old[:10]}..{new[:10]}."]
        lines += map(titled, suspects[:_LISTED])
        if suspects[_LISTED:]:
            lines.append(f"  and {len(suspects) - _LISTED} more")
    else:
        lines = ["No commit was found."]
    if found.benchmark:
        size = f"{found.ratio - 1:+.1%}" if found.ratio else "a change"
        across = "across the range" if found.range else "between the ends"
        line = f"{found.benchmark}: {size} in {found.metric or 'time'} "
        line += "against its parent" if found.commit else across
        if found.old is not None and found.new is not None:
            line += f", {quantity(found.old, found.unit)} to {quantity(found.new, found.unit)}"
        if found.interval:
            low, high = found.interval
            line += f" (95% interval {low - 1:+.1%} to {high - 1:+.1%})"
        lines.append(f"{line}.")
    if found.skipped:
        lines.append(f"Passed over: {', '.join(commit[:10] for commit in found.skipped)}.")
    # Subjects and notes are other people's text, and a terminal obeys control characters.
    return "\n".join(map(plain, [*lines, *found.notes]))
