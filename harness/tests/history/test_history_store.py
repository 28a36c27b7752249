import json
import math
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import benchduet.history
from benchduet.cli.main import main
from benchduet.formats.report import write_report
from benchduet.history.store import read_store, recorded_runs
from benchduet.model import Reach, Row, Shard, Verdict
from histories import FILE, commit, date, paired, result_text, side, with_rows

FROZEN = Path(__file__).parents[1] / "data" / "store-v1"
BEYOND = '{"name":"n","unit":"","better":"lower","base":[1],"head":[1],"rows":[1]}'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(*reports):
    for number, report in enumerate(reports):
        write_report(report, Path(f"{number}.json"))
    assert main(["history", "add", *(f"{number}.json" for number in range(len(reports)))]) == 0


def show(capsys, *options):
    assert main(["history", "show", "--format", "json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def stored(store="results"):
    return {path: path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def datajs(charts, tool="pytest"):
    entries = {
        chart: [
            {
                "commit": {
                    "id": commit(n),
                    "timestamp": date(n),
                    "url": f"https://example.invalid/o/r/commit/{commit(n)}",
                },
                "date": 1_735_689_600_000 + n,
                "tool": tool,
                "benches": [{"name": name, "value": v, "unit": unit} for name, v, unit in benches],
            }
            for n, benches in enumerate(runs)
        ]
        for chart, runs in charts.items()
    }
    return "window.BENCHMARK_DATA = " + json.dumps({"entries": entries})


def test_a_folder_of_results_shows_its_step(capsys):
    Path("saved").mkdir()
    for n in range(10):
        seconds = {"test_a": 1 + 0.3 * (n >= 6), "test_b": 1.0}
        Path(f"saved/{9 - n}.json").write_text(result_text(n, seconds))
    Path("saved/notes.json").write_text("{}")
    assert main(["history", "add", "saved"]) == 0
    assert "notes.json" in capsys.readouterr().err
    shown = show(capsys)
    assert (shown["runs"], shown["latest"]) == (10, commit(9))
    [change] = shown["changes"]
    assert (change["id"], change["commit"], change["ratio"]) == (f"{FILE}::test_a", commit(6), 1.3)
    assert show(capsys, "-k", "TEST_B")["changes"] == []
    assert show(capsys, "--threshold", "40")["changes"] == []
    assert show(capsys, "--device", "cuda")["latest"] is None
    assert main(["history", "show"]) == 0
    assert "30% slower  test_a" in capsys.readouterr().out


def test_the_same_run_under_another_name_is_one_run():
    Path("a.json").write_text(result_text(1, {"test_a": 1.0}))
    Path("b.json").write_text(result_text(1, {"test_a": 1.0}), encoding="utf-16")
    main(["history", "add", "a.json"])
    before = stored()
    main(["history", "add", "b.json", "a.json"])
    assert len(before) == 1
    assert stored() == before


def test_a_results_numbers_are_kept_once_a_setting_names_them_and_never_lost(capsys):
    for n in range(8):
        saved = json.loads(result_text(n, {"test_a": 1.0, "test_b": 1.0}))
        saved["benchmarks"][1]["extra_info"] = {"rate": 100 if n < 4 else 70}
        Path(f"{n}.json").write_text(json.dumps(saved))
    rule = '[[tool.benchduet.metric]]\nname = "rate"\nbetter = "higher"\n'
    for settings, found in (("", []), (rule, [True]), ("", [True])):
        Path("pyproject.toml").write_text(settings)
        assert main(["history", "add", *(f"{n}.json" for n in range(8))]) == 0
        assert [change["worse"] for change in show(capsys)["changes"]] == found
    frame = benchduet.history.load().set_index(["name", "run"])["metrics.rate"]
    assert frame["test_b"].tolist() == [100] * 4 + [70] * 4 and frame["test_a"].isna().all()


def test_asvs_results_keep_their_numbers_and_their_environments_apart(capsys):
    Path("asv").mkdir()
    for n in range(8):
        for environment, pace in (("py3.12-numpy1", 1), ("py3.12-numpy2", 2)):
            peak = [[1e7], [], "first"] if n < 4 else [[2e7], [], "second"]
            saved = {
                "commit_hash": commit(n),
                "date": 1_735_689_600_000 + n * 10**6,
                "env_name": environment,
                "result_columns": ["result", "params", "version"],
                "results": {"a.time_sort": [[pace]], "a.peakmem_sort": peak},
            }
            Path(f"asv/{n}-{environment}.json").write_text(json.dumps(saved))
    assert main(["history", "add", "asv"]) == 0
    [change] = show(capsys)["changes"]
    assert (change["id"], change["commit"], change["new"]) == ("a.peakmem_sort", commit(4), 2e7)
    assert change["notes"][0] == "The benchmark's own code changed here."
    assert benchduet.history.load().machine.nunique() == 2


def test_a_file_that_names_no_commit_is_given_one(project, monkeypatch, capsys):
    Path("a.json").write_text('{"results": [{"command": "sort big", "mean": 0.5}]}')
    assert main(["history", "add", "a.json", "--commit", "HEAD"]) == 2
    assert "project's clone" in capsys.readouterr().err
    measured = project.commit()
    project.commit()
    monkeypatch.chdir(project.root)
    assert main(["history", "add", "../a.json", "--commit", "HEAD^"]) == 0
    assert show(capsys)["latest"] == measured
    Path("b.json").write_text(result_text(1, {"test_a": 1.0}))
    assert main(["history", "add", "b.json", "--commit", "HEAD"]) == 0
    assert "--commit does not apply" in capsys.readouterr().err
    assert set(benchduet.history.load().commit) == {measured, commit(1)}


def test_two_writers_at_once_lose_nothing():
    for n in range(30):
        for folder in ("a", "b")[n // 20 : 1 + (n >= 10)]:
            Path(folder).mkdir(exist_ok=True)
            Path(folder, f"{n}.json").write_text(result_text(n, {"test_a": 1.0}))
    command = [sys.executable, "-m", "benchduet", "history", "add"]
    writers = [subprocess.Popen([*command, folder]) for folder in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    contents = read_store(Path("results"))
    assert ([run.commit for run in contents.runs], contents.damaged) == (
        [commit(n) for n in range(30)],
        (),
    )


def test_a_kill_in_mid_write_leaves_the_store_whole():
    add(paired(0, 1, {"test_a": 1.0}))
    write_report(paired(1, 2, {"test_a": 1.0}), Path("next.json"))
    program = (
        "import os; from benchduet.cli.main import main; os.fsync = lambda _: os._exit(9);"
        "main(['history', 'add', 'next.json'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    contents = read_store(Path("results"))
    assert ([run.commit for run in contents.runs], contents.damaged) == ([commit(1)], ())


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"ratios":[', '"ratios":[1,'), "damaged"),
        (lambda text: text.replace('"ids":', f'"metrics":[{BEYOND}],"ids":'), "damaged"),
        (lambda text: '{"store_version": 2}', "Upgrade"),
    ],
)
def test_a_damaged_file_is_named_passed_over_and_mended_by_adding_again(capsys, damage, advice):
    reports = paired(0, 1, {"test_a": 1.0}), paired(1, 2, {"test_a": 1.0})
    add(*reports)
    victim = min(stored())
    victim.write_text(damage(victim.read_text()))
    shown = show(capsys)
    assert shown["runs"] == 1
    assert victim.name in shown["notices"][0] and advice in shown["notices"][0]
    with pytest.warns(UserWarning, match=victim.name):
        assert len(benchduet.history.load()) == 1
    add(*reports)
    assert show(capsys)["runs"] == 2


def test_one_bad_file_among_the_arguments_adds_nothing(capsys):
    Path("good.json").write_text(result_text(1, {"test_a": 1.0}))
    assert main(["history", "add", "good.json", "missing.json"]) == 2
    assert "missing.json" in capsys.readouterr().err
    assert main(["history", "show"]) == 2
    assert "no store at results" in capsys.readouterr().err


def test_a_report_without_measurements_is_not_a_run(capsys):
    left_out = Row(id="a", name="a", verdict=Verdict.SKIPPED, unaffected=True)
    add(replace(paired(0, 1, {}), benchmarks=(left_out,)))
    assert "holds no measurement" in capsys.readouterr().err
    assert not stored()


def test_datajs_gives_seconds_and_keeps_devices_apart(capsys):
    benches = [("rate", 500, "iter/sec"), ("time", 3, "ns/op"), ("size", None, "bytes")]
    Path("data.js").write_text(datajs({"CPU": [benches] * 2, "GPU Results": [benches[:1]]}) + ";")
    assert main(["history", "add", "data.js"]) == 0
    assert "left out: 2" in capsys.readouterr().err
    frame = benchduet.history.load("results")
    assert set(zip(frame.device, frame.id, frame.seconds, strict=True)) == {
        ("cpu", "rate", 0.002),
        ("cpu", "time", 3e-9),
        ("cuda", "rate", 0.002),
    }
    assert read_store(Path("results")).runs[0].repository == "https://example.invalid/o/r"


@pytest.mark.parametrize(
    ("tool", "unit", "worse"),
    [
        ("customSmallerIsBetter", "cycles", True),
        ("customSmallerIsBetter", "errors/s", True),
        ("customBiggerIsBetter", "points", False),
        ("go", "B/op", True),
        ("go", "MB/s", False),
        ("jmh", "ops/ms", False),
    ],
)
def test_datajs_values_that_are_no_times_keep_their_unit_and_direction(capsys, tool, unit, worse):
    runs = [[("sign", value, unit)] for value in [10] * 5 + [30] * 5]
    Path("data.js").write_text(datajs({"Cost": runs}, tool))
    assert main(["history", "add", "data.js"]) == 0
    [it] = show(capsys)["changes"]
    assert (it["commit"], it["unit"], it["ratio"], it["worse"]) == (commit(5), unit, 3, worse)


def test_gos_time_is_read_once_from_a_line_of_several_figures():
    line = ("Fib", 3, "ns/op\t 16 B/op")
    runs = [[line], [line, ("Fib - ns/op", 3, "ns/op")]]
    Path("data.js").write_text(datajs({"Go": runs}, "go"))
    assert main(["history", "add", "data.js"]) == 0
    frame = benchduet.history.load()
    assert (frame.id.tolist(), set(frame.seconds)) == (["Fib", "Fib - ns/op"], {3e-9})


def test_a_datajs_run_that_was_stored_with_its_times_alone_is_completed_and_not_doubled():
    time, size = ("time", 3, "ns/op"), ("size", 9, "bytes")
    for benches in ([time], [size, time], [size, time]):
        Path("data.js").write_text(datajs({"CPU": [benches]}))
        assert main(["history", "add", "data.js"]) == 0
    assert [run.ids for run in read_store(Path("results")).runs] == [("size", "time")]


def test_a_secret_in_a_name_stays_out_of_the_store(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-4711")
    name = "test_get[made-up-4711]"
    Path("a.json").write_text(result_text(1, {name: 1.0}))
    Path("data.js").write_text(datajs({name: [[(name, 9, "bytes")]]}))
    add(paired(0, 1, {name: 1.0}))
    assert main(["history", "add", "a.json", "data.js"]) == 0
    files = stored().values()
    assert len(files) == 3 and all(b"[***]" in it and b"made-up" not in it for it in files)


@pytest.mark.parametrize("body", ['{"entries": {"a": [', '{"entries": 3}', '{"entries": {}}'])
def test_a_broken_datajs_is_refused_by_name(capsys, body):
    Path("data.js").write_text(f"window.BENCHMARK_DATA = {body}")
    assert main(["history", "add", "data.js"]) == 2
    assert "data.js" in capsys.readouterr().err


def test_a_run_of_149_benchmarks_with_its_reach_takes_under_50_kb():
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubcdlmnprst", k=6)) for _ in range(120)]
    functions = sorted(
        f"package/{words[n // 150]}/{words[n // 30]}.py::{words[n // 25].title()}."
        + "_".join(rng.choices(words, k=2))
        for n in range(3000)
    )
    families = [set(rng.sample(range(3000), rng.randint(100, 600))) for _ in range(12)]
    ratios = {f"test_speed_{n}[reduce-overhead-backward]": rng.gauss(1, 0.01) for n in range(149)}
    rows = {
        f"{FILE}::{name}": tuple(sorted(families[n // 13] ^ set(rng.sample(range(3000), 5))))
        for n, name in enumerate(ratios)
    }
    reach = Reach(functions=tuple(functions), rows=rows, shared=(4, 9), fingerprint="f")
    add(paired(0, 1, ratios, reach=reach))
    assert sum(map(len, stored().values())) < 50_000
    assert next(recorded_runs(Path("results"), "cpu")).reach == reach


def test_recorded_runs_come_newest_first_and_a_dirty_tree_is_no_commit():
    assert list(recorded_runs(Path("results"), "cpu")) == []
    ratios = {"test_a": 1.0}
    dirty, gpu = paired(3, side(3, dirty=True), ratios), paired(4, 5, ratios, device="cuda")
    add(paired(1, 2, ratios), dirty, gpu, paired(0, 1, ratios))
    runs = list(recorded_runs(Path("results"), "cpu"))
    assert [run.commit for run in runs] == [None, commit(2), commit(1)]
    assert runs[1].durations == {f"{FILE}::test_a": 2.5}


@pytest.mark.parametrize(
    ("logs", "variances"), [((0.01,), ()), ((0.01, 0.03), (0.0002,)), ((0.2, 0.2), (0,))]
)
def test_a_paired_run_keeps_its_noise_and_the_settings_that_it_depends_on(logs, variances):
    report = paired(0, 1, {"test_a": 1.02}, threads=4, pin=False)
    add(with_rows(report, pairs=tuple(map(math.exp, logs)), standard_error=0.0123))
    [run] = read_store(Path("results")).runs
    assert (run.pairs, run.variances, run.standard_errors) == ((len(logs),), variances, (0.0123,))
    assert (run.threads, run.pin, run.spreads) == (4, False, ())


def test_shards_are_one_run_with_one_reach(capsys):
    for index, name in enumerate("ab", 1):
        reach = Reach(functions=(f"only_{name}", "shared"), rows={name: (0, 1)})
        add(paired(0, 1, {name: 1.0}, shard=Shard(index=index, count=2), reach=reach))
    [run] = recorded_runs(Path("results"), "cpu")
    assert len(run.durations) == 2
    assert [run.reach.functions[index] for index in run.reach.rows["b"]] == ["only_b", "shared"]
    assert show(capsys)["runs"] == 1


def test_the_store_setting_names_the_folder():
    Path("pyproject.toml").write_text('[tool.benchduet]\nstore = "past"\n')
    add(paired(0, 1, {"test_a": 1.0}))
    assert len(stored("past")) == 1


def test_adding_imports_neither_pandas_nor_numpy():
    write_report(paired(0, 1, {"test_a": 1.0}), Path("run.json"))
    program = (
        "import sys; from benchduet.cli.main import main; main(['history', 'add', 'run.json']);"
        "print({'pandas', 'numpy', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_an_empty_store_is_an_empty_frame(capsys):
    Path("results").mkdir()
    assert benchduet.history.load().empty
    shown = show(capsys)
    assert (shown.pop("runs"), shown.pop("latest")) == (0, None)
    assert shown.keys() >= {"changes", "creep", "notices"} and all(
        it == [] for it in shown.values()
    )


def test_a_store_of_version_1_opens_whole(capsys):
    shutil.copytree(FROZEN, "results")
    frame = benchduet.history.load()
    assert list(frame.columns) == [
        *("run", "commit", "dirty", "base", "committed", "started", "device", "machine"),
        *("id", "name", "seconds", "ratio", "ratio_low", "ratio_high", "duration", "verdict"),
    ]
    assert frame.seconds.tolist() == [0.002, 0.004, 0.001]
    assert frame.device.tolist() == ["cuda", "cpu", "cpu"]
    last = frame.iloc[-1]
    assert (last.base, last.commit, last.committed.day) == (commit(1), commit(2), 3)
    assert (last.ratio, last.ratio_low, last.duration, last.verdict) == (
        1.2,
        1.182,
        2.5,
        "worsened",
    )
    [run] = recorded_runs(Path("results"), "cpu")
    assert run.reach.rows == {f"{FILE}::test_a": (1, 2)}
    assert [change["commit"] for change in show(capsys)["changes"]] == [commit(2)]


def test_a_run_in_a_store_of_version_1_is_still_known_when_added_again():
    shutil.copytree(FROZEN, "results")
    before = stored()
    Path("a.json").write_text(result_text(1, {"test_a": 0.004}))
    assert main(["history", "add", "a.json"]) == 0
    assert stored() == before
