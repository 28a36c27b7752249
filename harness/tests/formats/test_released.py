"""What each release wrote opens whole. The files are as its commands saved them."""

import gzip
import json
import shutil
from pathlib import Path

import msgspec
import pytest

import benchduet.history
from benchduet.cli.main import main
from benchduet.formats.report import encode_report, read_report
from benchduet.history.store import read_store, recorded_runs
from saved import holds

DATA = Path(__file__).parents[1] / "data"
REPORTS = sorted(DATA.glob("released-*/*.json.gz"))


@pytest.fixture(params=["b11bf66", "10dac91"])
def released(request):
    return DATA / f"released-{request.param}"


@pytest.fixture
def store(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(released / "store", tmp_path / "results")


@pytest.mark.parametrize("file", REPORTS, ids=lambda file: str(file.relative_to(DATA)))
def test_a_report_keeps_every_field_and_shows_in_every_format(file, capsys):
    saved = json.loads(gzip.decompress(file.read_bytes()))
    assert holds(json.loads(encode_report(read_report(file))), saved)
    for format in ("terminal", "markdown", "csv", "html"):
        assert main(["report", str(file), "--format", format]) == 0
        shown = capsys.readouterr().out.replace("\\", "")
        assert all(row["name"] in shown for row in saved["benchmarks"] if not row["unaffected"])


def test_the_store_shows_what_it_showed(released, store, capsys):
    assert main(["history", "show", "--format", "json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert holds(shown, json.loads((released / "history.json").read_bytes()))
    assert benchduet.history.load()["run"].nunique() == 4


def test_the_store_keeps_every_field_and_its_reach(store):
    files = sorted((store / "runs").rglob("*.json"))
    runs = json.loads(msgspec.json.encode(read_store(store).runs))
    assert holds(runs, [json.loads(file.read_bytes()) for file in files])
    assert {bool(run.reach and run.reach.rows) for run in recorded_runs(store, "cpu")} == {True}


def test_a_report_that_the_release_stored_is_not_stored_twice(released, store, capsys):
    before = sorted(store.rglob("*"))
    reports = [released / f"{name}.json.gz" for name in ("run", "shard-1", "shard-2")]
    assert main(["history", "add", *map(str, reports)]) == 0
    assert "Added 0 runs" in capsys.readouterr().err
    assert sorted(store.rglob("*")) == before
