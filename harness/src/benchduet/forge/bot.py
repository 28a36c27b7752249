"""Turns a report into the job summary and the pull request's comment."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchduet.forge.client import Client
from benchduet.forge.event import Event
from benchduet.forge.job_files import write_summary
from benchduet.forge.marker import Marker
from benchduet.forge.thread import Outcome, Thread, room_for_text
from benchduet.model import FINDINGS, Report, Status, Verdict
from benchduet.render.comment.combined import render_combined
from benchduet.render.comment.markdown import Addresses, render_markdown

_NEWS = (Verdict.WORSENED, Verdict.IMPROVED, Verdict.NEW, Verdict.REMOVED)


@dataclass(frozen=True, kw_only=True)
class Posting:
    parts: tuple[tuple[Report, Addresses], ...]
    combined: str | None = None
    """The title of one comment for them all. Without it, there is one part."""
    key: str | None = None
    style: str = "default"
    template: Path | None = None
    columns: tuple[str, ...] | None = None
    only_on_change: bool = False

    @property
    def marker(self) -> Marker:
        report = self.parts[0][0]
        commit = report.pull_request_head or (report.head.commit if report.head else None)
        return Marker.of(self.key or self.combined or report.title, commit)

    def markdown(self, limit: int | None) -> str:
        if self.combined:
            return render_combined(self.parts, self.combined, limit)
        [(report, addresses)] = self.parts
        return render_markdown(
            report,
            style=self.style,
            template=self.template,
            limit=limit,
            columns=self.columns,
            details_url=addresses.details,
            page_url=addresses.page,
            dashboard_url=addresses.dashboard,
        )

    def comment_text(self) -> str:
        return self.markdown(room_for_text(self.marker))

    def summarise(self) -> None:
        write_summary(self.markdown)

    def post(self, client: Client, number: int) -> Outcome:
        quiet = self.only_on_change and not any(shows_change(report) for report, _ in self.parts)
        return Thread(client, number).post(self.marker, self.comment_text(), only_update=quiet)


def shows_change(report: Report) -> bool:
    rows, overall = report.benchmarks, [report.overall.verdict] if report.overall else []
    verdicts = {*overall, *(verdict for row in rows for verdict in row.verdicts)}
    startup = (*report.startup, *(it for row in rows for it in row.startup))
    verdicts |= {it.verdict for it in startup} & FINDINGS
    verdicts |= {it.verdict for it in report.edited or () if it.verdict}
    worrying = report.status in (Status.FAIL, Status.WARNING) or any(row.likely for row in rows)
    return worrying or not verdicts.isdisjoint(_NEWS)


def with_trusted_source(report: Report, event: Event, repository: str | None) -> Report:
    """The report with the facts that links and ordering rest on taken from a trusted source."""
    commit = event.commit if event.workflow_run else report.pull_request_head or event.commit
    address = f"{event.server}/{repository}" if repository else None
    return replace(report, repository=address, pull_request_head=commit)
