"""The counts and the sentences that every format puts at the top."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from benchduet.judge.gate import all_worsened, has_worsened, import_worsened
from benchduet.model import FINDINGS, JudgedMetric, Report, Row, Status, Verdict
from benchduet.render.changes import TIME
from benchduet.render.edited import coverage
from benchduet.render.text import Sentence, Span, counted, sentence

STATUS_MARKS = {
    Status.OK: ("✔", "OK", "#35bf28"),
    Status.WARNING: ("⚠", "Warning", "#D29922"),
    Status.INCONCLUSIVE: ("?", "Inconclusive", "#8b949e"),
    Status.FAIL: ("✘", "Failed", "#d91a1a"),
}
_OTHERS = (Verdict.FAILED, Verdict.INCONCLUSIVE, Verdict.NEW, Verdict.REMOVED, Verdict.SKIPPED)


@dataclass(frozen=True)
class Statement:
    """A sentence under the counts."""

    sentence: Sentence
    tone: Verdict | None = None
    """Whose mark and colour it takes, if it is news."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    symbol: str
    word: str
    colour: str
    compared: bool
    """There was a base to compare with."""
    total: int
    counts_shown: bool
    """A run with an error, or with unit tests alone, has no benchmarks to count."""
    improved: int
    worsened: int
    """In any number that counts for the status."""
    accepted: int
    others: tuple[tuple[str, int], ...]
    """The remaining verdicts that occur, but for `unchanged`, each with its count."""
    unaffected: str
    """The sentence that counts what `--affected` left out, or nothing."""
    notices: tuple[str, ...]
    overall: str
    """The change of all the rows together, with its interval, or nothing."""
    statements: tuple[Statement, ...]
    """Every format prints these in order, so a new one is added only to `_statements`."""


def is_unaffected(row: Row) -> bool:
    """`--affected` left it out, so a table only counts it."""
    return row.unaffected and row.verdict is Verdict.SKIPPED


def summary_of(report: Report) -> Summary:
    rows = [row for row in report.benchmarks if not is_unaffected(row)]
    counts = Counter(row.verdict for row in rows)
    compared = report.method != "single"
    if not compared:
        del counts[Verdict.NEW]
    symbol, word, colour = STATUS_MARKS[report.status]
    if report.status is Status.OK and _startup_worsened(report):
        word += ", but start-up costs more"
    worsened = [row for row in rows if has_worsened(row, startup=report.startup_gate)]
    return Summary(
        symbol=symbol,
        word=word,
        colour=colour,
        compared=compared,
        total=len(report.benchmarks),
        counts_shown=bool(report.benchmarks) or not (report.error or report.tests),
        improved=sum(Verdict.IMPROVED in row.verdicts for row in rows),
        worsened=len(worsened),
        accepted=sum(row.accepted is not None for row in worsened),
        others=tuple((kind.value.title(), counts[kind]) for kind in _OTHERS if counts[kind]),
        unaffected=_unaffected(report),
        notices=_notices(report),
        overall=_overall(report),
        statements=tuple(_statements(report)),
    )


def _statements(report: Report) -> Iterator[Statement]:
    yield from map(Statement, coverage(report, no_change=_nothing_moved(report)))
    if report.overall and (overall := _overall(report)):
        tone = report.overall.verdict if report.overall.verdict in FINDINGS else None
        # "Overall: unchanged" would deny a finding in anything else.
        subject = "Overall time per call" if _other_numbers_moved(report) else "Overall"
        yield Statement(sentence(Span(subject, strong=bool(tone)), f": {overall}."), tone)
    told = any("`startup-gate" in notice for notice in report.notices)
    if _startup_worsened(report) and not (report.startup_gate or told):
        yield Statement(sentence("Start-up counts for the status only with `startup-gate = true`."))
    elif import_worsened(report):
        words = ": the project takes longer to import."
        yield Statement(sentence(Span("Start-up", strong=True), words), Verdict.WORSENED)
    if likely := sum(row.likely for row in report.benchmarks):
        words = f": a large change is likely in {counted(likely, 'benchmark')}, but not yet proven."
        yield Statement(sentence(Span("Not settled", strong=True), words), Verdict.INCONCLUSIVE)
    if unaffected := _unaffected(report):
        yield Statement(sentence(unaffected))


def _nothing_moved(report: Report) -> bool:
    rows = [row for row in report.benchmarks if not is_unaffected(row)]
    verdicts = {verdict for row in rows for verdict in row.verdicts}
    moved = _other_numbers_moved(report) or (report.overall and report.overall.verdict in FINDINGS)
    return verdicts == {Verdict.UNCHANGED} and not (moved or report.incomplete)


def _startup(report: Report) -> list[JudgedMetric]:
    return [*report.startup, *(it for row in report.benchmarks for it in row.startup)]


def _startup_worsened(report: Report) -> bool:
    return any(it.verdict is Verdict.WORSENED for it in _startup(report))


def _other_numbers_moved(report: Report) -> bool:
    numbers = [*_startup(report), *(it for row in report.benchmarks for it in row.numbers)]
    return any(it.verdict in FINDINGS for it in numbers)


def _unaffected(report: Report) -> str:
    count = sum(map(is_unaffected, report.benchmarks))
    if not count:
        return ""
    return f"Not measured: {counted(count, 'benchmark')} that this change cannot reach."


def _overall(report: Report) -> str:
    compared = sum(bool(row.pairs) for row in report.benchmarks)
    if not (it := report.overall) or (compared < 2 and not all_worsened(report)):
        return ""
    interval = TIME.span(it.interval, it.ratio)
    return f"{it.verdict.value}, {TIME.change(it.ratio)} (95% interval {interval})"


def _notices(report: Report) -> tuple[str, ...]:
    notices = list(dict.fromkeys(notice for notice in report.notices if notice.strip()))
    if report.interrupted:
        notices.insert(0, "The run was interrupted, so this report is partial.")
    if report.status is Status.INCONCLUSIVE and not notices:
        unsure = [row for row in report.benchmarks if row.verdict is Verdict.INCONCLUSIVE]
        # A likely change is a finding, and gives its reason there.
        reasons = Counter(row.notes[0] for row in unsure if row.notes and not row.likely)
        for reason, number in reasons.most_common(1):
            notices.append(f"No verdict for {counted(number, 'benchmark')}: {reason}")
    return tuple(notices)
