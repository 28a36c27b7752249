"""`benchduet history`: keeps runs, lists their changes, draws the dashboard."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from benchduet.cli.log import say
from benchduet.config import find_settings, load_settings
from benchduet.errors import BenchduetError
from benchduet.render.text import counted

if TYPE_CHECKING:
    from benchduet.history.findings import History

_ACTIONS = {
    "add": "keep reports, pytest-benchmark results or a data.js in the store",
    "show": "list where benchmarks stepped, and those that crept",
    "dashboard": "write one page with a chart for each benchmark",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    store = {"type": Path, "metavar": "DIR", "help": "the store's folder (default: results)"}
    parser.add_argument("--store", **store)  # type: ignore[arg-type]
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add, show, dashboard = (
        actions.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _ACTIONS.items()
    )
    for action in (add, show, dashboard):
        action.add_argument("--store", default=argparse.SUPPRESS, **store)  # type: ignore[arg-type]
    devices = ("cpu", "cuda")
    add.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a file or a folder")
    add.add_argument(
        "--device",
        choices=devices,
        help="for results and data.js (default: cuda if their name says gpu or cuda)",
    )
    for action in (show, dashboard):
        option = action.add_argument
        option("-k", dest="text", default="", help="only benchmarks whose id holds this text")
        option("--device", choices=devices, help="only this device's runs")
        option(
            "--threshold",
            type=float,
            metavar="PERCENT",
            help="the smallest change worth reporting (default: 5)",
        )
    show.add_argument("--format", choices=("terminal", "json"), default="terminal")
    show.add_argument("--output", type=Path, metavar="FILE", help="write to a file instead")
    dashboard.add_argument("--output", type=Path, metavar="FILE", required=True, help="the page")
    dashboard.add_argument("--title", metavar="TEXT", default="Benchmark history")


def main(args: argparse.Namespace) -> int:
    store = args.store or _default_store()
    if args.action == "add":
        _add(args, store)
        return 0
    history = _analyse(args, store)
    for notice in history.notices:
        say(f"benchduet: {notice}")
    if args.action == "dashboard":
        from benchduet.render.dashboard import render_dashboard

        _write(args.output, render_dashboard(history, args.title))
        say(f"Wrote {args.output}.")
        return 0
    from benchduet.cli.output import print_text
    from benchduet.render.changes import render_json, render_terminal

    colour = sys.stdout.isatty() and not (args.output or os.environ.get("NO_COLOR"))
    text = (
        render_json(history) if args.format == "json" else render_terminal(history, colour=colour)
    )
    if args.output:
        _write(args.output, text)
    else:
        print_text(text)
    return 0


def _default_store() -> Path:
    """The `store` setting, which is relative to its file."""
    file = find_settings(Path.cwd())
    return Path(
        os.path.relpath((file.parent if file else Path()) / load_settings(Path.cwd()).store)
    )


def _add(args: argparse.Namespace, store: Path) -> None:
    from benchduet.history.intake import read_runs
    from benchduet.history.store import add_run

    # Everything is read first, so that a mistake in one name leaves the store as it was.
    intakes = [read_runs(path, args.device) for path in args.files]
    for intake in intakes:
        for notice in intake.notices:
            say(f"benchduet: {notice}")
    added = [add_run(store, run, reach) for intake in intakes for run, reach in intake.runs]
    known = f"; {added.count(False):,} already there" if not all(added) else ""
    say(f"Added {counted(sum(added), 'run')} to {store}{known}.")


def _analyse(args: argparse.Namespace, store: Path) -> "History":
    import msgspec

    from benchduet.git import Repository
    from benchduet.history.analysis import analyse
    from benchduet.history.store import read_store, require_store

    settings = load_settings(Path.cwd())
    if args.threshold is not None:
        if not 0 < args.threshold < float("inf"):
            raise BenchduetError("--threshold is a percentage above 0. Write it as 5.")
        settings = msgspec.structs.replace(settings, threshold=args.threshold)
    require_store(store)
    contents = read_store(store, args.device)
    history = analyse(contents, settings, Repository.around(Path.cwd()), args.text)
    if args.text and not history.tracks:
        say(f"benchduet: No benchmark's id holds {args.text!r}. -k takes plain text here.")
    return history


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise BenchduetError(f"--output {path}: {error.strerror}. Choose another place.") from error
