"""A report for a terminal or a log: the table first, so that the answer is what stays in view."""

import io
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from benchduet.model import FINDINGS, Report, Row, Status, Verdict
from benchduet.render.columns import choose_columns, classic_change, is_classic
from benchduet.render.findings import Finding
from benchduet.render.footer import repeat_command
from benchduet.render.numbers import Number
from benchduet.render.summary import Summary
from benchduet.render.text import (
    Sentence,
    clip,
    counted,
    defuse,
    joined,
    plain,
    sentence,
    split_code,
)
from benchduet.render.view import View

_STYLES = {
    Verdict.WORSENED: ("▲", "bold red"),
    Verdict.IMPROVED: ("▼", "bold green"),
    Verdict.UNCHANGED: ("=", "dim"),
    Verdict.INCONCLUSIVE: ("?", "yellow"),
    Verdict.NEW: ("+", "cyan"),
    Verdict.REMOVED: ("-", "cyan"),
    Verdict.FAILED: ("✘", "bold red"),
    Verdict.SKIPPED: ("·", "dim"),
}
_ADVISORY = ("△", "yellow")
_STATUS = {Status.OK: "green", Status.FAIL: "red"}
_GAP = "  "
_NARROWEST_NAME = 12
_WIDE = 100  # Room for the estimates that are not findings.
_LONGEST_TEXT = 2000
_LONGEST_FIGURE = 30
_FINDINGS = 30


def render_terminal(
    report: Report,
    *,
    width: int = 100,
    colour: bool = False,
    style: str = "default",
    columns: Sequence[str] | None = None,
) -> str:
    written = io.StringIO()
    console = Console(
        file=written,
        width=max(width, 40),
        height=25,
        force_terminal=colour,
        color_system="standard" if colour else None,
        legacy_windows=False,
        force_jupyter=False,
    )
    view, classic = View(report), is_classic(report, style)
    findings = [] if classic else view.findings
    # Names and commands are never cut or folded, so that they can be searched for and copied.
    for line in _table(view, columns, console.width, classic):
        console.print(line, soft_wrap=True)
    for block in _conclusion(view, findings):
        console.print(block)
    for line in _commands(view, findings):
        console.print(line, soft_wrap=True)
    lines = written.getvalue().strip("\n").split("\n")
    return defuse("".join(f"{line.rstrip()}\n" for line in lines))


def _table(view: View, columns: Sequence[str] | None, width: int, classic: bool) -> Iterator[Text]:
    rows, summary = view.rows, view.summary
    if not rows:
        return
    headings, figures = _figures(view, columns, classic)
    changes = [_change(view, row, classic, width) if summary.compared else Text() for row in rows]
    names = [plain(clip(view.label(row), _LONGEST_TEXT)) for row in rows]
    metrics = [
        [
            _metric(it, headings, summary, width)
            for it in view.numbers(row)[1:]
            if it.kind != "memory"
        ]
        for row in rows
    ]
    beneath = [cells for lines in metrics for _, cells, _ in lines]
    sizes = [max(map(cell_len, it)) for it in zip(headings, *figures, *beneath, strict=True)]
    rest = sum(sizes) + len(_GAP) * (len(sizes) + 1) + max(6, *(c.cell_len for c in changes))
    labels = [*names, *(name for lines in metrics for name, _, _ in lines)]
    room = min(max(4, *map(cell_len, labels)), max(width - rest, _NARROWEST_NAME))

    def line(name: str, cells: list[str], change: Text, style: str = "") -> Text:
        # A name too long for its column gets a line of its own.
        spare = room - cell_len(name)
        start = name + (" " * spare if spare >= 0 else "\n" + " " * room)
        aligned = "".join(_GAP + cell.rjust(size) for cell, size in zip(cells, sizes, strict=True))
        return Text.assemble((start, style), aligned + _GAP, change)

    heading = line("Name", headings, Text("Change" if summary.compared else ""))
    heading.stylize("bold")
    yield heading
    yield Text("─" * min(width, room + rest), "dim")
    for row, name, cells, change, more in zip(rows, names, figures, changes, metrics, strict=True):
        yield line(name, cells, change, "bold" if row.verdict in FINDINGS else "")
        yield from (line(*parts) for parts in more)
        for it in view.numbers(row)[1:]:
            if it.kind == "memory":  # The columns' headings would not fit it.
                symbol, style = _STYLES[it.verdict]
                yield Text(f"{symbol} {plain(it.headline)}".rjust(min(width, room + rest)), style)
        if conditions := view.unusual_conditions(row):
            yield Text(f"  ran {conditions}", "dim")


def _metric(
    it: Number, headings: list[str], summary: Summary, width: int
) -> tuple[str, list[str], Text]:
    """Its values stand in the first of each side's columns."""
    of_base = [heading.startswith("Base") for heading in headings]
    cells = [
        "" if base in of_base[:at] else it.base if base else it.head
        for at, base in enumerate(of_base)
    ]
    change = _verdict(it.verdict, it.change, width) if summary.compared else Text()
    if it.advisory and it.verdict is Verdict.WORSENED:
        symbol, style = _ADVISORY
        change = Text(f"{symbol} {it.change}", style)
    return f"  ↳ {plain(clip(it.name, 200))}", _short(cells), change


def _figures(
    view: View, names: Sequence[str] | None, classic: bool
) -> tuple[list[str], list[list[str]]]:
    report, rows = view.report, view.rows
    if not (classic or names or report.method == "single"):
        own = (view.numbers(row)[0] for row in rows)
        return ["Base", "Head"], [_short([it.base, it.head]) for it in own]
    columns = choose_columns(report, names)[1:]
    headings = [
        f"Base {column.key}" if column.side == "base" else column.heading for column in columns
    ]
    return headings, [_short([it.show(row, classic=classic) for it in columns]) for row in rows]


def _short(figures: list[str]) -> list[str]:
    """A metric's unit is the user's text."""
    return [plain(clip(figure, _LONGEST_FIGURE)) for figure in figures]


def _change(view: View, row: Row, classic: bool, width: int) -> Text:
    style = _STYLES[row.verdict][1]
    figure, sign = classic_change(view.report, row)
    if classic and figure:
        return Text(f"{figure}%", style if row.verdict in FINDINGS else ("", "green", "red")[sign])
    change = view.numbers(row)[0].change
    return _verdict(row.verdict, change, width, accepted=row.accepted is not None)


def _verdict(verdict: Verdict, change: str, width: int, accepted: bool = False) -> Text:
    symbol, style = _STYLES[verdict]
    if change and verdict in FINDINGS:
        return Text(f"{'✓' if accepted else symbol} {change}", style)
    estimate = f" ({change})" if change and width >= _WIDE else ""
    return Text(f"{symbol} {verdict.value}{estimate}", style)


def _conclusion(view: View, findings: list[Finding]) -> Iterator[RenderableType]:
    report, summary = view.report, view.summary
    if notes := view.other_notes(view.rows, findings[:_FINDINGS], most_names=2):
        yield Text("\nNotes", "bold")
        yield from (_hanging(Text("-"), _styled(note.words)) for note in notes)
    yield Text()
    status = (f"{summary.symbol} {summary.word}", f"bold {_STATUS.get(report.status, 'yellow')}")
    yield Text.assemble(status, _GAP, (plain(clip(report.title, 200)), "bold"))
    if summary.counts_shown:
        yield _counts(summary)
    for it in summary.statements:
        yield _styled(it.sentence, _STYLES[it.tone][1] if it.tone else "")
    if report.error:
        yield Text("\nThe benchmarks could not be run.", "bold red")
        yield Padding(Text("\n".join(map(plain, report.error.splitlines()))), (0, 0, 0, 2))
    if summary.notices:
        yield Text()
    for notice in summary.notices:
        yield _hanging(Text("!", "bold yellow"), _styled(sentence(notice)))
    if findings:
        yield Text()
    for finding in findings[:_FINDINGS]:
        yield from _finding(view, finding)
    if others := sum(len(finding.rows) for finding in findings[_FINDINGS:]):
        yield Text(f"… and {counted(others, 'more benchmark')}, in the table.")
    if footer := joined(filter(None, (view.footer.sides, view.footer.circumstances())), " "):
        yield Text()
        yield _styled(footer, "dim")


def _commands(view: View, findings: list[Finding]) -> Iterator[Text]:
    unproven = (it for it in findings[:_FINDINGS] if not it.traits.proven)
    settling = dict.fromkeys(filter(None, (repeat_command(view.report, it) for it in unproven)))
    if findings and view.footer.command and view.footer.command not in settling:
        yield Text("To repeat the first finding:", "dim")
        yield Text(f"  {view.footer.command}")
    if settling:
        yield Text("To settle what is likely:", "dim")
        yield from (Text(f"  {command}") for command in settling)


def _counts(summary: Summary) -> Text:
    text = Text(f"Total Benchmarks: {summary.total}.")
    if summary.compared:
        text += Text.assemble(" Improved: ", (str(summary.improved), "bold green"), ".")
        text += Text.assemble(" Worsened: ", (str(summary.worsened), "bold red"), ".")
    if summary.accepted:
        text += f" Of those, accepted: {summary.accepted}."
    others = " ".join(f"{word}: {number}." for word, number in summary.others)
    return text + f"\n{others}" if others else text


def _finding(view: View, finding: Finding) -> Iterator[RenderableType]:
    symbol, style = _ADVISORY if finding.advisory else _STYLES[finding.traits.tone]
    names = _styled(finding.names, "bold")
    detail = f" · {finding.detail}" if finding.detail else ""
    title = Text.assemble((plain(finding.headline), style), ": ", names, plain(detail))
    yield _hanging(Text(symbol, style), title)
    for line in view.explanation(finding):
        yield _hanging(Text("  -", "dim"), _styled(line))


def _styled(words: Sentence, style: str = "") -> Text:
    text = Text(style=style)
    for span in words:
        line = plain(clip(span.text, _LONGEST_TEXT))
        for piece, is_code in [(line, True)] if span.code else split_code(line):
            text.append(piece, "cyan" if is_code else "")
    return text


def _hanging(mark: Text, body: Text) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True, min_width=mark.cell_len)
    grid.add_column(overflow="fold")
    grid.add_row(mark, body)
    return grid
