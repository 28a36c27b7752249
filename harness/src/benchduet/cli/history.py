"""`benchduet history`: keeps runs, lists their changes, draws the dashboard."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from benchduet.cli.flags import SettingFlags, add_threshold, check_writable, typed
from benchduet.cli.log import say, show, wants_colour
from benchduet.config import Settings, find_settings, load_settings
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.render.text import counted, plain

if TYPE_CHECKING:
    from benchduet.history.store import Contents
    from benchduet.history.tracks import History

_ACTIONS = {
    "add": "keep reports, saved results or a data.js in the store",
    "show": "list where benchmarks stepped, and those that crept",
    "dashboard": "write one page with a chart for each benchmark",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    store = {"type": Path, "metavar": "DIR", "help": "the store's folder (default: results)"}
    parser.add_argument("--store", **store)  # type: ignore[arg-type]
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add, listing, dashboard = (
        actions.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _ACTIONS.items()
    )
    for action in (add, listing, dashboard):
        action.add_argument("--store", default=argparse.SUPPRESS, **store)  # type: ignore[arg-type]
    devices = ("cpu", "cuda")
    add.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a file or a folder")
    add.add_argument(
        "--device",
        choices=devices,
        help="for results and data.js (default: cuda if their name says gpu or cuda)",
    )
    add.add_argument("--commit", metavar="REV", help="what was measured, for files that do not say")
    for action in (listing, dashboard):
        option = action.add_argument
        option("-k", dest="text", default="", help="only benchmarks whose id holds this text")
        option("--device", choices=devices, help="only this device's runs")
        option("--since", metavar="WHEN", help="the net change since this tag, commit or date")
        add_threshold(action)
    listing.add_argument("--format", choices=("terminal", "json"), default="terminal")
    listing.add_argument("--output", type=Path, metavar="FILE", help="write to a file instead")
    listing.add_argument(
        "--fail-on-step",
        action="store_true",
        help="exit 1 if the latest run brought to light a step for the worse that is not accepted",
    )
    dashboard.add_argument("--output", type=Path, metavar="FILE", required=True, help="the page")
    dashboard.add_argument("--title", metavar="TEXT", default="Benchmark history")


def main(args: argparse.Namespace) -> int:
    store = args.store or _default_store()
    if args.action == "add":
        add_files(args.files, store, args.device, args.commit)
        return 0
    check_writable("--output", args.output)
    settings = typed(SettingFlags, args).settings()
    contents = _read(store, args.device)
    history = _analysis(contents, settings, args.text)
    from benchduet.history.starts import start_named

    start = None if args.since is None else start_named(args.since, history)
    if args.action == "dashboard":
        from benchduet.render.pages.dashboard import render_dashboard

        show(render_dashboard(history, args.title, start), args.output)
        say(f"Wrote {args.output}.")
        return 0
    from benchduet.history.net import net_changes
    from benchduet.render.console.listing import render_json, render_terminal

    net = net_changes([*history.overall, *history.tracks], [start])[0] if start else []
    if args.format == "json":
        show(render_json(history, net), args.output)
    else:
        colour = wants_colour(args.output)
        show(render_terminal(history, since=args.since or "", net=net, colour=colour), args.output)
    return int(args.fail_on_step and _raises_alarm(history, contents, settings))


def _raises_alarm(history: "History", contents: "Contents", settings: Settings) -> bool:
    from benchduet.history.alarms import alarms_in
    from benchduet.render.console.listing import device_name, movement

    alarms = alarms_in(history, contents, settings, Repository.around(Path.cwd()))
    for alarm in (fresh := [alarm for alarm in alarms if alarm.fresh]):
        change = alarm.change
        found = f"{change.name} on the {device_name(change.device)}, {movement(change)}."
        say(plain(" ".join(["benchduet: New with the latest run:", found, *alarm.objections])))
    return bool(fresh)


def _default_store() -> Path:
    """The `store` setting, which is relative to its file."""
    file = find_settings(Path.cwd())
    return Path(
        os.path.relpath((file.parent if file else Path()) / load_settings(Path.cwd()).store)
    )


def add_files(
    files: list[Path], store: Path, device: str | None = None, revision: str | None = None
) -> None:
    from benchduet.history.intake import Unrecorded, read_runs
    from benchduet.history.store import add_run

    given = Unrecorded(device)
    if revision is not None:
        if not (repository := Repository.around(Path.cwd())):
            raise BenchduetError("--commit needs git's history. Run this in the project's clone.")
        commit = repository.resolve(revision)
        given = Unrecorded(device, commit, repository.commit_date(commit))
    # Everything is read first, so that a mistake in one name leaves the store as it was.
    settings = load_settings(Path.cwd())
    intakes = [read_runs(path, settings, given) for path in files]
    for intake in intakes:
        for notice in intake.notices:
            say(f"benchduet: {notice}")
    added = [add_run(store, run, reach) for intake in intakes for run, reach in intake.runs]
    known = f"; {added.count(False):,} already there" if not all(added) else ""
    say(f"Added {counted(sum(added), 'run')} to {store}{known}.")


def analysed(
    store: Path, settings: Settings, device: str | None = None, text: str = ""
) -> "History":
    return _analysis(_read(store, device), settings, text)


def _read(store: Path, device: str | None) -> "Contents":
    from benchduet.history.store import read_store, require_store

    require_store(store)
    return read_store(store, device)


def _analysis(contents: "Contents", settings: Settings, text: str) -> "History":
    from benchduet.history.analysis import analyse

    history = analyse(contents, settings, Repository.around(Path.cwd()), text)
    if text and not history.tracks:
        say(f"benchduet: No benchmark's id holds {text!r}. -k takes plain text here.")
    for notice in history.notices:
        say(f"benchduet: {notice}")
    return history
