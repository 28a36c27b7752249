import gzip
import os
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from benchduet.cli.main import main
from benchduet.errors import BenchduetError
from benchduet.model import (
    Acceptance,
    Evidence,
    JudgedMetric,
    Memory,
    Row,
    Side,
    Verdict,
    default_title,
)
from benchduet.render import units
from benchduet.render.changes import NUMBER, TIME, shift
from benchduet.render.comment.combined import render_combined
from benchduet.render.comment.markdown import MATH_BUDGET, Addresses, render_markdown
from benchduet.render.console.spreadsheet import render_csv
from benchduet.render.console.terminal import render_terminal
from benchduet.render.pages.page import render_html
from benchduet.render.view import View
from markup import math_cost, parse
from reports import BASE, HEAD, MIB, REPOSITORY, cause, costly, eventful, report, row, timing

DATA = Path(__file__).parents[1] / "data"
FOLD = "<details>"
GOLDEN = {
    "eventful.md": lambda: render_markdown(eventful(), details_url=f"{REPOSITORY}/actions/runs/7"),
    "classic.md": lambda: render_markdown(eventful(), style="classic"),
    "clean.md": lambda: render_markdown(report(row("test_a"), row("test_b", ratio=0.99))),
    "unbuilt.md": lambda: render_markdown(report(error="The head's build failed:\nno compiler")),
    "combined.md": lambda: combined(
        report(row("test_a")), replace(eventful(), device="cuda", title=default_title("cuda"))
    ),
    "eventful.txt": lambda: render_terminal(eventful(), width=80),
    "eventful.csv": lambda: render_csv(eventful()),
    "costly.md": lambda: render_markdown(costly()),
    "costly.txt": lambda: render_terminal(costly(), width=80),
    "costly.csv": lambda: render_csv(costly()),
}


def groups(*rows):
    return [[each.name for each in finding.rows] for finding in View(report(*rows)).findings]


def command_of(made):
    return shlex.split(View(made).footer.command)


@pytest.mark.parametrize("name", GOLDEN)
def test_output_is_as_pinned(name):
    """After a change that is meant, run with UPDATE_GOLDEN=1 and read the diff."""
    file = DATA / "golden" / name
    if os.environ.get("UPDATE_GOLDEN"):
        file.write_text(GOLDEN[name](), encoding="utf-8")
    assert GOLDEN[name]() == file.read_text(encoding="utf-8")


@pytest.mark.parametrize(("device", "improved", "worsened"), [("cpu", 4, 2), ("gpu", 16, 6)])
def test_classic_gives_every_cell_of_the_comment_it_replaces(device, improved, worsened, capsys):
    files = [str(DATA / "classic" / f"{device}-{side}.json.gz") for side in ("base", "head")]
    title = f"Result of {device.upper()} Benchmark Tests"
    main(["compare", *files, "--style", "classic", "--format", "markdown", "--title", title])
    shown = parse(capsys.readouterr().out)
    table = gzip.decompress((DATA / "classic" / f"{device}-table.tsv.gz").read_bytes()).decode()
    assert shown.rows == [line.split("\t") for line in table.splitlines()]
    assert len(shown.rows) == 150
    assert [line for line in shown.text.splitlines() if line][:3] == [
        r"$\color{#D29922}\textsf{\Large⚠\kern{0.2cm}\normalsize Warning}$ " + title,
        rf"Total Benchmarks: 149. Improved: $\large\color{{#35bf28}}{improved}$. "
        rf"Worsened: $\large\color{{#d91a1a}}{worsened}$.",
        "Expand to view detailed results",
    ]


def test_a_clean_run_is_a_heading_a_summary_line_and_the_fold():
    above, _, rest = render_markdown(report(row("test_a"))).partition(FOLD)
    assert len(above.strip().split("\n\n")) == 2
    assert rest.endswith("</details>\n") and HEAD in rest


def test_noise_has_no_colour_and_no_bold():
    text = render_markdown(report(row("test_a", ratio=1.04), row("test_b", "inconclusive", 1.3)))
    table = text.partition(FOLD)[2]
    assert "30%" in table and "color" not in table and "**" not in table


def test_the_worst_comes_first_then_failures_then_gains():
    rows = row("d", "improved", 0.5), row("c", "failed"), row("b", "worsened", 1.1)
    assert groups(*rows, row("a", "worsened", 3)) == [["a"], ["b"], ["c"], ["d"]]


def test_variants_are_one_finding_only_if_they_moved_together():
    ratios = {"t[a]": 1.2, "t[b]": 1.25, "t[c]": 4}
    rows = [row(name, "worsened", ratio) for name, ratio in ratios.items()]
    elsewhere = row("t[d]", "worsened", 1.15, id="other.py::t[d]")
    found = groups(*rows, elsewhere, row("t[e]", "improved", 0.8))
    assert found == [["t[c]"], ["t[b]", "t[a]"], ["t[d]"], ["t[e]"]]


def test_findings_with_one_cause_are_one_and_with_two_are_two():
    def blamed(name, ratio, subject):
        return row(name, "worsened", ratio, evidence=(cause(subject),))

    found = groups(blamed("t[a]", 1.3, "f"), blamed("t[b]", 1.29, "g"), blamed("u", 1.1, "f"))
    assert found == [["t[a]", "u"], ["t[b]"]]


def test_finding_nothing_is_not_a_common_cause():
    nothing = (Evidence(text="Nothing stands out.", kind="none", subject="profile"),)
    assert len(groups(*(row(name, "worsened", 1.2, evidence=nothing) for name in "ab"))) == 2


def test_an_accepted_regression_does_not_hide_its_sibling():
    accepted = row("t[a]", "worsened", 1.3, accepted=Acceptance(reason="Meant"))
    assert groups(accepted, row("t[b]", "worsened", 1.29)) == [["t[b]"], ["t[a]"]]


def test_a_finding_shows_three_lines_of_evidence_and_links_the_touched_ones():
    evidence = (cause("one", "a b/(c).py"), cause("two", touched=False), cause("3"), cause("four"))
    shown = parse(render_markdown(report(row("t", "worsened", 2, evidence=evidence))))
    assert [link for link in shown.links if "/blob/" in link] == [
        f"{REPOSITORY}/blob/{HEAD}/a%20b/%28c%29.py#L212",
        f"{REPOSITORY}/blob/{HEAD}/rl/envs/utils.py#L212",
    ]
    assert "two takes" in shown.text and "four" not in shown.text


def test_uncommitted_lines_get_no_link():
    head = Side(label=".", commit=HEAD, dirty=True)
    text = render_markdown(report(row("t", "worsened", 2, evidence=(cause("f"),)), head=head))
    assert "/blob/" not in text and "utils.py:212" in text and "uncommitted" in text


def test_rows_of_one_name_are_told_apart():
    rows = [row("test_a", id=f"{file}.py::test_a") for file in "xy"]
    names = [cells[0] for cells in parse(render_markdown(report(*rows))).rows[1:]]
    assert names == ["x.py::test_a", "y.py::test_a"]


@pytest.mark.parametrize("style", ["default", "classic"])
def test_what_went_wrong_stands_above_the_fold(style):
    made = report(row("t"), notices=("Same commit.",), interrupted=True, error="No compiler.")
    above = render_markdown(made, style=style).partition(FOLD)[0]
    assert all(words in above for words in ("Same commit.", "interrupted", "No compiler."))


def test_an_inconclusive_run_says_why_above_the_fold():
    made = report(row("t", "inconclusive", 1.1, notes=("Too noisy.",)))
    assert "Too noisy." in render_markdown(made).partition(FOLD)[0]


def test_unaffected_rows_are_one_line():
    text = render_markdown(report(*(row(f"t{i}", "skipped", unaffected=True) for i in range(30))))
    assert "30 benchmarks" in text and FOLD not in text and "t29" not in text


@pytest.mark.parametrize("style", ["default", "classic"])
def test_one_result_is_a_table_of_the_chosen_columns(style):
    made = report(row("t", "new", head=timing(0.5)), method="single", base=None)
    shown = parse(render_markdown(made, style=style, columns=["Rounds", "median", "name"]))
    assert shown.rows == [["Name", "Rounds", "Median"], ["t", "120", "–"]]
    assert "Worsened" not in shown.text


def table_of(made, **options):
    rows = parse(render_markdown(made, **options)).rows
    return [[cell.replace("\xa0", " ") for cell in cells] for cells in rows]


@pytest.mark.parametrize(("label", "name"), [("v1|2", "v1|2"), (BASE, BASE[:7])])
def test_the_table_has_both_times_and_calls_the_base_by_its_name(label, name):
    assert table_of(report(row("t", ratio=1.03), base=Side(label=label, commit=BASE))) == [
        ["Name", f"Base {name}", "Head", "Change", "95% interval"],
        ["t", "2.000 ms", "2.060 ms", "unchanged 3.0% slower", "0.5% to 5.6% slower"],
    ]


def test_metrics_and_rows_without_a_time_show_their_numbers():
    loss = JudgedMetric(name="loss", base=0.0012, head=0.0018, verdict=Verdict.WORSENED)
    size = JudgedMetric(name="size", base=2048, head=2048, verdict=Verdict.UNCHANGED, unit="bytes")
    rate = replace(size, name="rate", base=40, head=40, unit="rows/s", verdict=Verdict.NEW)
    rows = row("t", metrics=(loss,)), row("u", ratio=None, verdict="new", metrics=(rate,))
    made = report(*rows, Row(id="v", name="v", verdict=Verdict.UNCHANGED, metrics=(size,)))
    assert [cells[:4] for cells in table_of(made)[2:]] == [
        ["↳ loss", "0.0012", "0.0018", "🔺 up 50%"],
        ["u", "–", "40 rows/s", "🆕 new"],
        ["v", "2.00 KiB", "2.00 KiB", "unchanged"],
    ]


def test_a_users_template_is_still_given_the_old_columns(tmp_path):
    own = "{% for it in columns %}{{ it.heading }};{% endfor %} {{ lines[0].cells|length }}"
    (file := tmp_path / "own.j2").write_text(own)
    shown = render_markdown(report(row("t")), template=file)
    assert shown == "Name;Max;Mean;Ops;Ops on Repo `HEAD`; 4\n"


def test_a_finding_with_a_flame_graph_links_to_its_card_and_to_its_chart():
    made = report(row("t[a b]", "worsened", 2, profile="x.py::u"), row("v", "failed"))
    text = render_markdown(made, page_url="https://a.test/p#top", dashboard_url="https://b.test/")
    assert [link for link in parse(text).links if ".test" in link] == [
        "https://a.test/p#benchmark=test_suite.py%3A%3At%5Ba%20b%5D",
        "https://b.test/#benchmark=test_suite.py%3A%3At%5Ba%20b%5D&device=cpu",
    ]


def test_a_finding_in_memory_links_to_the_card_and_the_chart_of_memory():
    memory = Memory(base=100 * MIB, head=60 * MIB, verdict=Verdict.IMPROVED)
    made = report(row("t", memory=memory, profile="x.py::u"))
    text = render_markdown(made, page_url="https://a.test/", dashboard_url="https://b.test/")
    found = [link for link in parse(text).links if ".test" in link]
    assert len(found) == 2 and all(link.endswith("&metric=memory") for link in found)
    assert "down 40%" in text


def test_a_likely_change_is_the_reason_for_an_inconclusive_status_and_precedes_gains():
    likely = row("t", "inconclusive", 7, likely=True, notes=("Cut short.",))
    made = report(row("u", "improved", 0.8), likely, *(row(f"n{i}") for i in range(19)))
    for text in (render_markdown(made).partition(FOLD)[0], render_terminal(made)):
        top = text[text.index("Inconclusive") :]
        assert "a large change is likely in 1 benchmark" in top and "No verdict" not in top
        assert top.index("Likely 7.0× slower") < top.index("20% faster")


def test_rows_that_one_pair_cleared_are_counted_and_need_no_interval():
    made = report(row("t", interval=None, untouched=True), row("u"))
    assert table_of(made)[1][3:] == ["unchanged 0.4% slower", ""]
    for render in (render_markdown, render_terminal, render_html):
        assert "One pair cleared 1 benchmark" in " ".join(render(made).split())


def combined(*reports, limit=65_000):
    return render_combined([(it, Addresses()) for it in reports], "Both", limit)


def test_one_comment_for_both_devices_has_one_status_then_findings_then_a_table_each():
    gpu = report(row("on_card", "worsened", 2), device="cuda", title="</summary> mine")
    text = combined(report(row("quicker", "improved", 0.5)), gpu)
    above = text.partition(FOLD)[0]
    assert text.count("\n## ") == 0 and "Warning" in text.splitlines()[0]
    assert 0 < above.index("on_card") < above.index("quicker")
    assert parse(text).tags.count("table") == parse(text).tags.count("summary") == 2


def test_one_comment_for_both_devices_is_not_ok_while_one_is_missing():
    text = combined(report(row("t")))
    assert "Inconclusive" in text.splitlines()[0] and "The GPU has no report" in text


def test_one_comment_for_both_devices_fits_and_keeps_the_findings_of_each():
    rows = [*(row(f"test_{i}") for i in range(600)), row("test_slow", "worsened", 2)]
    text = combined(report(*rows), report(*rows, device="cuda"))
    assert 60_000 < len(text.encode()) <= 65_000
    assert [cells[0] for cells in parse(text).rows].count("test_slow") == 2


def test_an_unknown_column_is_named():
    with pytest.raises(BenchduetError, match="'speed' is not a column"):
        render_markdown(eventful(), columns=["speed"])


@pytest.mark.parametrize("style", ["default", "classic"])
def test_unchanged_rows_are_dropped_first_and_that_is_said(style):
    rows = [row(f"test_same_{i}") for i in range(900)]
    rows += [row("test_new", "new", head=timing(1)), row("test_slow", "worsened", 2)]
    text = render_markdown(report(*rows), style=style, details_url="https://ci.test/7")
    shown = parse(text)
    assert 64_000 < len(text.encode()) <= 65_000
    assert [cells[0] for cells in shown.rows[-2:]] == ["test_new", "test_slow"]
    assert f"Left out to fit: {903 - len(shown.rows)} rows, all unchanged." in shown.text
    assert "https://ci.test/7" in shown.links
    assert len(parse(render_markdown(report(*rows), style=style, limit=None)).rows) == 903


@pytest.mark.parametrize("style", ["default", "classic"])
def test_colour_and_room_go_to_the_largest_regressions(style):
    rows = [row(f"test_{i}", "worsened", 1.1 + i / 1000) for i in range(800)]
    text = render_markdown(report(*rows), style=style)
    cells = parse(text).rows[1:]
    assert MATH_BUDGET * 0.9 < math_cost(text) <= MATH_BUDGET
    assert cells[-1][0] == "test_799" and "color" in str(cells[-1])
    assert cells[0][0] != "test_0" and "color" not in str(cells[0])


@pytest.mark.parametrize("limit", [65_000, 5_000, 100])
def test_it_fits_whatever_the_report_holds(limit):
    long = "@😀 " * 600
    fields = {"notes": (long,) * 5, "evidence": (Evidence(text=long, file=long),) * 5}
    memory = Memory(base=MIB, head=10**400, verdict=Verdict.WORSENED)
    rows = [
        row(f"{i}{long}", verdict, 2, memory=memory, **fields)
        for i, verdict in enumerate(["worsened", "improved", "failed"] * 4)
    ]
    notices = tuple(f"{i}{long}" for i in range(50))
    made = report(*rows, title=long, error=long, notices=notices, command=(long,))
    text = render_markdown(made, limit=limit)
    assert len(text.encode()) <= limit
    assert limit < 5_000 or "Total Benchmarks: 12." in text


def test_the_command_repeats_the_worst_finding_ahead_of_pytests_arguments():
    command = ("benchduet", "run", "my suite", "--", "-x")
    made = report(row("t[$a]", "worsened", 1.1), row("u[1]", "worsened", 2), command=command)
    assert command_of(made) == [
        "benchduet",
        "run",
        "my suite",
        "--only",
        "test_suite.py::u[1]",
        "--",
        "-x",
    ]


def test_only_a_run_of_benchduet_is_offered_as_a_command():
    made = report(row("t", "worsened", 2), command=("sh", "-c", "true"))
    assert command_of(made)[:3] == ["benchduet", "run", "--base"]
    whole = replace(made, command=("benchduet", "run", "--head", HEAD))
    assert command_of(whole) == [
        "benchduet",
        "run",
        "--head",
        HEAD[:12],
        "--only",
        "test_suite.py::t",
    ]
    assert command_of(replace(made, base=Side(label="base.json"))) == []


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (TIME.change(1.12), "12% slower"),
        (TIME.change(0.5), "2.0× faster"),
        (TIME.change(1.0999), "10% slower"),
        (TIME.change(0), "–"),
        (TIME.span((0.98, 1.08)), "2.0% faster to 8.0% slower"),
        (TIME.span((1.9, 2.1)), "1.9× to 2.1× slower"),
        (TIME.change(0.8), "20% faster"),
        (TIME.span((1.8, 2.0), 1.91), "80% to 100% slower"),
        (TIME.span((0.49, 0.56), 0.52), "44% to 51% faster"),
        (TIME.span((0.9, 8), 2.7), "1.1× faster to 8.0× slower"),
        (TIME.span((0.001, 0.9), 0.6), "10% to over 99% faster"),
        (TIME.span((1.1, 1.2), 1.15, worded=False), "10% to 20%"),
        (NUMBER.span((0.45, 0.55)), "down 45% to 55%"),
        (shift(100, 51), "down 49%"),
        (shift(100, 10), "down 90%"),
        (shift(1000, 2), "down 500×"),
        (shift(100, 300), "up 3.0×"),
        (shift(0, 3), "up"),
        (units.seconds(0.00099999), "1.000 ms"),
        (units.seconds(5e-8), "50.00 ns"),
        (units.size(1023 * 1024), "1023 KiB"),
        (units.quantity(4e6, "bytes"), "3.81 MiB"),
        (units.quantity(1234567, "calls"), "1,234,567 calls"),
        (units.duration(3725), "1 h 2 min"),
        (units.sparkline([1, 1.005, 0.998]), "▁▁▁"),
        (units.sparkline([0.5, 0.5, 1]), "▁▁█"),
    ],
)
def test_figures_read_naturally(shown, expected):
    assert shown == expected
