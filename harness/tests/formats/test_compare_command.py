import json
import subprocess
import sys

import pytest

from benchduet.cli.main import main
from saved import entry, save


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Two results, of which the head is 30% slower."""
    (tmp_path / ".git").mkdir()
    save(tmp_path / "base.json", entry())
    save(tmp_path / "head.json", entry(seconds=0.0013))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def compare(capsys):
    def run(*flags, base="base.json"):
        code = main(["compare", str(base), "head.json", "--format", "json", *flags])
        return code, json.loads(capsys.readouterr().out)

    return run


def test_a_regression_exits_1_only_under_the_gate(compare):
    assert compare()[0] == 0
    code, report = compare("--fail-on-regression")
    assert (code, report["status"]) == (1, "warning")


def test_an_accepted_regression_is_shown_and_trips_no_gate(compare, folder):
    settings = '[[tool.benchduet.accept]]\nmatch = "test_a"\nreason = "Safer"\n'
    (folder / "pyproject.toml").write_text(settings)
    code, report = compare("--fail-on-regression")
    (row,) = report["benchmarks"]
    assert (code, row["verdict"], row["accepted"]["reason"]) == (0, "worsened", "Safer")


def test_flags_win_over_settings(compare, folder):
    (folder / "pyproject.toml").write_text('[tool.benchduet]\nthreshold = 50\ntitle = "Set"\n')
    assert [compare()[1][key] for key in ("title", "status")] == ["Set", "ok"]
    _, report = compare("--threshold", "10", "--title", "Given")
    assert [report[key] for key in ("title", "status")] == ["Given", "warning"]


def test_a_report_holds_no_absolute_path(compare, folder):
    _, report = compare(base=folder / "base.json")
    assert report["base"]["label"] == "base.json" and str(folder) not in json.dumps(report)


def test_an_empty_base_shows_the_head_alone(compare):
    _, report = compare("--metric", "", "--higher-is-better", "", "--columns", "", base="")
    assert (report["method"], report["benchmarks"][0]["verdict"]) == ("single", "new")


def test_a_metric_has_its_natural_direction_unless_one_is_given(compare):
    assert compare("--metric", "Median")[1]["benchmarks"][0]["verdict"] == "worsened"
    _, report = compare("--metric", "median", "--higher-is-better", "True")
    assert report["benchmarks"][0]["verdict"] == "improved"


def test_a_classic_report_with_a_threshold_of_zero_opens_again(compare):
    assert compare("--style", "classic", "--threshold", "0", "--save", "r.json")[0] == 0
    assert main(["report", "r.json", "--fail-on-regression"]) == 1


@pytest.mark.parametrize("flag", ["--metric", "--higher-is-better", "--columns"])
def test_an_unknown_choice_is_named(flag, capsys):
    assert main(["compare", "base.json", "head.json", flag, "speed"]) == 2
    assert f"{flag}: 'speed' is unknown" in capsys.readouterr().err


def test_each_command_points_to_the_other_for_the_wrong_kind_of_file(compare, capsys):
    compare("--save", "r.json")
    assert main(["compare", "r.json", "head.json"]) == 2
    assert "`benchduet report`" in capsys.readouterr().err
    assert main(["report", "head.json"]) == 2
    assert "`benchduet compare" in capsys.readouterr().err


def test_compare_imports_no_heavy_library():
    script = (
        "import sys; from benchduet.cli.main import main\n"
        "assert main(['compare', 'base.json', 'head.json', '--output', 'out']) == 0\n"
        "print(sorted({'scipy.stats', 'pandas', 'github', 'pytest'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
