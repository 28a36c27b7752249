import gzip
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.formats import document as documents
from benchduet.formats import results
from benchduet.formats.report import decode_report, encode_report
from benchduet.formats.results import decode_result, read_results
from benchduet.judge.saved.files import compare_results
from saved import document, entry, result, save

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
TEXT = json.dumps(document(entry("t.py::test_a[é]", 0.25)), indent=4, ensure_ascii=False)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


def decode(data):
    return decode_result(data if isinstance(data, bytes) else json.dumps(data).encode(), "x", "x")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.encode("cp1252"),
        TEXT.encode() + b"\r\n\x1a",
        gzip.compress(TEXT.encode("utf-16"), mtime=0),
    ],
    ids=["utf-8", "bom", "powershell", "big-endian", "utf-32", "ansi", "ctrl-z", "gzip"],
)
def test_a_result_reads_the_same_however_it_was_saved(data):
    (row,) = decode(data).benchmarks
    assert (row.id, row.timing.mean) == ("t.py::test_a[é]", pytest.approx(0.25))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32-be"])
@pytest.mark.parametrize("id", ["t.py::test[测试]", "t.py::test[Ã©-µ]", "t.py::тест[😀]"])
def test_an_id_beyond_ascii_is_not_taken_for_windows_1252(id, encoding):
    text = json.dumps(document(entry(id)), ensure_ascii=False)
    assert decode(text.encode(encoding)).benchmarks[0].id == id


def test_a_file_that_pytest_benchmark_writes_is_read(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "def test_sum(benchmark):\n"
        "    benchmark.extra_info['limit'] = float('inf')\n"
        "    benchmark.pedantic(sum, [range(999)], rounds=7)\n"
    )
    command = [sys.executable, "-m", "pytest", "--benchmark-json=out.json", "--benchmark-autosave"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    ((row,),) = [run.benchmarks for run in read_results(tmp_path / "out.json")]
    ((stored,),) = [run.benchmarks for run in read_results(tmp_path / ".benchmarks")]
    assert (row.id, row.timing.rounds) == ("test_it.py::test_sum", 7)
    assert row.extra_info == {"limit": None}
    assert row.timing.samples and stored.timing.mean == row.timing.mean


def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, TEXT.encode())
    os.close(writing)
    try:
        assert len(read_results(Path(f"/dev/fd/{reading}"))[0].benchmarks) == 1
    finally:
        os.close(reading)


def test_old_versions_fields_are_understood():
    old = document(entry()) | {
        "machine_info": {"cpu": {"brand": "Old  Chip"}},
        "commit_info": {"id": "unversioned", "time": "2019-03-01 12:00:00 +0100"},
        "datetime": "2019-03-02T08:00:00.5",
    }
    run = decode(old)
    assert (run.side.machine.cpu, run.side.commit) == ("Old Chip", None)
    assert run.side.committed == "2019-03-01T11:00:00+00:00"
    assert run.started == "2019-03-02T08:00:00.500000+00:00"


@pytest.mark.parametrize("mean", [0, -1, math.nan, math.inf, None, "n/a", True, [1], 1e300, 5e-324])
def test_a_bad_mean_costs_only_its_row(mean):
    bad, good = result(entry("t.py::bad", mean=mean), entry("t.py::good")).benchmarks
    assert bad.timing is None and "mean" in bad.problem
    assert good.timing.mean == pytest.approx(0.001)


def test_entries_without_a_name_are_counted_in_a_notice():
    run = result(None, 7, {"stats": {"mean": 1}}, entry())
    assert len(run.benchmarks) == 1 and "left out: 3" in run.notices[0].text


def test_duplicates_are_one_row_without_a_timing():
    (row,) = result(entry(), entry(seconds=5)).benchmarks
    assert row.timing is None and "duplicate" in row.problem


def test_mending_nan_leaves_text_alone():
    id = 't.py::test[NaN-"Infinity\\-😀]'
    first, second = result(entry(id, min=math.nan), entry("t.py::\udc80")).benchmarks
    assert (first.id, first.timing.min, second.id) == (id, None, "t.py::\\udc80")


def test_raw_samples_are_thinned_evenly():
    data = [1 + step / 10_000 for step in range(10_000)]
    samples = result(entry(data=data)).benchmarks[0].timing.samples
    assert 100 <= len(samples) <= 200 and set(samples) <= set(data)
    assert samples[0] < 1.02 and samples[-1] > 1.98
    assert result(entry(data=[1.5, 2e-5, 3])).benchmarks[0].timing.samples == (1.5, 2e-5, 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (TEXT.encode()[:200], "cut off"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-20], "cut-off gzip"),
        (TEXT.encode() * 2, "one run in each file"),
        (b'{\n"benchmarks": [],\n}', "line 3"),
        (b"<!DOCTYPE html>", "neither"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b'{"results": []}', "no kind of result"),
        (b'{"benchmarks": {"a": 1}}', "no kind of result"),
        (b'{"benchmarks": []}', "no benchmarks"),
        (b'{"benchmarks": [{"name": "sort", "score": 3}]}', "asv.*pyperf.*hyperfine.*Google"),
        (b'{"benchmarks": [{"runs": 3}]}', r"not as its tool writes it.*benchmarks\[0\]\.runs"),
        (b'{"format_version": 1, "title": "T"}', "`benchduet report`"),
        (b'{"benchmarks": ' + b"[" * 100_000, "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(tmp_path, data, cause):
    (tmp_path / "head.json").write_bytes(data)
    with pytest.raises(BenchduetError, match=rf"head\.json .*{cause}"):
        read_results(tmp_path / "head.json")


def test_brackets_in_text_are_not_nesting():
    id = "t.py::test" + '[{\\"' * 500
    assert result(entry(id)).benchmarks[0].id == id


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(results, "MAX_BYTES", documents.MIB)
    (tmp_path / "big.json").write_bytes(pack(TEXT.encode() + b" " * documents.MIB))
    with pytest.raises(BenchduetError, match="limit of 1 MiB"):
        read_results(tmp_path / "big.json")


@pytest.mark.parametrize("rows", [documents.MAX_ROWS + 1, documents.MAX_CONTAINERS + 1])
def test_a_file_past_the_row_limit_is_refused(rows):
    with pytest.raises(BenchduetError, match="100,000 rows"):
        decode(b'{"benchmarks": [' + b",".join([b"{}"] * rows) + b"]}")


def test_a_folder_gives_its_runs_oldest_first_and_names_a_damaged_file(tmp_path):
    save(tmp_path / "runs/Linux/0001.json", entry(seconds=2), when="2026-02-01T00:00:00")
    save(tmp_path / "runs/Linux/0002.json", entry(seconds=1), when="2026-01-01T00:00:00Z")
    (tmp_path / "runs/Linux/0003.json").write_text("{")
    runs = read_results(tmp_path / "runs")
    assert [run.side.label for run in runs] == ["runs/Linux/0002.json", "runs/Linux/0001.json"]
    (notice,) = runs[-1].notices
    assert "runs/Linux/0003.json is cut off" in notice.text and str(tmp_path) not in notice.text
    assert notice.unmeasured


def test_an_empty_folder_and_a_missing_file_are_errors(tmp_path):
    with pytest.raises(BenchduetError, match="holds no benchmark result"):
        read_results(tmp_path)
    with pytest.raises(BenchduetError, match=r"gone\.json does not exist"):
        read_results(tmp_path / "gone.json")


@pytest.mark.parametrize(
    ("name", "device"),
    [("gpu-head", "cuda"), ("out_CUDA0", "cuda"), ("no-gpu", "cpu"), ("barracuda", "cpu")],
)
def test_the_device_comes_from_a_word_in_the_files_name(tmp_path, name, device):
    assert read_results(save(tmp_path / f"{name}.json", entry()))[0].device == device


@quick
@given(
    stats=st.dictionaries(st.sampled_from([*entry()["stats"], "data", "ops"]), ANY_JSON),
    fields=st.dictionaries(st.sampled_from(["name", "group", "extra_info", "stats"]), ANY_JSON),
    top=st.dictionaries(st.sampled_from(["machine_info", "commit_info", "datetime"]), ANY_JSON),
    classic=st.booleans(),
)
def test_any_value_in_one_row_leaves_the_other_judged(stats, fields, top, classic):
    odd = entry("t.py::odd", **stats) | fields
    head = decode(document(odd, entry(seconds=0.002)) | top)
    base = result(entry("t.py::odd"), entry())
    for before, after, verdict in ((base, head, "worsened"), (head, base, "improved")):
        report = compare_results([before], [after], Settings(), classic=classic)
        assert report.benchmarks[1].verdict == verdict
        assert decode_report(encode_report(report).encode(), "r") == report


@quick
@given(st.integers(1, len(TEXT.encode()) - 1))
def test_a_file_cut_anywhere_is_said_to_be_cut_off(length):
    with pytest.raises(BenchduetError, match="cut off"):
        decode(TEXT.encode()[:length])


@quick
@given(st.integers(0, len(TEXT)), st.binary(min_size=1, max_size=4))
def test_damage_anywhere_gives_a_row_or_a_named_error(position, damage):
    data = TEXT.encode()
    try:
        assert decode(data[:position] + damage + data[position + 1 :]).benchmarks
    except BenchduetError as error:
        assert str(error).startswith("x ")
