"""All that the comment, the terminal and the page say of a report. They only lay it out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from benchduet.ids.canonical import needs_its_file
from benchduet.judge.gate import has_worsened
from benchduet.model import Evidence, Report, Row, Verdict
from benchduet.notes import NoteCode, notes_of, with_notes
from benchduet.render import links, units
from benchduet.render.edited import finding_rows
from benchduet.render.findings import Finding, find
from benchduet.render.footer import conditions_of, footer_of, repeat_command
from benchduet.render.grouping import PROJECT, Entry
from benchduet.render.numbers import Number, effect, numbers_of, time_inside
from benchduet.render.summary import is_unaffected, summary_of
from benchduet.render.text import Sentence, Span, clip, joined, sentence

_LINES_OF_EVIDENCE = 3
_OF_STARTUP = {
    NoteCode.FIRST_CALL_CHANGED.code,
    NoteCode.FIRST_CALL_UNTIMED.code,
    NoteCode.SETUP_CHANGED.code,
}
_IMPORTANCE = (
    Verdict.WORSENED,
    Verdict.FAILED,
    Verdict.IMPROVED,
    Verdict.REMOVED,
    Verdict.NEW,
    Verdict.INCONCLUSIVE,
    Verdict.SKIPPED,
    Verdict.UNCHANGED,
)


@dataclass(frozen=True)
class SharedNote:
    text: str
    labels: tuple[str, ...]
    more: int
    """Rows that carry it besides those named."""

    @property
    def words(self) -> Sentence:
        names = joined(sentence(Span(label, code=True)) for label in self.labels)
        return sentence(names, f" and {self.more} more" if self.more else "", f": {self.text}")


class View:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.rows = [_said_once(row) for row in report.benchmarks if not is_unaffected(row)]
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._of_scripts = {it.id for it in report.benchmarks if needs_its_file(it.id, it.name)}
        functions = finding_rows(report)
        for row in (*report.benchmarks, *functions):
            self._ids[row.name].add(row.id)
        project = Row(
            id=PROJECT, name="the whole project", verdict=Verdict.UNCHANGED, startup=report.startup
        )
        self._ids[project.name].add(project.id)
        rows = [project, *self.rows]
        self._numbers = {id(row): numbers_of(row, report.startup_gate) for row in rows}
        self._numbers |= {id(row): [time_inside(row)] for row in functions}
        entries = [
            Entry(row, number) for row in (*rows, *functions) for number in self.numbers(row)
        ]
        self.summary = summary_of(report)
        self.findings = find(entries, self.label)
        self.footer = footer_of(report, self.findings)

    def variables(self) -> dict[str, object]:
        """What every template is given."""
        return {
            "report": self.report,
            "summary": self.summary,
            "findings": self.findings,
            "footer": self.footer,
            "label": self.label,
            "line_url": partial(links.line_url, self.report),
            "numbers": self.numbers,
            "unusual_conditions": self.unusual_conditions,
            "explanation": self.explanation,
            "repeat_command": partial(repeat_command, self.report),
        }

    def label(self, row: Row) -> str:
        """A row is called by its name, or by its id where the name would not lead to it."""
        is_unique = row.name and len(self._ids[row.name]) == 1
        return row.name if is_unique and row.id not in self._of_scripts else row.id

    def numbers(self, row: Row) -> list[Number]:
        return self._numbers[id(row)]

    def unusual_conditions(self, row: Row) -> str:
        """How the row was run, unless the footer says so."""
        if not row.conditions or conditions_of(row.conditions) == self.footer.conditions:
            return ""
        return conditions_of(row.conditions, in_full=True)

    def explanation(self, finding: Finding, most_notes: int | None = None) -> Iterator[Sentence]:
        """The lines under a finding, where there is no room for charts."""
        if accepted := finding.accepted:
            until = sentence(" until ", clip(accepted.until, 40)) if accepted.until else ""
            yield sentence(Span("Accepted", strong=True), until, f": {accepted.reason}")
        yield from map(self._with_place, finding.evidence[:_LINES_OF_EVIDENCE])
        if finding.others:
            yield finding.others
        yield from (sentence(note) for note in finding.notes[:most_notes] if note.strip())
        row, number = finding.first
        if number.timed and finding.traits.compared and (trend := units.sparkline(row.trend)):
            yield sentence(
                "Its time before this change, oldest run first: ", Span(trend, code=True)
            )

    def _with_place(self, it: Evidence) -> Sentence:
        if not it.file or (it.file in it.text and not it.touched):
            return sentence(it.text)
        place = Span(links.place(it), code=True, url=links.line_url(self.report, it))
        return sentence(it.text, " Changed in " if it.touched else " In ", place, ".")

    def other_notes(
        self,
        rows: Iterable[Row],
        shown: Iterable[Finding],
        most_names: int,
        most_notes: int | None = None,
    ) -> list[SharedNote]:
        """Each of the rows' notes once, but for those that stand under a finding that is shown."""
        explained = {
            id(row) for it in shown for row in it.rows if row.notes == it.notes[:most_notes]
        }
        labels = defaultdict(list)
        for row in rows:
            if id(row) not in explained:
                for note in dict.fromkeys(row.notes):
                    labels[note].append(self.label(row))
        return [
            SharedNote(text, tuple(names[:most_names]), len(names[most_names:]))
            for text, names in labels.items()
            if text.strip()
        ]


def _said_once(row: Row) -> Row:
    """Without the evidence and the notes that only repeat its metrics, for readers of the JSON."""
    if row.evidence and row.evidence == tuple(each for it in row.metrics for each in it.evidence):
        row = replace(row, evidence=())
    if row.startup:
        row = with_notes(row, [it for it in notes_of(row) if it.code not in _OF_STARTUP])
    return row


def importance(row: Row) -> tuple[int, float]:
    """A sort key that puts first the rows that a reader can least do without."""
    if has_worsened(row, startup=True):
        return 0, -effect(row)
    switched_off = row.verdict in (Verdict.SKIPPED, Verdict.REMOVED) and row.ran_on_base
    rank = Verdict.FAILED if switched_off or row.likely else row.verdict
    return _IMPORTANCE.index(rank), -effect(row)
