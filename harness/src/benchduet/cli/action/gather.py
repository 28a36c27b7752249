"""The step after measuring, which runs however that ended: it offers what there is for upload."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from benchduet.cli.action.job import Job
from benchduet.cli.action.record import dashboard_of
from benchduet.cli.history import add_files
from benchduet.cli.log import say, show
from benchduet.errors import BenchduetError
from benchduet.forge.job_files import write_outputs
from benchduet.formats.report import read_report, write_report
from benchduet.model import Report
from benchduet.render.pages.page import render_html

BARE_PAGES = 2
"""action.yml has a step for each."""
_GRACE = 20
"""Seconds. A cancelled job has five minutes for all its remaining steps."""


def draw(job: Job, report: Report, kind: str) -> Path:
    show(render_html(report), page := job.page(kind))
    return page


def offer_pages(job: Job, pages: list[Path]) -> None:
    """A bare page opens in a browser. More than there are steps for go in a zip file."""
    if not (pages and job.event.takes_artifacts):
        return
    if len(pages) > BARE_PAGES:
        write_outputs({"page": pages[0].parent, "archive": "true"})
    else:
        write_outputs(
            {**dict(zip(("page", "second-page"), pages, strict=False)), "archive": "false"}
        )


def _stop_measuring(job: Job) -> None:
    """A cancellation does not reach a process in a container, which then measures on."""
    with suppress(FileNotFoundError, ValueError, psutil.Error):
        pid, started = job.process_file.read_text().split()
        process = psutil.Process(int(pid))
        if abs(process.create_time() - float(started)) > 1:  # The id is another's by now.
            return
        process.terminate()
        if psutil.wait_procs([process], timeout=_GRACE)[1]:
            process.kill()


def gather(job: Job) -> int:
    _stop_measuring(job)
    if not job.report.exists():
        return 0
    write_outputs({"report": job.report})
    report = read_report(job.report)
    if report.base and (name := job.run.base_name):
        report = replace(report, base=replace(report.base, label=name))
        write_report(report, job.report)
    if job.mode != "record":
        offer_pages(job, [draw(job, report, job.inputs.job_name)])
    elif not (report.error or report.interrupted):
        try:
            add_files([job.report], job.branch.store)
            show(
                dashboard_of(job.branch.store), page := job.page(f"dashboard-{job.inputs.job_name}")
            )
            offer_pages(job, [page])
        except BenchduetError as error:  # The run itself is sound.
            say(f"benchduet: {error}")
    return 0
