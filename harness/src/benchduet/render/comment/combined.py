"""One comment for the CPU's and the GPU's reports: one status, the findings, a table for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jinja2.environment import TemplateModule

from benchduet.errors import BenchduetError
from benchduet.judge.merge import joint_status, missing_devices
from benchduet.model import Report, Status, default_title
from benchduet.render import templates
from benchduet.render.columns import is_classic
from benchduet.render.comment.markdown import COLOURED_ROWS, Addresses, Draft, Room, fit
from benchduet.render.console.listing import device_name
from benchduet.render.summary import Summary, summary_of

COMBINED_TITLE = "Result of CPU and GPU Benchmark Tests"


@dataclass(frozen=True, kw_only=True)
class _Share:
    name: str
    title: str
    """Empty where it is the usual one."""
    rank: int
    """Lower for worse news."""
    summary: Summary
    sections: TemplateModule


def render_combined(
    parts: Sequence[tuple[Report, Addresses]], title: str, limit: int | None = 65_000
) -> str:
    reports = [report for report, _ in parts]
    if any(is_classic(report, "default") for report in reports):
        raise BenchduetError("Only reports that compare times can share a comment. Post it alone.")
    whole = Report(
        title=title,
        status=joint_status(reports, both_devices=True),
        benchmarks=tuple(row for it in reports for row in it.benchmarks),
        startup=tuple(metric for it in reports for metric in it.startup),
        startup_gate=any(it.startup_gate for it in reports),
    )
    gaps = [f"The {device_name(it)} has no report for this run." for it in missing_devices(reports)]
    # Each report makes its own statements.
    summary = replace(summary_of(whole), statements=())
    given = {"report": whole, "summary": summary, "notices": gaps, "more_notices": 0}
    drafts = [Draft(it, addresses, colours=COLOURED_ROWS // len(parts)) for it, addresses in parts]
    made = templates.markdown_environment()

    def write(room: Room, rows: int) -> str:
        shares = [
            _Share(
                name=name,
                title="" if report.title == default_title(report.device) else report.title,
                rank=list(Status).index(report.status),
                summary=draft.view.summary,
                sections=made.get_template("comment-sections.md.j2").make_module(
                    draft.given(room, rows)
                ),
            )
            for report, name, draft in zip(reports, _names(reports), drafts, strict=True)
        ]
        return made.get_template("combined.md.j2").render(given, shares=shares)

    return fit(write, max(draft.rows for draft in drafts), limit)


def _names(reports: Sequence[Report]) -> list[str]:
    devices = [device_name(report.device) for report in reports]
    return [
        f"{name} {devices[: index + 1].count(name)}" if devices.count(name) > 1 else name
        for index, name in enumerate(devices)
    ]
