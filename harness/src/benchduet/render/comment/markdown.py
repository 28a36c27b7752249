"""The comment: a report as Markdown, within what GitHub will take and draw."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from markupsafe import Markup

from benchduet.errors import BenchduetError
from benchduet.judge.saved.classic import as_classic
from benchduet.model import FINDINGS, Evidence, Report, Row, Verdict
from benchduet.render import escape, links, templates
from benchduet.render.columns import choose_columns, classic_change, is_classic
from benchduet.render.findings import Finding
from benchduet.render.text import defuse
from benchduet.render.view import View, importance

STYLES = {"default": "comment.md.j2", "classic": "classic.md.j2"}

# A page draws about 2,000 units of math and holds two comments. An expression costs its `{`
# plus one, which is at most 3 for a row here, and the heading and the counts take 8.
MATH_BUDGET = 900
COLOURED_ROWS = (MATH_BUDGET - 8) // 3
_SHORTEST_ROW = 12
_NOTES_OF_A_FINDING = 2
_CUT = "_Cut short to fit. The saved report has it all._\n\n"


@dataclass(frozen=True)
class Room:
    """How much may stand outside the table."""

    findings: int
    """Of each kind."""
    notices: int
    names: int = 3
    """Of the rows that share a note."""


@dataclass(frozen=True)
class Addresses:
    details: str | None = None
    """Where the whole report is: its page, or the run."""
    page: str | None = None
    """The report as one HTML page, which a browser opens."""
    dashboard: str | None = None


@dataclass(frozen=True, kw_only=True)
class Line:
    row: Row
    label: str
    cells: tuple[str, ...]
    """The figures, for every column but the name."""
    coloured: bool
    """The page has math to spare for this row."""


_ROOMS = (Room(10, 12), Room(3, 4), Room(1, 1), Room(0, 0))
_UNLIMITED = Room(50, 1000, 1000)


def render_markdown(
    report: Report,
    *,
    style: str = "default",
    template: Path | None = None,
    limit: int | None = 65_000,
    details_url: str | None = None,
    columns: Sequence[str] | None = None,
    page_url: str | None = None,
    dashboard_url: str | None = None,
) -> str:
    """`limit` is held in UTF-8 bytes, so it holds however a server counts characters."""
    if style not in STYLES:
        raise BenchduetError(f"{style!r} is not a style. Choose {' or '.join(STYLES)}.")
    if style == "classic":
        report = as_classic(report)
    style = "classic" if is_classic(report, style) else style
    addresses = Addresses(details_url, page_url, dashboard_url)
    draft = Draft(report, addresses, classic=style == "classic", columns=columns)
    loaded = templates.load(templates.markdown_environment(), STYLES[style], template)

    def write(room: Room, rows: int) -> str:
        return templates.fill(loaded, draft.given(room, rows), template)

    return fit(write, draft.rows, limit, own=bool(template))


def fit(fill: Callable[[Room, int], str], rows: int, limit: int | None, own: bool = False) -> str:
    """The fullest text within the limit. `own` is a user's template, which may not shrink."""

    def write(room: Room, count: int) -> str:
        return defuse(fill(room, count)).strip("\n") + "\n"

    if limit is None:
        return write(_UNLIMITED, rows)
    most = min(rows, limit // _SHORTEST_ROW)
    for room in _ROOMS:
        text = _fullest(write, room, most, limit)
        if text is not None:
            return text
    return _cut(write(_ROOMS[0] if own else _ROOMS[-1], most * own), limit)


def check_markdown_template(template: Path) -> None:
    given = Draft(Report(title=""), Addresses()).given(_UNLIMITED, 0)
    templates.check(templates.markdown_environment(), template, given)


def _fullest(write: Callable[[Room, int], str], room: Room, most: int, limit: int) -> str | None:
    """The text with the most rows that fits, or None if not even one row does."""
    best, low, high, rows = None, min(1, most) if room.findings else 0, most, most
    while low <= high:
        text = write(room, rows)
        if len(text.encode()) <= limit:
            best, low = text, rows + 1
        else:
            high = rows - 1
        rows = (low + high) // 2
    return best


def _cut(text: str, limit: int) -> str:
    """The last resort, for a template that ignores `lines`. The warning goes first, where no
    unclosed block can hide it."""
    kept = (_CUT + text).encode()[: max(limit, 0)]
    return kept[: kept.rfind(b"\n") + 1].decode()


def _choose(findings: list[Finding], room: Room) -> tuple[list[Finding], dict[str, int]]:
    """The findings that have room, and the number of rows in the others, by kind."""
    shown: list[Finding] = []
    seen: Counter[str] = Counter()
    more: Counter[str] = Counter()
    for finding in findings:
        seen[finding.kind] += 1
        if seen[finding.kind] <= room.findings:
            shown.append(finding)
        else:
            more[finding.kind] += len(finding.entries)
    return shown, dict(more)


def _further_links(
    report: Report, addresses: Addresses, finding: Finding
) -> list[tuple[str, Markup]]:
    row, number = finding.first
    found = {}
    if number.kind in ("startup", "function"):  # They have no flame graph and no history.
        return []
    if not number.built_in and any(it.profile for it in finding.rows):
        anchor = links.anchor(row.id, metric=number.metric)
        found["Flame graph"] = links.page_url(addresses.page, anchor)
    if finding.traits.compared:
        anchor = links.anchor(row.id, "cuda" if report.device == "cuda" else "cpu", number.metric)
        found["History"] = links.page_url(addresses.dashboard, anchor)
    return [(word, Markup(url)) for word, url in found.items() if url]


class Draft:
    """What a template is given of one report. Works out once what does not depend on the room."""

    def __init__(
        self,
        report: Report,
        addresses: Addresses,
        *,
        classic: bool = False,
        columns: Sequence[str] | None = None,
        colours: int = COLOURED_ROWS,
    ) -> None:
        self._classic = classic
        self._colours = colours
        self.view = View(report)
        self._rows = self.view.rows
        self.rows = len(self._rows)
        self._ranked = sorted(range(self.rows), key=lambda index: importance(self._rows[index]))
        self._columns = choose_columns(report, columns)
        self._cells: dict[int, tuple[str, ...]] = {}

        def line_url(evidence: Evidence) -> Markup:
            return Markup(links.line_url(report, evidence) or "")

        base = self.view.footer.base
        asked = columns or not self.view.summary.compared
        self._given = self.view.variables() | {
            "columns": self._columns,
            "chosen_columns": [it for it in self._columns[1:] if asked and it.side == "head"],
            "base_name": (base.label or base.commit) if base else "",
            "details_url": Markup(links.web_url(addresses.details) or ""),
            "further_links": partial(_further_links, report, addresses),
            "line_url": line_url,
            "explanation": partial(self.view.explanation, most_notes=_NOTES_OF_A_FINDING),
            "classic_change": partial(classic_change, report),
        }

    def given(self, room: Room, rows: int) -> dict[str, object]:
        findings, more = _choose(self.view.findings, room)
        lines = self._lines(self._ranked[:rows])
        shown = [] if self._classic else findings
        kept = (line.row for line in lines)
        dropped = [self._rows[index] for index in self._ranked[rows:]]
        notices = self.view.summary.notices
        return self._given | {
            "notices": notices[: room.notices],
            "more_notices": len(notices[room.notices :]),
            "findings": findings,
            "more": more,
            "lines": lines,
            "notes": self.view.other_notes(kept, shown, room.names, _NOTES_OF_A_FINDING),
            "left_out": len(dropped),
            "left_out_unchanged": sum(row.verdict is Verdict.UNCHANGED for row in dropped),
            "brief": not room.findings,
        }

    def _lines(self, ranked: list[int]) -> list[Line]:
        wanting = [at for at in ranked if self._classic or self._rows[at].verdict in FINDINGS]
        coloured = set(wanting[: self._colours])
        lines = []
        for index in sorted(ranked):
            row = self._rows[index]
            if index not in self._cells:
                figures = (column.show(row, classic=self._classic) for column in self._columns[1:])
                # Templates print these as they are, and a metric's unit is the user's text.
                safe = (escape.cell(escape.unbroken(it)) for it in figures)
                self._cells[index] = tuple(safe if row.untimed else figures)
            cells, label = self._cells[index], self.view.label(row)
            lines.append(Line(row=row, label=label, cells=cells, coloured=index in coloured))
        return lines
