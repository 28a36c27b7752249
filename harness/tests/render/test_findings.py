from benchduet.model import JudgedMetric, Memory, Verdict
from benchduet.notes import NoteCode, with_notes
from benchduet.render.view import View
from reports import MIB, cause, report, row


def queries(head, verdict="worsened"):
    return (JudgedMetric(name="queries", base=10, head=head, verdict=Verdict(verdict)),)


def test_a_row_with_no_time_is_only_its_metrics_finding():
    untimed = {"base": None, "head": None, "notes": ("Mind this.",), "evidence": (cause("load"),)}
    rows = [
        row("track_a[few]", "worsened", metrics=queries(12), **untimed),
        row("track_a[many]", "worsened", 1.5, metrics=queries(15), **untimed),
        row("track_b", "improved", metrics=queries(5, "improved"), **untimed),
        row(
            "track_c",
            "inconclusive",
            1.5,
            metrics=queries(15, "inconclusive"),
            likely=True,
            **untimed,
        ),
    ]
    worse, likely, better = View(report(*rows)).findings
    assert (worse.kind, worse.headline, better.kind) == ("worse", "queries up 50%", "better")
    assert (worse.notes, worse.evidence) == (("Mind this.",), (cause("load"),))
    assert likely.headline == "Likely queries up 50%"


def test_a_finding_in_memory_has_no_note_about_timing():
    grown = row(
        "t", "inconclusive", 1.04, memory=Memory(base=MIB, head=9 * MIB, verdict=Verdict.WORSENED)
    )
    notes = [NoteCode.INTERRUPTED(), NoteCode.APART(), NoteCode.BASE_VERSION()]
    (finding,) = View(report(with_notes(grown, notes))).findings
    assert finding.notes == (NoteCode.BASE_VERSION().text,)
