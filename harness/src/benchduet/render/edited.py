"""What a report says of the functions that the change edits: which were measured, and by what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized

from benchduet.model import FINDINGS, SHORTEST, Edited, Evidence, Report, Row, Timing, Verdict
from benchduet.render import links
from benchduet.render.changes import TIME
from benchduet.render.text import Sentence, Span, clip, counted, joined, sentence

_NAMED = 8
_NAMED_FILES = 3
_NAMED_TESTS = 2
_LONGEST_NAME = 100
_UNFOLLOWED = {
    "native": "native code in",
    "top-level": "code outside functions in",
    "unparsed": "Python that could not be parsed in",
    "data": "data in",
}


def coverage(report: Report, *, no_change: bool) -> Iterator[Sentence]:
    """With `no_change`, every benchmark was measured and none moved."""
    if report.edited is None or report.error:
        return
    edited = report.edited
    rest = [it for it in edited if not it.benchmarks]
    yield _headline(report, edited, no_change)
    if same := [it for it in edited if it.verdict is Verdict.UNCHANGED]:
        inputs = "Unchanged on the inputs of their unit tests, which may be small: "
        yield sentence(inputs, _names(report, same), ".")
    groups = defaultdict(list)
    for it in rest:
        if it.verdict in (None, Verdict.INCONCLUSIVE):
            groups[_why_unmeasured(it)].append(it)
    for why, functions in groups.items():
        offer = "" if report.tests else " `--tests` times such functions with your unit tests."
        is_last = why == list(groups)[-1]
        yield sentence(why, ": ", _names(report, functions), ".", offer if is_last else "")
    if report.unfollowed:
        yield sentence("Also changed, and not traced: ", joined(_unfollowed(report), "; "), ".")


def _headline(report: Report, edited: Sequence[Edited], no_change: bool) -> Sentence:
    rows = sum(bool(row.ratio or row.metrics) for row in report.benchmarks)
    start = f"No change in {counted(rows, 'benchmark')}. " if no_change and rows else ""
    if not edited:
        return sentence(start, "This change edits no existing function.")
    run = sum(bool(it.benchmarks) for it in edited)
    judged = sum(it.verdict in (*FINDINGS, Verdict.UNCHANGED) for it in edited if not it.benchmarks)

    def share(count: int) -> str:
        if len(edited) == 1:
            return f"{'' if count else 'nothing of '}the one function that this change edits"
        amount = {0: "none of the", len(edited): "all"}.get(count, f"{count:,} of the")
        return f"{amount} {len(edited):,} functions that this change edits"

    if not report.benchmarks:
        return sentence(f"Unit tests measured {share(judged)}.")
    if any(it.benchmarks is None for it in edited):
        verbs = "is seen to run", "are seen to run"
    else:
        verbs = "runs", "run"
    subject = ("It", "They") if start else ("The benchmark", "The benchmarks")
    several = rows != 1
    more = f" Unit tests measured {judged:,}{' more' if run else ''}." if judged else ""
    return sentence(start, f"{subject[several]} {verbs[several]} {share(run)}.{more}")


def _why_unmeasured(it: Edited) -> str:
    if it.reason:
        return f"No verdict, as {clip(it.reason, 200)}"
    return "Not measured" if it.benchmarks is not None else "Not known to be measured"


def _names(report: Report, functions: Sequence[Edited]) -> Sentence:
    def named(it: Edited) -> Sentence:
        is_shared = sum(it.name == other.name for other in report.edited or ()) > 1
        place = Evidence(text="", file=it.file, line=it.line, touched=True)
        label = clip(it.id if is_shared else it.name, _LONGEST_NAME)
        name = Span(label, code=True, url=links.line_url(report, place))
        # One that is not settled may still have plainly moved.
        if it.verdict is Verdict.INCONCLUSIVE and it.ratio and it.interval:
            low, high = it.interval
            return sentence(name, "" if low <= 1 <= high else f" ({TIME.change(it.ratio)})")
        return sentence(name)

    return sentence(joined(map(named, functions[:_NAMED])), _and_more(functions[_NAMED:]))


def _and_more(unnamed: Sized) -> str:
    return f" and {len(unnamed):,} more" if len(unnamed) else ""


def _unfollowed(report: Report) -> Iterator[Sentence]:
    for kind, words in _UNFOLLOWED.items():
        if files := [file for file, its in report.unfollowed.items() if its == kind]:
            shown = (Span(clip(file, _LONGEST_NAME), code=True) for file in files[:_NAMED_FILES])
            rest = _and_more(files[_NAMED_FILES:])
            yield sentence(f"{words} ", joined(map(sentence, shown)), rest)


def _timed_in(tests: Sequence[str]) -> str:
    named = ", ".join(f"`{test.replace('`', '')}`" for test in tests[:_NAMED_TESTS])
    return f"Timed in {named}{_and_more(tests[_NAMED_TESTS:])}."


def finding_rows(report: Report) -> list[Row]:
    """The functions that unit tests found slower or faster, in the form that findings have."""
    return [
        Row(
            id=it.id,
            name=it.name,
            verdict=it.verdict,
            ratio=it.ratio,
            interval=it.interval,
            base=Timing(mean=max(it.base or 0, SHORTEST)),
            head=Timing(mean=max(it.head or 0, SHORTEST)),
            evidence=it.evidence,
            notes=(_timed_in(it.tests),),
        )
        for it in report.edited or ()
        if it.verdict and it.verdict in FINDINGS
    ]
