"""A report as one HTML file that needs nothing else."""

from collections import Counter
from functools import partial
from pathlib import Path

from benchduet.model import FINDINGS, Report, Row, Verdict
from benchduet.render import links, templates
from benchduet.render.findings import why_no_evidence
from benchduet.render.footer import conditions_of
from benchduet.render.numbers import all_numbers
from benchduet.render.pages import charts
from benchduet.render.pages.flames import flame_data
from benchduet.render.summary import is_unaffected
from benchduet.render.text import defuse
from benchduet.render.view import View, importance


def render_html(report: Report, *, template: Path | None = None) -> str:
    loaded = templates.load(templates.html_environment(), "report.html.j2", template)
    return defuse(templates.fill(loaded, _given(report), template))


def check_html_template(template: Path) -> None:
    templates.check(templates.html_environment(), template, _given(Report(title="")))


def _filed_under(row: Row, startup_gate: bool) -> list[str]:
    """For the tiles and the filter alike. A row is not unchanged if any of its numbers moved."""
    startup = [it.verdict for it in row.startup if startup_gate]
    moved = [it for it in (*row.verdicts, *startup) if it in FINDINGS]
    own = [] if moved and row.verdict is Verdict.UNCHANGED else [row.verdict]
    return [it.value for it in dict.fromkeys(own + moved)]


def _given(report: Report) -> dict[str, object]:
    view = View(report)
    holders = {row.id: row for row in report.benchmarks if row.flame}
    filed_under = partial(_filed_under, startup_gate=report.startup_gate)

    def holder(row: Row) -> Row | None:
        """The row that holds its flame graph."""
        return holders.get(row.profile or row.id)

    return view.variables() | {
        "rows": sorted(view.rows, key=importance),
        "unaffected": list(filter(is_unaffected, report.benchmarks)),
        "tiles": Counter(verdict for row in view.rows for verdict in filed_under(row)),
        "filed_under": filed_under,
        "steady": lambda row: [it for it in all_numbers(row) if it.built_in and not it.notable],
        "conditions_of": partial(conditions_of, in_full=True),
        "anchor": links.anchor,
        "why_no_evidence": partial(why_no_evidence, report),
        "distributions": charts.distributions,
        "whisker": partial(charts.whisker, threshold=report.threshold),
        "scale_end": charts.scale_end(report.threshold),
        "shares": charts.shares,
        "flame_holder": holder,
        "first_profiled": lambda finding: next(filter(holder, finding.rows), None),
        "flame_data": partial(flame_data, report, holders.values()) if holders else None,
    }
