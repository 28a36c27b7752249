"""Gathers the rows that a reader must see into findings. `KINDS` is the table of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchduet.ids.canonical import without_parameters
from benchduet.model import FINDINGS, Acceptance, Evidence, Report, Row, Verdict
from benchduet.notes import NoteCode, notes_of
from benchduet.render.numbers import Number, effect
from benchduet.render.text import Sentence, Span, counted, joined, sentence

# A variant moved with another if it moved at least this share as far.
_TOGETHER = 0.5
_NAMED_TESTS = 3
_OF_THE_PROFILE = {
    NoteCode.NO_TIME_TO_PROFILE.code,
    NoteCode.NO_PROFILE.code,
    NoteCode.PART_OF_PROFILE.code,
    NoteCode.ODD_PROFILE.code,
}
# The notes that hold whatever was measured. A row's others are about its time.
_OF_THE_WORK = _OF_THE_PROFILE | {
    NoteCode.RAISES.code,
    NoteCode.SHIFTED.code,
    NoteCode.OTHER_PARAMETERS.code,
    NoteCode.ISOLATED.code,
    NoteCode.BASE_VERSION.code,
    NoteCode.ACCEPTANCE_EXPIRED.code,
    NoteCode.BEYOND_ACCEPTED.code,
}


class Entry(NamedTuple):
    """One number of one row. A row has a finding for each that moved."""

    row: Row
    number: Number


@dataclass(frozen=True)
class Kind:
    name: str
    tone: Verdict
    """Whose mark and colour it takes."""
    words: str
    """Ends "and 3 more …"."""
    holds: Callable[[Entry], bool]
    group: Callable[[list[Entry]], list[list[Entry]]]
    """Which entries are one finding, each with its largest change first."""
    headline: str = ""
    detail: str = ""
    """These two stand in for a number's, where the sides were not compared."""
    emoji: str = ""
    """For the comment, in place of its tone's."""

    @property
    def compared(self) -> bool:
        return not self.headline

    @property
    def proven(self) -> bool:
        return self.tone is not Verdict.INCONCLUSIVE


@dataclass(frozen=True, kw_only=True)
class Finding:
    traits: Kind
    entries: tuple[Entry, ...]
    """The largest change first."""
    headline: str
    """As in `12% slower`."""
    detail: str
    """The first row's interval, or its values."""
    tests: tuple[tuple[str, int], ...]
    """Each test's name and its number of rows here. A lone variant keeps its whole name."""
    lead: Row
    """The first row that has evidence, else the first."""
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...]
    accepted: Acceptance | None

    @property
    def kind(self) -> str:
        return self.traits.name

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(entry.row for entry in self.entries)

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def names(self) -> Sentence:
        named = joined(
            sentence(Span(name, code=True), f" ({number} variants)" if number > 1 else "")
            for name, number in self.tests[:_NAMED_TESTS]
        )
        others = len(self.tests[_NAMED_TESTS:])
        return sentence(named, f" and {counted(others, 'more test')}" if others else "")


def function_of(name: str) -> str:
    """A name or an id without its parameters."""
    return without_parameters(name) or name


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return list(groups.values())


def _cause(row: Row) -> str | None:
    return row.evidence[0].subject if row.evidence and row.evidence[0].kind != "none" else None


def _by_cause(entries: list[Entry]) -> list[list[Entry]]:
    """Rows whose evidence has one subject, and variants of a test that moved together."""
    groups: list[list[Entry]] = []
    explained: set[int] = set()
    by_cause: dict[Hashable, int] = {}
    by_test: dict[Hashable, tuple[int, float]] = {}
    for entry in sorted(entries, key=lambda it: (it.row.accepted is not None, -effect(it.row))):
        row = entry.row
        cause, test = _cause(row), (function_of(row.id), row.accepted)
        index = by_cause.get((cause, row.accepted))
        if index is None and test in by_test:
            sibling, furthest = by_test[test]
            # Two variants with different causes did not move together, however alike they look.
            if effect(row) >= furthest * _TOGETHER and not (cause and sibling in explained):
                index = sibling
        if index is None:
            index = len(groups)
            groups.append([])
        groups[index].append(entry)
        if test not in by_test or by_test[test][0] != index:
            by_test[test] = (index, effect(row))
        if cause:
            explained.add(index)
            by_cause[cause, row.accepted] = index
    return groups


def _by_direction(entries: list[Entry]) -> list[list[Entry]]:
    rises = [it for it in entries if (it.row.ratio or 1) > 1]
    falls = [it for it in entries if not (it.row.ratio or 1) > 1]
    return _by_cause(rises) + _by_cause(falls)


def _by_test(entries: list[Entry]) -> list[list[Entry]]:
    ranked = sorted(entries, key=lambda it: it.number.distance, reverse=True)
    return _grouped(ranked, lambda it: (function_of(it.row.id), it.number.name, it.row.accepted))


def _by_notes(entries: list[Entry]) -> list[list[Entry]]:
    return _grouped(entries, lambda it: it.row.notes)


def _by_notes_or_test(entries: list[Entry]) -> list[list[Entry]]:
    return _grouped(entries, lambda it: it.row.notes or function_of(it.row.id))


def _moved(kind: str, verdict: Verdict) -> Callable[[Entry], bool]:
    return lambda it: it.number.kind == kind and it.number.verdict is verdict


def _lost(verdict: Verdict) -> Callable[[Entry], bool]:
    return lambda it: it.number.own and it.row.verdict is verdict and it.row.ran_on_base


_WORSE, _BETTER = Verdict.WORSENED, Verdict.IMPROVED
# In the order in which they are shown.
KINDS = (
    Kind("slower", _WORSE, "slower", _moved("time", _WORSE), _by_cause),
    Kind("memory", _WORSE, "with more memory", _moved("memory", _WORSE), _by_test),
    Kind("worse", _WORSE, "worse", _moved("metric", _WORSE), _by_test),
    Kind(
        "failed",
        Verdict.FAILED,
        "failed",
        lambda it: it.number.own and it.row.verdict is Verdict.FAILED,
        _by_notes_or_test,
        headline="Failed",
    ),
    Kind(
        "switched-off",
        Verdict.FAILED,
        "switched off",
        _lost(Verdict.SKIPPED),
        _by_notes_or_test,
        headline="No longer runs",
        detail="skipped on the head",
        emoji="🚫",
    ),
    Kind(
        "removed",
        Verdict.REMOVED,
        "removed",
        _lost(Verdict.REMOVED),
        _by_notes,
        headline="No longer measured",
        detail="removed, or not collected on the head",
    ),
    Kind(
        "likely",
        Verdict.INCONCLUSIVE,
        "likely",
        lambda it: it.number.own and it.row.likely,
        _by_direction,
    ),
    Kind("faster", _BETTER, "faster", _moved("time", _BETTER), _by_cause),
    Kind("less-memory", _BETTER, "with less memory", _moved("memory", _BETTER), _by_test),
    Kind("better", _BETTER, "better", _moved("metric", _BETTER), _by_test),
)


def find(entries: Sequence[Entry], label: Callable[[Row], str]) -> list[Finding]:
    return [
        _finding(kind, group, label)
        for kind in KINDS
        for group in kind.group(list(filter(kind.holds, entries)))
    ]


def _finding(kind: Kind, entries: list[Entry], label: Callable[[Row], str]) -> Finding:
    first, number = entries[0]
    lead = next((row for row, _ in entries if _cause(row)), first)
    headline, detail = _describe(kind, entries)
    # If the row's own verdict moved too, it explains itself once, under that finding.
    explained = not number.own and lead.verdict in FINDINGS
    notes = tuple(it.text for it in notes_of(first) if number.own or it.code in _OF_THE_WORK)
    tests = tuple(
        (label(group[0].row) if len(group) == 1 else function_of(label(group[0].row)), len(group))
        for group in _grouped(entries, lambda it: function_of(it.row.id))
    )
    return Finding(
        traits=kind,
        entries=tuple(entries),
        headline=headline,
        detail=detail,
        tests=tests,
        lead=lead,
        evidence=() if explained else lead.evidence,
        notes=() if explained else notes,
        accepted=first.accepted if kind.tone is Verdict.WORSENED else None,
    )


def _describe(kind: Kind, entries: list[Entry]) -> tuple[str, str]:
    if not kind.compared:
        return kind.headline, kind.detail
    first, last = entries[0].number, entries[-1].number
    # "Up to" can only precede an amount, and a metric's headline starts with its name.
    ranges = first.headline not in ("", last.headline) and first.kind != "metric"
    if not kind.proven:
        return f"Likely {'up to ' if ranges else ''}{first.headline or 'changed'}", "not yet proven"
    return f"{'Up to ' if ranges else ''}{first.headline or kind.words.title()}", first.detail


def why_no_evidence(report: Report, finding: Finding) -> str:
    """A sentence, unless the finding has evidence or one of its notes says why not."""
    row = finding.lead
    reasons = [it.text for it in notes_of(row) if it.code in _OF_THE_PROFILE]
    if finding.evidence or any(reason in finding.notes for reason in reasons):
        return ""
    if not finding.traits.compared:
        return "It did not run on both sides, so there are no profiles to compare."
    if row.evidence:
        return "Its time changed too, and the evidence stands under that finding."
    if row.untimed:
        return "It gives a number and times no call, so there is nothing to profile."
    if report.method in ("files", "single") or not (report.command or row.pairs):
        return "Saved results hold no profiles. `benchduet run` takes them."
    if reasons:
        return reasons[0]
    if report.interrupted:
        return "The run was interrupted before it was profiled."
    return "The run took no profile of it. `benchduet run` on this benchmark alone would."
