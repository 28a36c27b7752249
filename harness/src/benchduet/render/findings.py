"""Gathers the rows that a reader must see into findings, most important first."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from benchduet.ids.canonical import without_parameters
from benchduet.model import FINDINGS, Acceptance, Evidence, Report, Row, Verdict
from benchduet.notes import NoteCode, notes_of
from benchduet.render import units

# A variant moved with another if it moved at least this share as far.
_TOGETHER = 0.5
OF_THE_PROFILE = (
    NoteCode.NO_TIME_TO_PROFILE,
    NoteCode.NO_PROFILE,
    NoteCode.PART_OF_PROFILE,
    NoteCode.ODD_PROFILE,
)
# The notes that hold whatever was measured. A row's others are about its time.
_OF_THE_WORK = {
    say.code
    for say in (
        *(
            NoteCode.RAISES,
            NoteCode.SHIFTED,
            NoteCode.OTHER_PARAMETERS,
            NoteCode.ISOLATED,
            NoteCode.BASE_VERSION,
        ),
        *OF_THE_PROFILE,
        *(NoteCode.ACCEPTANCE_EXPIRED, NoteCode.BEYOND_ACCEPTED),
    )
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: str
    """One of those that `find` lists, such as `slower`."""
    rows: tuple[Row, ...]
    """The largest change first."""
    headline: str
    """As in `12% slower`."""
    detail: str
    """The first row's interval, or its peak memory."""
    tests: tuple[tuple[str, int], ...]
    """Each test's name and its number of rows here. A lone variant keeps its whole name."""
    lead: Row
    """The first row that has evidence, else the first."""
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...]
    accepted: Acceptance | None


def function_of(name: str) -> str:
    """A name or an id without its parameters."""
    return without_parameters(name) or name


def effect(row: Row) -> float:
    """How far its time moved, either way."""
    return abs(math.log(row.ratio)) if row.ratio and units.usable(row.ratio) else 0.0


def why_no_evidence(report: Report, finding: Finding) -> str:
    """A sentence, unless the finding has evidence or one of its notes says why not."""
    row, codes = finding.lead, {say.code for say in OF_THE_PROFILE}
    if finding.evidence or any(n.code in codes and n.text in finding.notes for n in notes_of(row)):
        return ""
    if finding.kind in ("failed", "switched-off", "removed"):
        return "It did not run on both sides, so there are no profiles to compare."
    if row.evidence:
        return "Its time changed too, and the evidence stands under that finding."
    if row.untimed:
        return "It gives a number and times no call, so there is nothing to profile."
    if report.method in ("files", "single") or not (report.command or row.pairs):
        return "Saved results hold no profiles. `benchduet run` takes them."
    if reason := next((it.text for it in notes_of(row) if it.code in codes), None):
        return reason
    if report.interrupted:
        return "The run was interrupted before it was profiled."
    return "The run took no profile of it. `benchduet run` on this benchmark alone would."


def labels_of(report: Report) -> Callable[[Row], str]:
    """A row is called by its name, or by its id where another row has that name."""
    ids = defaultdict(set)
    for row in report.benchmarks:
        ids[row.name].add(row.id)
    return lambda row: row.name if row.name and len(ids[row.name]) == 1 else row.id


def find(report: Report) -> list[Finding]:
    rows, label = report.benchmarks, labels_of(report)

    def timed(verdict: Verdict) -> list[list[Row]]:
        return _by_cause_and_test(r for r in rows if r.verdict is verdict and not r.untimed)

    def weighed(verdict: Verdict) -> list[list[Row]]:
        moved = [row for row in rows if row.memory and row.memory.verdict is verdict]
        moved.sort(key=_growth, reverse=True)
        return _grouped(moved, lambda row: (function_of(row.id), row.accepted))

    def alike(chosen: Iterable[Row]) -> list[list[Row]]:
        return _grouped(chosen, lambda row: row.notes or function_of(row.id))

    def metered(verdict: Verdict) -> list[list[Row]]:
        """Each with one metric alone, since a row may have several findings."""
        moved = [replace(r, metrics=(m,)) for r in rows for m in r.metrics if m.verdict is verdict]
        moved.sort(key=_shift, reverse=True)
        return _grouped(moved, lambda row: (function_of(row.id), row.metrics[0].name, row.accepted))

    kinds = {
        "slower": timed(Verdict.WORSENED),
        "memory": weighed(Verdict.WORSENED),
        "worse": metered(Verdict.WORSENED),
        "failed": alike(row for row in rows if row.verdict is Verdict.FAILED),
        "switched-off": alike(r for r in rows if r.verdict is Verdict.SKIPPED and r.ran_on_base),
        "faster": timed(Verdict.IMPROVED),
        "less-memory": weighed(Verdict.IMPROVED),
        "better": metered(Verdict.IMPROVED),
    }
    return [_finding(kind, group, label) for kind, groups in kinds.items() for group in groups]


def find_cautions(report: Report) -> list[Finding]:
    """What is no finding, and must be seen all the same."""
    likely = [row for row in report.benchmarks if row.likely and units.usable(row.ratio)]
    ways = ([row for row in likely if ((row.ratio or 1) > 1) is slower] for slower in (True, False))
    gone = (row for row in report.benchmarks if row.verdict is Verdict.REMOVED and row.ran_on_base)
    kinds = {
        "removed": _grouped(gone, lambda row: row.notes),
        "likely": [group for rows in ways for group in _by_cause_and_test(rows)],
    }
    label = labels_of(report)
    return [_finding(kind, group, label) for kind, groups in kinds.items() for group in groups]


def _growth(row: Row) -> int:
    return abs(row.memory.head - row.memory.base) if row.memory else 0


def _shift(row: Row) -> float:
    it = row.metrics[0]
    return abs(it.head - it.base) / (max(abs(it.head), abs(it.base)) or 1)


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _cause(row: Row) -> str | None:
    return row.evidence[0].subject if row.evidence and row.evidence[0].kind != "none" else None


def _by_cause_and_test(rows: Iterable[Row]) -> list[list[Row]]:
    groups: list[list[Row]] = []
    causes: dict[int, str] = {}
    by_cause: dict[Hashable, int] = {}
    by_test: dict[Hashable, tuple[int, float]] = {}
    for row in sorted(rows, key=lambda row: (row.accepted is not None, -effect(row))):
        cause, test = _cause(row), (function_of(row.id), row.accepted)
        index = by_cause.get((cause, row.accepted))
        if index is None and test in by_test:
            sibling, furthest = by_test[test]
            # Two variants with different causes did not move together, however alike they look.
            if effect(row) >= furthest * _TOGETHER and not (cause and sibling in causes):
                index = sibling
        if index is None:
            index = len(groups)
            groups.append([])
        groups[index].append(row)
        if test not in by_test or by_test[test][0] != index:
            by_test[test] = (index, effect(row))
        if cause:
            causes[index], by_cause[cause, row.accepted] = cause, index
    return groups


def _finding(kind: str, rows: list[Row], label: Callable[[Row], str]) -> Finding:
    first = rows[0]
    lead = next((row for row in rows if _cause(row)), first)
    headline, detail = _describe(kind, rows)
    # Memory, or a timed row's metric. If its verdict moved too, it explains itself once, there.
    aside = "memory" in kind or (kind in ("worse", "better") and not first.untimed)
    explained = aside and lead.verdict in FINDINGS
    notes = tuple(it.text for it in notes_of(first) if not aside or it.code in _OF_THE_WORK)
    tests = tuple(
        (label(group[0]) if len(group) == 1 else function_of(label(group[0])), len(group))
        for group in _grouped(rows, lambda row: function_of(row.id))
    )
    return Finding(
        kind=kind,
        rows=tuple(rows),
        headline=headline,
        detail=detail,
        tests=tests,
        lead=lead,
        evidence=() if explained else lead.evidence,
        notes=() if explained else notes,
        accepted=first.accepted if kind in ("slower", "memory", "worse") else None,
    )


def _describe(kind: str, rows: list[Row]) -> tuple[str, str]:
    first, last = rows[0], rows[-1]
    if kind == "likely" and first.untimed:
        return f"Likely {units.metric_change(first.metrics[0])}", "not yet proven"
    if kind in ("slower", "faster", "likely"):
        if not units.usable(first.ratio):
            return kind.title(), ""
        spread = units.amount(first.ratio) != units.amount(last.ratio)
        interval = units.span(first.interval, worded=False)
        headline = f"{'Up to ' if spread else ''}{units.change(first.ratio)}"
        if kind == "likely":
            return f"Likely {headline.lower()}", "not yet proven"
        return headline, interval and f"95% interval {interval}"
    if kind in ("worse", "better"):
        it = first.metrics[0]
        now, was = (units.quantity(value, it.unit) for value in (it.head, it.base))
        return units.metric_change(it), f"{now}, was {was}"
    if "memory" in kind and first.memory:
        amount = f"{'Up to ' if len(rows) > 1 else ''}{units.size(_growth(first))}"
        peak = f"peak {units.size(first.memory.head)}, was {units.size(first.memory.base)}"
        return f"{amount} {'more' if kind == 'memory' else 'less'} memory", peak
    if kind == "removed":
        return "No longer measured", "removed, or not collected on the head"
    return ("Failed", "") if kind == "failed" else ("No longer runs", "skipped on the head")
