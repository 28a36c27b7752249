"""`benchduet run`."""

import argparse
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from benchduet.cli.flags import typed
from benchduet.cli.log import INTERRUPTED, say, show
from benchduet.cli.measuring import add_measuring_arguments, plan_from, run_in_view
from benchduet.cli.output import Output, add_output_arguments, check_output, deliver
from benchduet.cli.progress import showing_progress
from benchduet.errors import BenchduetError, SideError
from benchduet.render.text import defuse, plain
from benchduet.run.pipeline import run_with_results
from benchduet.run.plan import Plan


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard. Write 1/4 to 4/4 for four.")
    return int(found[1]), int(found[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "sides",
        "A side is a git revision (`main...` is the merge base), `.` for the working tree, "
        "pip:REQUIREMENT or python:PATH.",
    ).add_argument
    add("--base", default="HEAD", metavar="SIDE", help="default: HEAD")
    add("--head", default=".", metavar="SIDE", help="default: .")
    add(
        "--settings-from",
        choices=("base", "head"),
        help="whose thresholds and accepted regressions count (default: base on a pull request)",
    )
    add_measuring_arguments(parser)
    parser.add_argument("--list", action="store_true", help="only print the benchmarks' ids")
    add = parser.add_argument_group("edited functions that no benchmark runs").add_argument
    add(
        "--tests",
        action=argparse.BooleanOptionalAction,
        help="time them while the project's unit tests run",
    )
    add("--tests-budget", metavar="TIME", help="for that, beside --budget (default: 2m)")
    add = parser.add_argument_group("spending less").add_argument
    add("--affected", action="store_true", help="measure only what the change can reach")
    add("--shard", type=_shard, metavar="I/N", help="measure one share of the suite")
    add("--store", type=Path, metavar="DIR", help="the history store (default: results)")
    add_output_arguments(parser)


def _pull_request_head() -> str | None:
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return str(event["pull_request"]["head"]["sha"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _list(plan: Plan, output: Path | None) -> int:
    """Standard output has only the ids, for other programs to read."""
    plan = replace(plan, collect_only=True, follows_edits=False, diagnose=False, save=None)
    with showing_progress() as progress:
        report, results = run_with_results(plan, progress)
    if report.error:
        raise SideError(report.error)
    if report.interrupted:
        return INTERRUPTED
    if not results.knows_benchmarks:
        raise BenchduetError("`--budget` ended the run before the suite was collected. Raise it.")
    for notice in results.notices:
        say(f"benchduet: {notice.text}")
    for row in results.settled:
        say(" ".join([f"benchduet: Not listed, as {row.verdict.value}: `{row.id}`.", *row.notes]))
    show(defuse("".join(f"{plain(case.id)}\n" for case in results.cases)), output)
    return 0


def main(args: argparse.Namespace) -> int:
    options = typed(Output, args)
    check_output(options)
    pull_request_head = _pull_request_head()
    on_pull_request = os.environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request")
    whose = args.settings_from or ("base" if on_pull_request or pull_request_head else "head")
    plan = replace(
        plan_from(args),
        base=args.base,
        head=args.head,
        shard=args.shard,
        follows_edits=True,
        affected=args.affected,
        store=args.store and args.store.absolute(),
        save=options.save,
        gates_from_base=whose == "base",
        pull_request_head=pull_request_head,
    )
    if args.list:
        return _list(plan, options.output)
    report = run_in_view(plan)
    if report.error:
        # Files get the report, for a workflow to post; the terminal gets the one message.
        if options.format == "terminal" and not options.output:
            options = replace(options, output=Path(os.devnull))
        deliver(report, replace(options, fail_on_regression=False))
        raise SideError(report.error)
    return deliver(report, options)
