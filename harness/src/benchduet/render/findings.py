"""Gathers the rows that a reader must see into findings. `KINDS` is the table of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from benchduet.model import FINDINGS, Acceptance, Evidence, Report, Row, Verdict
from benchduet.notes import NoteCode, notes_of
from benchduet.render.grouping import (
    PROJECT,
    Entry,
    add_built_in,
    by_cause,
    by_direction,
    by_notes,
    by_notes_or_test,
    by_test,
    function_of,
    grouped,
    links_of,
)
from benchduet.render.text import Sentence, Span, counted, joined, sentence

_NAMED_TESTS = 3
_OF_THE_PROFILE = {
    NoteCode.NO_TIME_TO_PROFILE.code,
    NoteCode.NO_PROFILE.code,
    NoteCode.PART_OF_PROFILE.code,
    NoteCode.ODD_PROFILE.code,
}
# The notes that hold whatever was measured. A row's others are about its time.
_OF_THE_WORK = {
    NoteCode.RAISES.code,
    NoteCode.SHIFTED.code,
    NoteCode.OTHER_PARAMETERS.code,
    NoteCode.ISOLATED.code,
    NoteCode.BASE_VERSION.code,
    NoteCode.ACCEPTANCE_EXPIRED.code,
    NoteCode.BEYOND_ACCEPTED.code,
}


@dataclass(frozen=True)
class Kind:
    name: str
    tone: Verdict
    """Whose mark and colour it takes."""
    words: str
    """Ends "and 3 more …"."""
    holds: Callable[[Entry], bool]
    group: Callable[[list[Entry]], list[list[Entry]]]
    """Which entries are one finding, largest change first. Built-in ones go by `add_built_in`."""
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
    """Those that the headline is about, the largest change first."""
    also: tuple[tuple[Entry, ...], ...]
    """Likewise for each other number that the same cause moved."""
    headline: str
    """As in `12% slower`."""
    detail: str
    """The first row's interval, or its values."""
    tests: tuple[tuple[str, int], ...]
    """Each test's name and its number of rows here. A lone variant keeps its whole name."""
    names: Sentence
    lead: Row
    """The first row that has evidence, else the first."""
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...]
    others: Sentence
    """What `also` holds, or nothing."""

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
    def accepted(self) -> Acceptance | None:
        return self.first.accepted

    @property
    def advisory(self) -> bool:
        """It is for the worse, and does not count for the status."""
        return self.first.number.advisory and self.traits.tone is Verdict.WORSENED


def _moved(kind: str, verdict: Verdict) -> Callable[[Entry], bool]:
    return lambda it: it.number.kind == kind and it.number.verdict is verdict


def _lost(verdict: Verdict) -> Callable[[Entry], bool]:
    return lambda it: it.number.own and it.row.verdict is verdict and it.row.ran_on_base


_WORSE, _BETTER = Verdict.WORSENED, Verdict.IMPROVED
# In the order in which they are shown.
KINDS = (
    Kind("slower", _WORSE, "slower", _moved("time", _WORSE), by_cause),
    Kind("memory", _WORSE, "with more memory", _moved("memory", _WORSE), by_test),
    Kind("worse", _WORSE, "worse", _moved("metric", _WORSE), by_test),
    Kind("slower-function", _WORSE, "slower in tests", _moved("function", _WORSE), by_cause),
    Kind(
        "failed",
        Verdict.FAILED,
        "failed",
        lambda it: it.number.own and it.row.verdict is Verdict.FAILED,
        by_notes_or_test,
        headline="Failed",
    ),
    Kind(
        "switched-off",
        Verdict.FAILED,
        "switched off",
        _lost(Verdict.SKIPPED),
        by_notes_or_test,
        headline="No longer runs",
        detail="skipped on the head",
        emoji="🚫",
    ),
    Kind(
        "removed",
        Verdict.REMOVED,
        "removed",
        _lost(Verdict.REMOVED),
        by_notes,
        headline="No longer measured",
        detail="removed, or not collected on the head",
    ),
    Kind(
        "likely",
        Verdict.INCONCLUSIVE,
        "likely",
        lambda it: it.number.own and it.row.likely,
        by_direction,
    ),
    Kind("startup", _WORSE, "with a costlier start-up", _moved("startup", _WORSE), by_test),
    Kind("faster", _BETTER, "faster", _moved("time", _BETTER), by_cause),
    Kind("faster-function", _BETTER, "faster in tests", _moved("function", _BETTER), by_cause),
    Kind("less-memory", _BETTER, "with less memory", _moved("memory", _BETTER), by_test),
    Kind("better", _BETTER, "better", _moved("metric", _BETTER), by_test),
    Kind("less-startup", _BETTER, "with a cheaper start-up", _moved("startup", _BETTER), by_test),
)


def find(entries: Sequence[Entry], label: Callable[[Row], str]) -> list[Finding]:
    groups: list[tuple[Kind, list[Entry]]] = []
    by_link: dict[Hashable, list[Entry]] = {}
    for kind in KINDS:
        held = list(filter(kind.holds, entries))
        for group in kind.group([it for it in held if not it.number.built_in]):
            groups.append((kind, group))
            if kind.compared and kind.proven:
                by_link |= {link: group for it in group for link in links_of(it)}
        built_in = [it for it in held if it.number.built_in]
        groups += [(kind, group) for group in add_built_in(built_in, by_link)]
    return [_finding(kind, group, label) for kind, group in groups]


def _finding(kind: Kind, group: list[Entry], label: Callable[[Row], str]) -> Finding:
    entries, *also = (
        sorted(it, key=lambda entry: -entry.number.distance) if it[0].number.built_in else it
        for it in grouped(group, lambda it: it.number.built_in and it.number.name)
    )
    first, number = entries[0]
    lead = _lead(entries)
    headline, detail = _describe(kind, entries)
    # If the row's own verdict moved too, the profiles are shown once, under that finding.
    profiled = lead.number.evidence == lead.row.evidence and not number.built_in
    explained = profiled and not number.own and lead.row.verdict in FINDINGS
    codes = _OF_THE_WORK if number.built_in else _OF_THE_WORK | _OF_THE_PROFILE
    notes = tuple(it.text for it in notes_of(first) if number.own or it.code in codes)
    return Finding(
        traits=kind,
        entries=tuple(entries),
        also=tuple(map(tuple, also)),
        headline=headline,
        detail=detail,
        tests=_tests(entries, label),
        names=_names(entries, label),
        lead=lead.row,
        evidence=_evidence(() if explained else lead.number.evidence, also),
        notes=() if explained else notes,
        others=_others(entries, also, label),
    )


def _lead(entries: list[Entry]) -> Entry:
    return next((it for it in entries if it.number.cause), entries[0])


def _evidence(own: tuple[Evidence, ...], also: list[list[Entry]]) -> tuple[Evidence, ...]:
    """Another number's cause comes second, if it is not the same one."""
    subjects = {it.subject for it in own[:1]}
    further = []
    for entries in also:
        if (cause := _lead(entries).number.cause) and cause.subject not in subjects:
            subjects.add(cause.subject)
            further.append(cause)
    return (*own[:1], *further, *own[1:])


def _tests(entries: list[Entry], label: Callable[[Row], str]) -> tuple[tuple[str, int], ...]:
    return tuple(
        (label(group[0].row) if len(group) == 1 else function_of(label(group[0].row)), len(group))
        for group in grouped(entries, lambda it: function_of(it.row.id))
    )


def _names(entries: list[Entry], label: Callable[[Row], str]) -> Sentence:
    if entries[0].row.id == PROJECT and entries[0].number.built_in:
        return sentence(entries[0].row.name)
    tests = _tests(entries, label)
    named = joined(
        sentence(Span(name, code=True), f" ({number} variants)" if number > 1 else "")
        for name, number in tests[:_NAMED_TESTS]
    )
    others = len(tests[_NAMED_TESTS:])
    noun = "more function" if entries[0].number.kind == "function" else "more test"
    return sentence(named, f" and {counted(others, noun)}" if others else "")


def _others(entries: list[Entry], also: list[list[Entry]], label: Callable[[Row], str]) -> Sentence:
    """Each number's largest change, and its rows unless they are the headline's."""
    ids = {it.row.id for it in entries}
    parts = []
    for others in also:
        number = others[0].number
        elsewhere = {it.row.id for it in others} != ids
        rows = sentence(" in ", _names(others, label)) if elsewhere else ""
        parts.append(sentence(f"{number.name} {number.base} → {number.head}", rows))
    return sentence("With it: ", joined(parts, "; "), ".") if parts else ()


def _describe(kind: Kind, entries: list[Entry]) -> tuple[str, str]:
    if not kind.compared:
        return kind.headline, kind.detail
    first, last = entries[0].number, entries[-1].number
    # "Up to" can only precede an amount, and a metric's headline starts with its name.
    differ = first.headline not in ("", last.headline)
    if first.built_in:
        return first.headline, f"the largest: {first.detail}" if differ else first.detail
    ranges = differ and first.kind in ("time", "memory", "function")
    if not kind.proven:
        return f"Likely {'up to ' if ranges else ''}{first.headline or 'changed'}", "not yet proven"
    return f"{'Up to ' if ranges else ''}{first.headline or kind.words.title()}", first.detail


def why_no_evidence(report: Report, finding: Finding) -> str:
    """A sentence, unless the finding has evidence or one of its notes says why not."""
    row = finding.lead
    reasons = [it.text for it in notes_of(row) if it.code in _OF_THE_PROFILE]
    if finding.evidence or any(reason in finding.notes for reason in reasons):
        return ""
    if finding.first.number.kind == "function":
        return "Its tests failed under the profiler, or `--tests-budget` left no time for it."
    if finding.first.number.built_in:
        return "No one function, line or fixture accounts for much of it."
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
