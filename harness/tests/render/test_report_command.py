import csv
import io
import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchduet.cli.main import main
from benchduet.cli.progress import showing_progress
from benchduet.formats.report import read_report, write_report
from benchduet.model import Acceptance
from benchduet.render.console.terminal import render_terminal
from histories import result_text
from reports import eventful, report, row


@pytest.fixture
def show(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(made, *arguments):
        write_report(made, tmp_path / "report.json")
        code = main(["report", "report.json", *arguments])
        return code, *capsys.readouterr()

    return run


def test_json_and_save_write_the_same_document(show, tmp_path):
    code, out, _ = show(eventful(), "--format=json", "--title=Mine", "--save=new/saved.json")
    assert code == 0
    assert json.loads(out) == json.loads((tmp_path / "new/saved.json").read_text())
    assert read_report(tmp_path / "new/saved.json").title == "Mine"


def test_json_holds_no_workflow_command_and_loses_nothing(show):
    out = show(report(row("t"), title="##[error]x"), "--format=json")[1]
    assert "##[" not in out and json.loads(out)["title"] == "##[error]x"


def test_output_goes_to_the_file_instead(show, tmp_path):
    assert show(eventful(), "--format=html", "--output=a/page.html") == (0, "", "")
    assert (tmp_path / "a/page.html").read_text(encoding="utf-8").startswith("<!doctype html>")


def test_csv_has_plain_numbers_and_no_formula(show):
    out = show(report(row("=cmd()", "worsened", 2, notes=('a,"b"',))), "--format=csv")[1]
    (line,) = csv.DictReader(io.StringIO(out))
    assert (line["name"], line["head_mean"], line["notes"]) == ("'=cmd()", "0.004", 'a,"b"')


@pytest.mark.parametrize(
    ("made", "code"),
    [
        (report(row("t")), 0),
        (report(row("t", "worsened", 2)), 1),
        (report(row("t", "worsened", 2, accepted=Acceptance(reason="Meant"))), 0),
        (report(row("t", "failed")), 1),
        (report(row("t", "failed"), interrupted=True), 130),
    ],
)
def test_the_gate_sets_the_exit_code_only_when_asked(show, made, code):
    assert show(made, "--fail-on-regression")[0] == code
    assert show(made)[0] == (130 if made.interrupted else 0)


def test_classic_judges_a_paired_report_by_its_own_rule(show):
    made = report(row("t", "inconclusive", 1.08))
    assert (
        r"$\textbf{\color{#d91a1a}-7.41\\%}$"
        in show(made, "--style=classic", "--format=markdown")[1]
    )
    assert show(made, "--style=classic", "--fail-on-regression")[0] == 1
    assert show(made, "--style=classic", "--fail-on-regression", "--threshold=10")[0] == 0


def test_a_classic_report_is_shown_in_its_own_style(show):
    made = replace(report(row("t", "worsened", 2)), method="classic")
    assert "-50.00%" in show(made)[1]
    assert "2.0× slower" in show(made, "--style=default")[1]


def test_another_metric_is_shown_with_its_own_sign_and_colour(show):
    made = report(row("t", "worsened", 2), method="classic", metric="max", higher_is_better=False)
    out = show(made, "--format=markdown")[1]
    assert "Max on Repo `HEAD`" in out
    assert r"| 3.0000ms | $\textbf{\color{#d91a1a}+100.00\\%}$ |" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--threshold=10"], "Give --threshold to `benchduet run`"),
        (["--threshold=1e50"], "up to a million"),
        (["--threshold=nan"], "is not a percentage"),
        (["--output=."], "--output . is a folder"),
        (["--save=report.json/x.json"], "is not a folder"),
        (["--save=a", "--output=a"], "both name a"),
        (["--template=missing.j2"], "--template missing.j2: No such file"),
        (["--template=t.j2", "--format=csv"], "cannot change --format csv"),
    ],
)
def test_a_mistake_is_one_message_before_any_work(show, arguments, words):
    code, out, err = show(eventful(), *arguments)
    assert (code, out) == (2, "") and words in err and err.count("\n") == 1


def test_a_template_prints_the_report_escaped_without_being_asked(show, tmp_path):
    source = "{% for line in lines %}{{ line.label }}: {{ line.row.ratio|change }}{% endfor %}"
    (tmp_path / "t.j2").write_text(source)
    assert show(report(row("@x", "worsened", 1.2)), "--template=t.j2")[1] == "`@x`: 20% slower\n"
    (tmp_path / "t.j2").write_text("<b>{{ report.title }}</b>")
    assert show(report(title="<i>"), "--template=t.j2", "--format=html")[1] == "<b>&lt;i&gt;</b>"


def test_the_template_in_the_manual_works_and_the_default_can_be_included(show, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/reports.md").read_text(encoding="utf-8")
    (tmp_path / "t.j2").write_text(manual.split("```jinja\n")[1].split("```")[0])
    assert "| `test_rollout` | 9.0% slower |" in show(eventful(), "--template=t.j2")[1]
    (tmp_path / "t.j2").write_text('{% include "comment.md.j2" %}')
    assert show(eventful(), "--template=t.j2") == show(eventful(), "--format=markdown")


def test_a_template_that_ignores_the_limit_is_cut_between_lines(show, tmp_path):
    (tmp_path / "t.j2").write_text("{% for i in range(9000) %}| row {{ i }} |\n{% endfor %}")
    out = show(report(row("t")), "--template=t.j2")[1]
    assert 64_000 < len(out) <= 65_000 and "Cut short" in out and out.endswith(" |\n")


@pytest.mark.parametrize(
    ("source", "words", "early"),
    [
        ("\n{% if %}", "line 2: Expected an expression", True),
        ("{{ 1|shout }}", "line 1: No filter named 'shout'", True),
        ("\n\n{{ benchmarks }}", "line 3: 'benchmarks' is undefined", True),
        ("\n{{ report.titel }}", "line 2: UndefinedError", False),
        ("{{ label.__globals__.keys() }}", "line 1: SecurityError", False),
        ("{% include '../pyproject.toml' %}", "line 1: TemplateNotFound", False),
    ],
)
def test_a_broken_template_names_its_line_and_loses_no_result(show, tmp_path, source, words, early):
    (tmp_path / "t.j2").write_text(source)
    code, out, err = show(eventful(), "--template=t.j2")
    assert code == 2 and f"--template t.j2, {words}" in err
    assert out == "" if early else "2.6× slower" in out


@pytest.mark.parametrize("on_terminal", [False, True])
def test_progress_shows_no_part_of_a_secret(capsys, monkeypatch, on_terminal):
    monkeypatch.setenv("API_TOKEN", "s3cr3t-" + "x" * 90)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    with showing_progress() as progress:
        progress.measuring(f"t[s3cr3t-{'x' * 90}]", pair=1, done=0, total=2)
    shown = capsys.readouterr().err
    assert "t[***]" in shown and "s3cr3t" not in shown


def test_a_secret_in_saved_results_reaches_no_report(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_TOKEN", "s3cr3t-value")
    Path("a.json").write_text(result_text(0, {"test_a[s3cr3t-value]": 1.0}))
    assert main(["compare", "a.json", "a.json", "--save=r.json"]) == 0
    for text in (capsys.readouterr().out, Path("r.json").read_text()):
        assert "test_a[***]" in text and "s3cr3t" not in text


def test_colour_is_for_a_terminal_or_for_who_asks(show, monkeypatch):
    assert "\x1b" not in show(eventful())[1]
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1;31m▲ 2.6× slower" in show(eventful())[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in show(eventful())[1]


@pytest.mark.parametrize("style", ["default", "classic"])
def test_long_names_stay_whole_within_80_columns(style):
    name = "test_rb_sample[TensorDictReplayBuffer-LazyMemmapStorage-[bold]Sampler-10000]"
    lines = render_terminal(report(row(name), row("t")), width=80, style=style).splitlines()
    assert name in lines and max(map(len, lines)) <= 80
