"""Reads saved results, whichever tool wrote them: a file, or a folder of runs."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.document import (
    KINDS_READ,
    MIB,
    check_rows,
    decode_document,
    decode_or,
    read_bytes,
    unpacked,
)
from benchduet.formats.measured import Measured as Measured
from benchduet.formats.measured import Result as Result
from benchduet.formats.tools.asv import is_asv_companion, read_asv
from benchduet.formats.tools.codspeed import read_codspeed
from benchduet.formats.tools.fields import utc
from benchduet.formats.tools.google import read_google
from benchduet.formats.tools.hyperfine import read_hyperfine
from benchduet.formats.tools.pyperf import read_pyperf
from benchduet.formats.tools.pytest_benchmark import MAX_EXTRA_INFO as MAX_EXTRA_INFO
from benchduet.formats.tools.pytest_benchmark import PytestDocument, read_pytest
from benchduet.notices import remark, unmeasured

MAX_BYTES = 512 * MIB
MAX_SAMPLED_ROWS = 2_000
"""Samples only serve to draw distributions, and with more rows would swell the report."""

_Fields = dict[str, msgspec.Raw]
_GPU_NAME = re.compile(r"(?<![a-z])(?<!no[-_ ])(?:gpu|cuda)(?![a-z])", re.IGNORECASE)
_NONE_SELECTED = "Check that the run which wrote it selected some"


class NotAResultError(BenchduetError):
    """The file is a benchduet report, which `formats.report` reads."""


def read_results(path: Path) -> list[Result]:
    """The run in a file, or those in a folder and below it, oldest first."""
    if not path.is_dir():
        # Reports get posted, so they say nothing of where on the machine a file lay.
        label = path.name if path.anchor or ".." in path.parts else path.as_posix()
        return [decode_result(read_bytes(path, MAX_BYTES), str(path), label, path)]
    results, faults, passed_over = [], [], []
    folder = Path(path.resolve().name)
    for file in result_files(path):
        label = (folder / file.relative_to(path)).as_posix()
        try:
            results.append(decode_result(read_bytes(file, MAX_BYTES), label, label, file))
        except BenchduetError as error:
            faults.append(str(error).replace(str(file), label))
            # A report is no result, but any other file may have held a part of the suite.
            kind = remark if isinstance(error, NotAResultError) else unmeasured
            passed_over.append(kind(f"A file was passed over: {faults[-1]}"))
    if not results:
        cause = faults[0] if faults else f"It has no .json or .json.gz file. {KINDS_READ}"
        raise BenchduetError(f"The folder {path} holds no benchmark result. {cause}")
    if all(result.started for result in results):
        results.sort(key=lambda result: result.started or "")
    results[-1] = replace(results[-1], notices=(*results[-1].notices, *passed_over))
    return results


def device_named(name: str) -> str:
    """Results record no device, and a machine with a card also runs CPU jobs."""
    return "cuda" if _GPU_NAME.search(name) else "cpu"


def result_files(folder: Path) -> list[Path]:
    """The JSON files in a folder and below it, with `run9` before `run10`."""
    files = [
        file
        for file in folder.rglob("*")
        if file.name.lower().endswith((".json", ".json.gz"))
        and not file.name.startswith("._")  # The twin that macOS adds to each file in an archive.
        and file.is_file()
        and not is_asv_companion(file)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda it: it[0].zfill(20), str(file)))


def decode_result(data: bytes, origin: str, label: str, path: Path | None = None) -> Result:
    """`origin` names the file in errors, and `label` in reports, which others will read.

    asv's units are in a file near `path`.
    """
    label = label.encode(errors="replace").decode()
    result = _decoded(unpacked(data, origin, MAX_BYTES), origin, label, path)
    rows = [row for row in result.benchmarks if row.id]
    if not rows:
        raise BenchduetError(f"{origin} holds no benchmarks. {_NONE_SELECTED}.")
    started, notices = utc(result.started), []
    if nameless := len(result.benchmarks) - len(rows):
        text = f"Entries of `{label}` that have no name were left out: {nameless}."
        notices.append(unmeasured(text))
    if result.started and not started:
        text = f"The date of `{label}` was left out: it is not written as 2026-01-31."
        notices.append(remark(text))
    result = replace(result, started=started, notices=tuple(notices))
    if len(rows) > MAX_SAMPLED_ROWS:
        rows = list(map(_without_samples, rows))
    device = device_named(label.rpartition("/")[2])
    return replace(result, device=device, benchmarks=_without_duplicates(rows))


def _decoded(text: str, origin: str, label: str, path: Path | None) -> Result:
    """pytest-benchmark's files are the largest, so they are tried first and parsed once."""
    try:
        document = decode_document(text, origin, PytestDocument)
    except msgspec.ValidationError:
        document = PytestDocument()
    if document.format_version and not document.machine_info:
        raise NotAResultError(
            f"{origin} is a benchduet report, not a pytest-benchmark result. "
            "It is already judged: show it with `benchduet report`."
        )
    if document.benchmarks == []:
        advice = _NONE_SELECTED
        if document.machine_info:
            advice += ", without --benchmark-disable, --benchmark-skip or xdist"
        raise BenchduetError(f"{origin} holds no benchmarks. {advice}.")
    count = len(document.benchmarks or ())
    check_rows(count, origin)
    if document.recognised:
        return read_pytest(document, samples=count <= MAX_SAMPLED_ROWS, label=label)
    top = decode_document(text, origin, _Fields)
    results, benchmarks = (_keys_in(top.get(key, b"")) for key in ("results", "benchmarks"))
    try:
        if "results" in top and ("commit_hash" in top or "result_columns" in top):
            return read_asv(text, origin, label, path)
        if "creator" in top and "instrument" in top:
            return read_codspeed(text, origin, label)
        if "runs" in benchmarks:
            return read_pyperf(text, origin, label)
        if "command" in results and results & {"mean", "times", "summary", "measurements"}:
            return read_hyperfine(text, origin, label)
        if {"real_time", "error_occurred"} & benchmarks:
            return read_google(text, origin, label)
    except msgspec.ValidationError as error:
        raise BenchduetError(
            f"{origin} is not as its tool writes it: {error}. Save it again."
        ) from error
    if path and is_asv_companion(path):
        raise BenchduetError(
            f"{origin} describes asv's results and holds none. Name a commit's file, such as "
            "results/MACHINE/0123abcd-virtualenv-py3.12.json."
        )
    raise BenchduetError(f"{origin} is no kind of result that is known. {KINDS_READ}")


def _keys_in(entries: bytes | msgspec.Raw) -> set[str]:
    """Of the first few, since one may be damaged."""
    first = decode_or(entries, list[msgspec.Raw], [])[:5]
    return {key for entry in first for key in decode_or(entry, _Fields, {})}


def _without_samples(row: Measured) -> Measured:
    timing = row.timing
    return replace(row, timing=replace(timing, samples=())) if timing and timing.samples else row


def _without_duplicates(rows: list[Measured]) -> tuple[Measured, ...]:
    counts = Counter(row.id for row in rows)
    unique = {row.id: row for row in rows}
    for id, count in counts.items():
        if count > 1:
            problem = f"its id is a duplicate, and nothing tells the {count} entries apart"
            unique[id] = replace(unique[id], timing=None, number=None, problem=problem)
    return tuple(unique.values())
