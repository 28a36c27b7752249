"""`benchduet comment`: posts a report on a pull request, or updates the earlier comment."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchduet.cli.flags import typed
from benchduet.cli.log import say, show
from benchduet.cli.output import Output, add_look_arguments, load_reports, style_of
from benchduet.cli.report import COMBINE_HELP, combinable
from benchduet.errors import BenchduetError, PostError
from benchduet.forge.bot import Posting, with_trusted_source
from benchduet.forge.client import Client
from benchduet.forge.event import Event, read_event
from benchduet.forge.job_files import tally, write_outputs
from benchduet.judge.gate import trips_gate
from benchduet.judge.saved.classic import as_classic
from benchduet.model import Report
from benchduet.render.comment.combined import COMBINED_TITLE
from benchduet.render.comment.markdown import Addresses
from benchduet.render.links import web_url

NO_PULL_REQUEST = "No open pull request has the measured commit as its head, so nothing was posted."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Reads GITHUB_TOKEN, and GITHUB_API_URL for a server other than github.com."
    add = parser.add_argument
    add("reports", nargs="+", type=Path, metavar="REPORT", help="a saved report, or each shard's")
    add("--repo", metavar="OWNER/NAME", help="default: the repository of the Actions run")
    add("--pr", type=int, metavar="N", help="default: the pull request of the Actions run")
    add("--key", help="each key has one comment (default: the title)")
    add("--combine", action="store_true", help=COMBINE_HELP)
    add("--page-url", metavar="URL", help="where the HTML report is, for links to flame graphs")
    add("--dashboard-url", metavar="URL", help="where the dashboard is, for links to charts")
    add_look_arguments(parser)
    add(
        "--only-on-change",
        action="store_true",
        help="start no comment if nothing changed; an earlier one is still updated",
    )


def find_number(client: Client, event: Event) -> int | None:
    """Never from a report, which a fork may have written."""
    return client.pull_request_of(event.workflow_run) if event.workflow_run else event.number


def send(posting: Posting, client: Client, event: Event, number: int | None = None) -> None:
    """Posts the comment. If that fails, prints it, so that nothing is lost."""
    try:
        if not (number := number or find_number(client, event)):
            say(NO_PULL_REQUEST)
            return
        outcome = posting.post(client, number)
    except PostError:
        show(client.redact(posting.comment_text()))
        raise
    say(f"{outcome.message} {outcome.url or ''}".strip())
    write_outputs({"comment-url": outcome.url or ""})


def _reports(args: argparse.Namespace) -> list[Report]:
    if not args.combine:
        report = load_reports(args.reports)
        report = replace(report, title=args.title or report.title)
        return [as_classic(report) if args.style == "classic" else report]
    if args.page_url:
        raise BenchduetError("--page-url is one report's page. Leave it or --combine out.")
    return combinable(args.reports, typed(Output, args))


def main(args: argparse.Namespace) -> int:
    event = read_event()
    for flag, url in (("--page-url", args.page_url), ("--dashboard-url", args.dashboard_url)):
        if url and not web_url(url):
            raise BenchduetError(f"{flag} is not a web address. Start it with https://.")
    reports = _reports(args)
    if not (repository := args.repo or event.repository):
        raise BenchduetError("The repository is not known outside Actions. Give --repo OWNER/NAME.")
    if args.pr is not None and args.pr < 1:
        raise BenchduetError(f"--pr: {args.pr} is not a pull request. Give its number.")
    if not (args.pr or event.number or event.workflow_run):
        raise BenchduetError("This run does not belong to a pull request. Give --pr N.")
    client = Client.from_environment(repository)

    details = args.page_url or event.run_url(event.run_id)
    addresses = Addresses(details, args.page_url, args.dashboard_url)
    posting = Posting(
        parts=tuple((with_trusted_source(it, event, repository), addresses) for it in reports),
        combined=args.title or COMBINED_TITLE if args.combine else None,
        key=args.key,
        style=style_of(reports[0], args.style),
        template=args.template,
        only_on_change=args.only_on_change,
    )
    posting.summarise()
    write_outputs(tally(reports, combined=args.combine))
    send(posting, client, event, args.pr)
    return int(args.fail_on_regression and any(map(trips_gate, reports)))
