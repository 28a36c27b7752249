"""What follows a run on the default branch: the history, the issue and the published dashboard."""

from pathlib import Path

from benchduet.cli.action.job import Job
from benchduet.cli.history import add_files, analysed
from benchduet.cli.log import say, show
from benchduet.config import load_settings
from benchduet.errors import PostError
from benchduet.forge.client import Client
from benchduet.forge.job_files import write_outputs
from benchduet.forge.retry import Refused
from benchduet.git import Repository
from benchduet.model import Report


def dashboard_of(store: Path) -> str:
    from benchduet.render.pages.dashboard import render_dashboard

    return render_dashboard(analysed(store, load_settings(Path.cwd())), "Benchmark history")


def record(job: Job, report: Report) -> None:
    if report.error or report.interrupted or not (report.benchmarks and job.inputs.data_branch):
        return
    message = f"Record {((report.head and report.head.commit) or '')[:12]} on {report.device}"
    if job.branch.record(lambda store: add_files([job.report], store), message):
        say(f"Recorded on the branch {job.inputs.data_branch}.")
    try:
        if job.inputs.issue:
            _keep_issue(job, report.device)
    finally:
        if job.inputs.pages_branch:
            _publish_dashboard(job)


def _keep_issue(job: Job, device: str) -> None:
    from benchduet.forge.tracker import Tracker
    from benchduet.history.alarms import standing_alarms
    from benchduet.history.store import read_store
    from benchduet.render.comment.issue import render_issue

    contents, here = read_store(job.branch.store, device), Path.cwd()
    alarms = standing_alarms(contents, load_settings(here), Repository.around(here))
    client = Client.from_environment(job.event.repository or "")
    dashboard = job.inputs.dashboard(job.event)
    key = f"{device} {job.inputs.data_branch}"
    try:
        outcome = Tracker(client, key, job.address, dashboard).update(alarms)
    except PostError:
        if fresh := [alarm for alarm in alarms if alarm.fresh]:
            show(client.redact(render_issue(fresh, job.address, dashboard)))
        raise
    say(f"{outcome.message} {outcome.url or ''}".strip())
    write_outputs({"issue-url": outcome.url or ""})


def _publish_dashboard(job: Job) -> None:
    def write(folder: Path) -> None:
        job.branch.fetch()  # The other device's job may have recorded meanwhile.
        (folder / "index.html").write_text(dashboard_of(job.branch.store), encoding="utf-8")

    branch = job.inputs.pages_branch
    if not job.site.record(write, "Update the benchmark dashboard"):
        return
    say(f"The dashboard is on the branch {branch}. {job.inputs.dashboard(job.event) or ''}".strip())
    try:
        Client.from_environment(job.event.repository or "").build_pages()
    except Refused as refusal:
        remedy = f"In the repository's settings, let Pages deploy from the branch {branch}."
        say(f"benchduet: {refusal}" if refusal.status == 403 else f"Pages did not build. {remedy}")
