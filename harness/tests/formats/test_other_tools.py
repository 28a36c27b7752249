"""Results of tools other than pytest-benchmark, in the shapes that each writes."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.formats.report import decode_report, encode_report
from benchduet.formats.results import decode_result, read_results
from benchduet.judge.saved.files import compare_results

COLUMNS = "result params version started_at duration stats_ci_99_a stats_ci_99_b stats_q_25"
COLUMNS += " stats_q_75 stats_number stats_repeat samples profile"


def asv(results, commit="ab" * 20, python="3.12"):
    return {
        "commit_hash": commit,
        "env_name": f"virtualenv-py{python}",
        "date": 1_700_000_000_000,
        "params": {"arch": "x86_64", "cpu": "Chip 1", "num_cpu": "8", "os": "Linux 6.8"},
        "python": python,
        "requirements": {"numpy": "2.1", "six": ""},
        "result_columns": COLUMNS.split(),
        "results": results,
        "version": 2,
    }


def asv_time(*medians, params=(), version="v1"):
    def each(factor):
        return [it and it * factor for it in medians]

    start = [list(medians), list(params), version, 1_700_000_100_000, 1.5]
    spread = [each(0.97), each(1.03), each(0.99), each(1.01)]
    return [*start, *spread, [100] * len(medians), [10] * len(medians)]


def asv_number(value):
    return [[value], [], "v1", 1_700_000_100_000, 0.1]


def pyperf(*values, unit="second"):
    calibration = {"metadata": {"date": "2026-01-02 03:04:05.678"}, "warmups": [[1, 99.0]]}
    runs = [calibration, *({"values": [it], "warmups": [[8, 99.0]]} for it in values)]
    about = {"name": "nbody", "unit": unit, "loops": 8, "python_version": "3.12.1 (64-bit)"}
    return {"benchmarks": [{"runs": runs}], "metadata": about, "version": "1.0"}


def command(mean=0.2, code=0, **more):
    times = [mean * factor for factor in (0.99, 1, 1.01)]
    summary = {"mean": mean, "stddev": mean / 100, "min": times[0], "max": times[2], "user": 0.1}
    return {"command": "make", **summary, "times": times, "exit_codes": [code] * 3, **more}


def hyperfine_2(*times, code=0):
    runs = [{"time_wall_clock": {"value": it, "unit": "second"}, "exit_code": code} for it in times]
    summary = {
        "time_wall_clock": {"unit": "second", "count": len(times), "mean": sum(times) / len(times)},
        "memory_peak_resident": {"unit": "byte", "median": 4096.0},
    }
    result = {"command": "./build/old", "name": "start", "summary": summary, "measurements": runs}
    about = {"start_time": "2026-11-04T00:58:37Z"}
    return {"schema_version": 2, "metadata": about, "results": [result]}


def repetition(time=200.0, name="BM_sort/8", **more):
    about = {"name": name, "run_name": name, "run_type": "iteration", "repetitions": 3}
    return about | {"iterations": 1000, "real_time": time, "cpu_time": 1, "time_unit": "us"} | more


def aggregate(kind, time):
    about = {"name": f"BM_sort/8_{kind}", "run_type": "aggregate", "aggregate_name": kind}
    return repetition(time) | about


def google(*entries):
    return {"context": {"date": "2026-01-02T03:04:05+01:00"}, "benchmarks": list(entries)}


def codspeed(seconds):
    shares = {"min_ns": 0.98, "max_ns": 1.03, "mean_ns": 1, "median_ns": 1, "stdev_ns": 0.01}
    stats = {key: share * seconds * 1e9 for key, share in shares.items()}
    stats |= {"rounds": 50, "iter_per_round": 27}
    return {
        "creator": {"name": "pytest-codspeed", "version": "5.1.0"},
        "python": {"sysconfig": {"py_version": "3.12.4"}, "dependencies": {"rich": "15.0.0"}},
        "instrument": {"type": "walltime"},
        "benchmarks": [{"name": "TestA::test_b", "uri": "t.py::TestA::test_b", "stats": stats}],
    }


def read(document):
    return decode_result(json.dumps(document).encode(), "x.json", "x.json")


def rows(document):
    return {row.id: row for row in read(document).benchmarks}


def compared(base, head):
    report = compare_results([read(base)], [read(head)], Settings())
    assert decode_report(encode_report(report).encode(), "r") == report
    return report.benchmarks


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


TOOLS = {
    "asv": lambda it: asv({"a.time_b": asv_time(it)}),
    "pyperf": lambda it: pyperf(it * 0.99, it, it * 1.01),
    "codspeed": codspeed,
    "hyperfine 1": lambda it: {"results": [command(it)]},
    "hyperfine 2": lambda it: hyperfine_2(it * 0.99, it, it * 1.01),
    "Google": lambda it: google(repetition(it * 1e6)),
}


@pytest.mark.parametrize("make", TOOLS.values(), ids=TOOLS)
@pytest.mark.parametrize(("factor", "verdict"), [(1, "unchanged"), (1.3, "worsened")])
def test_each_tools_time_is_judged_in_seconds(make, factor, verdict):
    (row,) = compared(make(0.2), make(0.2 * factor))
    assert row.verdict == verdict
    assert (row.base.mean, row.ratio) == pytest.approx((0.2, factor))


def test_codspeeds_run_is_dated_by_its_files_name(tmp_path):
    [run] = read_results(write(tmp_path / ".codspeed/results_1700000000000.json", codspeed(1)))
    assert (run.started, run.side.machine.python) == ("2023-11-14T22:13:20+00:00", "3.12.4")
    assert [(row.id, row.name) for row in run.benchmarks] == [("t.py::TestA::test_b", "test_b")]


def test_codspeeds_other_modes_are_refused_with_the_remedy():
    with pytest.raises(BenchduetError, match="--codspeed-mode walltime"):
        read({"creator": {"name": "pytest-codspeed"}, "instrument": {"type": "simulation"}})


def test_asvs_parameters_are_rows_with_the_last_changing_fastest():
    params = [["1", "2"], ["'a'", "'b'"]]
    found = rows(asv({"m.S.time_f": asv_time(1, 2, None, math.nan, params=params)}))
    assert list(found) == [f"m.S.time_f[{n}, '{letter}']" for n in "12" for letter in "ab"]
    first, second, failed, skipped = found.values()
    assert (first.timing.mean, second.timing.mean, first.timing.rounds) == (1, 2, 10)
    assert failed.failure and skipped.skip and not (failed.skip or skipped.failure)


def test_asv_names_the_commit_the_machine_and_the_packages():
    side = read(asv({"a.time_b": asv_time(1)})).side
    assert (side.commit, side.committed) == ("ab" * 20, "2023-11-14T22:13:20+00:00")
    assert (side.machine.cpu, side.machine.cores, side.machine.python) == ("Chip 1", 8, "3.12")
    assert side.packages == {"numpy": "2.1"}


def test_asvs_first_format_is_read():
    timed = {"result": [0.5], "params": [["8"]], "stats": [{"repeat": 10, "q_25": 1, "q_75": 2}]}
    results = {"a.time_b": timed, "a.mem_c": 64, "a.time_d": None}
    found = rows({"commit_hash": "ab" * 20, "results": results, "version": 1})
    assert (found["a.time_b[8]"].timing.mean, found["a.time_b[8]"].timing.rounds) == (0.5, 10)
    assert found["a.mem_c"].number.value == 64 and found["a.time_d"].failure


UNTIMED = {name: asv_number(5) for name in ("a.peakmem_b", "a.track_rate", "a.track_lag")}
DESCRIBED = {
    "a.track_rate": {"type": "track", "unit": "rows/s"},
    "a.track_lag": {"type": "track", "unit": "seconds"},
    "version": 2,
}


@pytest.mark.parametrize(
    ("index", "units"),
    [
        ("results/benchmarks.json", ["bytes", "rows/s", "seconds"]),
        ("results/host/benchmarks.json", ["bytes", "rows/s", "seconds"]),
        ("elsewhere/benchmarks.json", ["bytes", "", ""]),
    ],
)
def test_asvs_units_are_in_the_file_near_it_or_follow_from_the_name(tmp_path, index, units):
    write(tmp_path / index, DESCRIBED)
    (run,) = read_results(write(tmp_path / "results/host/abababab.json", asv(UNTIMED)))
    assert [(row.timing, row.number.unit) for row in run.benchmarks] == [(None, u) for u in units]


def test_asvs_folder_gives_one_environment_and_no_notice_of_its_other_files(tmp_path):
    write(tmp_path / "benchmarks.json", DESCRIBED)
    write(tmp_path / "host/machine.json", {"machine": "host", "version": 1})
    for python, time in (("3.11", 1), ("3.12", 2)):
        write(tmp_path / f"host/ab-{python}.json", asv({"time_a": asv_time(time)}, python=python))
    report = compare_results(None, read_results(tmp_path), Settings())
    assert [row.head.mean for row in report.benchmarks] == [2]
    (notice,) = report.notices
    assert "1 were left out" in notice
    with pytest.raises(BenchduetError, match="describes asv's results and holds none"):
        read_results(tmp_path / "benchmarks.json")


def test_another_tools_result_may_be_called_benchmarks_json(tmp_path):
    write(tmp_path / "benchmarks.json", pyperf(1, 2))
    assert read_results(tmp_path)[0].tool == "pyperf"


@pytest.mark.parametrize(
    ("base", "head", "verdict", "said"),
    [
        (asv_time(1), asv_time(None), "failed", "fails on the head"),
        (asv_time(None), asv_time(1), "new", "fails on the base"),
        (asv_time(1), asv_time(math.nan), "skipped", "skipped"),
        (asv_time(1), asv_time(2, version="v2"), "inconclusive", "own code has changed"),
    ],
)
def test_what_asv_did_not_time_alike_is_no_finding(base, head, verdict, said):
    (row,) = compared(asv({"time_a": base}), asv({"time_a": head}))
    assert (row.verdict, row.ratio) == (verdict, None)
    assert said in row.notes[0]


def test_parameters_that_multiply_past_the_limit_are_refused_before_they_are_expanded():
    with pytest.raises(BenchduetError, match="100,000 rows"):
        read(asv({"time_a": [None, [list("0123456789")] * 400]}))


def test_pyperfs_warm_ups_are_left_out_and_its_metadata_is_found_at_any_level():
    run = read(pyperf(1, 2, 3))
    timing = run.benchmarks[0].timing
    assert (timing.mean, timing.max, timing.rounds, timing.iterations) == (2, 3, 3, 8)
    assert (run.side.machine.python, run.started[:19]) == ("3.12.1", "2026-01-02T03:04:05")


def test_pyperfs_bytes_are_no_time_and_are_not_compared_with_one():
    small, large = (pyperf(*[size] * 3, unit="byte") for size in (1000, 1200))
    (row,) = compared(small, large)
    assert (row.verdict, row.base, row.head, row.ratio) == ("worsened", None, None, None)
    assert (row.metrics[0].head, row.metrics[0].unit) == (1200, "bytes")
    (row,) = compared(pyperf(1, 1, 1), large)
    assert row.verdict == "inconclusive" and "another unit" in row.notes[0]


def test_whole_numbers_that_scatter_are_not_taken_for_exact():
    base, head = (pyperf(500, middle, 1500, unit="integer") for middle in (1000, 1200))
    assert compared(base, head)[0].verdict == "inconclusive"


def test_hyperfines_commands_that_differ_only_in_a_parameter_are_told_apart():
    scan = [command(parameters={"size": size}) for size in "12"]
    assert list(rows({"results": scan})) == ["make[size=1]", "make[size=2]"]


def test_hyperfine_2_has_a_name_a_date_and_other_quantities():
    run = read(hyperfine_2(1, 2, 3))
    (row,) = run.benchmarks
    assert (row.id, row.extra_info) == ("start", {"memory_peak_resident": 4096})
    assert (row.timing.samples, run.started) == ((1, 2, 3), "2026-11-04T00:58:37+00:00")


def test_a_command_that_starts_to_fail_is_no_improvement():
    (row,) = compared({"results": [command()]}, {"results": [command(0.01, code=2)]})
    assert row.verdict == "failed" and "exit code 2" in row.notes[0]
    assert compared(hyperfine_2(1), hyperfine_2(0.1, code=2))[0].verdict == "failed"
    (row,) = compared({"results": [command(code=1)]}, {"results": [command(0.4, code=1)]})
    assert row.verdict == "worsened"


@pytest.mark.parametrize(("unit", "seconds"), [("ns", 2e-7), ("ms", 0.2), ("s", 200)])
def test_googles_unit_is_each_rows_own(unit, seconds):
    assert rows(google(repetition(time_unit=unit)))["BM_sort/8"].timing.mean == pytest.approx(
        seconds
    )


AGGREGATES = [aggregate(*it) for it in (("mean", 200), ("median", 200), ("stddev", 10), ("cv", 5))]


@pytest.mark.parametrize("repetitions", [[], [repetition(it) for it in (190, 200, 210)]])
def test_googles_repetitions_and_aggregates_are_one_row(repetitions):
    fit = {"name": "BM_sort_BigO", "run_name": "BM_sort", "aggregate_name": "BigO", "big_o": "N"}
    (row,) = rows(google(*repetitions, *AGGREGATES, fit)).values()
    assert (row.id, row.timing.rounds) == ("BM_sort/8", 3)
    assert (row.timing.mean, row.timing.stddev) == pytest.approx((200e-6, 10e-6))


def test_googles_errors_skips_and_counters_are_kept():
    failed, skipped, counted = rows(
        google(
            repetition(0, "a", error_occurred=True, error_message="no file"),
            repetition(0, "b", skipped=True, skip_message="no AVX"),
            repetition(items_per_second=5e6),
        )
    ).values()
    assert (failed.failure, skipped.skip) == ("no file", "no AVX")
    assert counted.extra_info == {"cpu_time": 1e-6, "items_per_second": 5e6}


def test_googles_first_dates_are_read_and_an_ambiguous_one_gets_a_notice():
    old, windows = (
        read(google(repetition()) | {"context": {"date": date}})
        for date in ("2015/03/17-18:40:25", "03/04/15 18:40:25")
    )
    assert (old.started, old.notices) == ("2015-03-17T18:40:25+00:00", ())
    assert windows.started is None and "date" in windows.notices[0].text


def test_a_first_entry_without_a_name_costs_only_itself():
    run = read({"results": [{"mean": 1}, command(), command(command=None)]})
    assert len(run.benchmarks) == 1 and "left out: 2" in run.notices[0].text


def test_asvs_quoted_numbers_are_numbers():
    quoted = json.loads(json.dumps(asv({"time_a": asv_time(0.5)})), parse_int=str, parse_float=str)
    assert read(quoted) == read(asv({"time_a": asv_time(0.5)}))


def test_a_namespace_in_a_template_is_no_path():
    base, head = (
        google(*(repetition(name=f"{function}<std::{it}>") for it in ("set", "map", "list")))
        for function in ("BM_copy", "BM_sort")
    )
    assert {row.verdict.value for row in compared(base, head)} == {"new", "removed"}


def places(value):
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    for key, each in inner:
        yield value, key
        if isinstance(each, dict | list):
            yield from places(each)


ODD = [None, True, -1, 0, 1e308, 10**400, math.nan, "", "x", [], [[]], [None], {}, {"a": []}]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    make=st.sampled_from(
        [*TOOLS.values(), lambda _: asv(UNTIMED), lambda _: pyperf(1, unit="byte")]
    ),
    place=st.integers(0, 200),
    odd=st.sampled_from(ODD),
)
def test_any_value_anywhere_gives_a_report_or_a_named_error(make, place, odd):
    damaged = json.loads(json.dumps(make(0.2)))
    found = list(places(damaged))
    holder, key = found[place % len(found)]
    holder[key] = odd
    try:
        assert compared(make(0.2), damaged) and compared(damaged, make(0.2))
    except BenchduetError as error:
        assert str(error).startswith("x.json ")
