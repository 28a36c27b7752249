"""The action's last step, which runs whatever happened: the comment, the outputs, the history."""

import os
from pathlib import Path

from benchduet.cli.action.gather import BARE_PAGES
from benchduet.cli.action.job import Job
from benchduet.cli.action.record import record
from benchduet.cli.comment import NO_PULL_REQUEST, find_number, send
from benchduet.cli.log import say
from benchduet.errors import PostError
from benchduet.forge.bot import Posting, with_trusted_source
from benchduet.forge.client import Client
from benchduet.forge.job_files import tally, write_outputs
from benchduet.forge.marker import Marker
from benchduet.forge.retry import Refused
from benchduet.forge.thread import Thread
from benchduet.formats.report import read_report
from benchduet.judge.gate import trips_gate
from benchduet.model import Report
from benchduet.render.comment.markdown import Addresses

_READ_ONLY = (
    "This run's token is read-only, so the result is in the job summary. The second "
    "workflow that `benchduet init` writes posts it as a comment."
)


def _addresses(job: Job, count: int) -> list[Addresses]:
    first, second = (os.environ.get(f"BENCHDUET_{it}_URL") for it in ("PAGE", "SECOND_PAGE"))
    run, dashboard = job.event.run_url(job.event.run_id), job.inputs.dashboard(job.event)
    if count > BARE_PAGES or job.mode == "record":  # A zip file, or the dashboard.
        return [Addresses(first or run, None, dashboard)] * count
    return [Addresses(page or run, page, dashboard) for page in (first, second)[:count]]


def _postings(job: Job, reports: list[Report]) -> list[Posting]:
    classic = job.mode == "compare"
    trusted = [with_trusted_source(report, job.event, job.event.repository) for report in reports]
    parts = tuple(zip(trusted, _addresses(job, len(reports)), strict=True))
    groups = [parts] if job.inputs.combine and parts else [(part,) for part in parts]
    return [
        Posting(
            parts=group,
            combined=job.inputs.title_in(job.mode) if job.inputs.combine else None,
            style="classic" if classic else "default",
            columns=tuple(job.inputs.columns) if classic else None,
            template=Path(job.inputs.template) if job.inputs.template else None,
            only_on_change=job.inputs.comment == "on-change",
        )
        for group in groups
    ]


def _may_post(job: Job) -> bool:
    event = job.event
    if job.mode in ("record", "unrecorded") or job.inputs.comment == "never":
        return False
    if event.measured_nothing:
        return False
    if job.mode == "measure" and job.inputs.is_shard:
        say("Shards are merged and posted by a later job with `mode: comment`.")
        return False
    if event.from_fork and event.name == "pull_request":
        say(_READ_ONLY)
        return False
    return bool(event.number or event.workflow_run)


def _mark_stale(job: Job, client: Client, number: int) -> None:
    run = job.event.run_url(job.event.measuring_run)
    latest = f"The [latest run]({run})" if run else "The latest run"
    reason = f"{latest} left no report to replace this one."
    failed = None
    if job.mode != "comment":
        failed = Marker.of(job.inputs.title_in(job.mode), job.event.commit)
    if marked := Thread(client, number).mark_stale(reason, failed):
        say(f"Comments marked as out of date: {marked}.")


def _comment(job: Job, postings: list[Posting]) -> None:
    client = Client.from_environment(job.event.repository or "")
    failure = None
    for posting in postings:
        try:
            send(posting, client, job.event)
        except PostError as error:
            failure = error
    if failure:
        raise failure
    # A run may have reported for the CPU and not for the GPU.
    if job.mode == "comment" or not postings:
        if number := find_number(client, job.event):
            _mark_stale(job, client, number)
        elif not postings:
            say(NO_PULL_REQUEST)


def publish(job: Job) -> int:
    files = [job.report] if job.report.exists() else sorted(job.folder.glob("collected-*.json"))
    reports = [read_report(file) for file in files]
    postings = _postings(job, reports)
    if reports:
        write_outputs({**tally(reports, combined=job.inputs.combine), "report": files[0]})
    for posting in postings:
        posting.summarise()
    if job.mode == "record" and reports:
        record(job, reports[0])
    if _may_post(job):
        try:
            _comment(job, postings)
        except Refused as refusal:
            if refusal.status != 403 or not job.event.may_be_read_only:
                raise
            say(f"{_READ_ONLY} For Dependabot, `pull-requests: write` in this one is enough.")
    if job.inputs.fail_on_regression and any(map(trips_gate, reports)):
        say("A benchmark failed or worsened, and `fail-on-regression` is set.")
        return 1
    return 0
