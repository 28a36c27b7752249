from dataclasses import replace

from benchduet.model import JudgedMetric, Memory, Verdict
from benchduet.notes import NoteCode, with_notes
from benchduet.render.comment.markdown import render_markdown
from benchduet.render.view import View
from reports import BREAK, FIXTURE, LEAK, MIB, MODULE, cause, cost, recompiled, report, row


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


def shape(*rows, **fields):
    """For each finding, its numbers' names, each with its count of rows."""
    return [
        [(entries[0].number.name, len(entries)) for entries in (it.entries, *it.also)]
        for it in View(report(*rows, **fields)).findings
    ]


def test_a_graph_break_is_one_finding_though_it_slows_only_some_variants():
    why = cost("graph breaks", 0, 1, why=BREAK).evidence
    rows = [recompiled(f"test_a[{n}]", "worsened", 1.3, evidence=why) for n in range(2)]
    rows += [recompiled(f"test_a[{n}]") for n in range(2, 6)]
    moved = [("graph breaks", 6), ("graphs", 6), ("compile time", 6), ("first call", 6)]
    assert shape(*rows) == [[("time", 2), *moved]]
    assert render_markdown(report(*rows)).count("rl/loss.py:88") == 1


def test_less_to_compile_after_a_graph_break_is_no_good_news():
    metrics = (cost("compile time", 6, 1, "s"), cost("graph breaks", 0, 1, why=BREAK))
    assert shape(row("test_a", metrics=metrics)) == [[("graph breaks", 1), ("compile time", 1)]]


def test_leaks_are_grouped_by_their_line_and_those_without_one_claim_none():
    elsewhere = ("leak", "rl/io.py:5", "rl/io.py:5", "Another line {}.")
    causes = {f"test_{n}[a]": LEAK for n in range(39)}
    causes |= {"test_0[b]": None, "test_io": elsewhere, "test_x": None, "test_y": None}
    rows = [
        row(name, metrics=(cost("leaked memory", 0, MIB, "B", it),)) for name, it in causes.items()
    ]
    assert shape(*rows) == [[("leaked memory", count)] for count in (40, 1, 2)]


def test_a_metrics_evidence_is_not_lent_to_the_rows_other_findings():
    leak = cost("leaked memory", 0, MIB, "B", LEAK)
    leaky = row("test_a", metrics=(*queries(20), leak), evidence=leak.evidence)
    assert [it.evidence for it in View(report(leaky)).findings] == [(), leak.evidence]


def test_the_unit_of_a_metric_with_a_built_in_name_stays_text():
    text = render_markdown(report(row("test_a", metrics=(cost("graphs", 0, 2, "@octo"),))))
    assert text.count("@octo") == text.count("`@octo") > 0


def test_start_up_is_shown_under_a_headline_that_admits_it_and_counts_only_if_asked():
    slow = (cost("set-up time", 0.3, 2.4, "s", FIXTURE),)
    note = NoteCode.SETUP_CHANGED(name="set-up time", base="0.3 s", head="2.4 s")
    rows = [with_notes(row(f"test_{n}", startup=slow), [note]) for n in range(30)]
    assert shape(*rows) == [[("set-up time", 30)]]
    shown, gated = (render_markdown(report(*rows, startup_gate=it)) for it in (False, True))
    assert "OK, but start-up costs more" in shown and "`startup-gate = true`" in shown
    assert "🔺" not in shown and note.text not in shown
    assert "Warning" in gated and "{#d91a1a}30$" in gated
    assert "🔸" not in gated and "startup-gate" not in gated


def test_a_slower_import_is_the_projects_finding_and_is_repeated_without_a_filter():
    made = report(row("test_a"), startup=(cost("import time", 0.2, 2.0, "s", MODULE),))
    view = View(replace(made, startup_gate=True))
    (finding,) = view.findings
    assert (finding.headline, finding.advisory) == ("Import time up by 1.80 s", False)
    assert view.summary.statements[0].tone is Verdict.WORSENED
    assert "--only" not in view.footer.command
