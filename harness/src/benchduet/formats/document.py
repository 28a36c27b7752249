"""Turns a saved JSON file, however it was saved, into strict UTF-8 JSON within stated limits."""

import gzip
import io
import json
import re
import zlib
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.decoding import as_text

MIB = 1 << 20
MAX_ROWS = 100_000
MAX_DEPTH = 100
MAX_CONTAINERS = 2_000_000
MAX_VALUES = 50_000_000
KINDS_READ = (
    "benchduet reads its own reports, and the JSON of pytest-benchmark (`--benchmark-json`), "
    "pytest-codspeed (`.codspeed/`), asv (a commit's file in its results folder), pyperf "
    "(`--output`), hyperfine (`--export-json`) and Google Benchmark (`--benchmark_out`)."
)

_T = TypeVar("_T")
_GZIP = b"\x1f\x8b"
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1 as signed bytes.
_STRING = re.compile(rb'"[^"]*"?')


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file or a pipe of at most `limit` bytes."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise _too_large(str(path), limit)
        with path.open("rb") as stream:
            chunks = [stream.read(size)] if size else []
            while chunk := stream.read(MIB):  # A pipe has no size.
                size += len(chunk)
                if size > limit:
                    raise _too_large(str(path), limit)
                chunks.append(chunk)
    except FileNotFoundError as error:
        raise BenchduetError(
            f"{path} does not exist. Check the path, and that the run which writes it finished."
        ) from error
    except OSError as error:
        raise BenchduetError(
            f"{path} cannot be read: {error.strerror}. Name a file that you may read."
        ) from error
    return b"".join(chunks)


def unpacked(data: bytes, origin: str, limit: int) -> str:
    """The text of a file, which may be gzipped."""
    if len(data) > limit:
        raise _too_large(origin, limit)
    if data.startswith(_GZIP):
        data = _unpack(data, origin, limit)
    for magic, archive in _ARCHIVES.items():
        if data.startswith(magic):
            raise BenchduetError(f"{origin} is a {archive} archive, not JSON. Unpack it first.")
    return as_text(data, origin)


def decode_document(
    text: str, origin: str, kind: type[_T], *, nan: bool = True, spelt: bool = False
) -> _T:
    """A JSON object, with null for Python's NaN if `nan` allows it, or "NaN" if `spelt`.

    Raises msgspec's ValidationError if it is not a `kind`.
    """
    _check_shape(text, origin)
    _check_start(text, origin)
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        return msgspec.json.decode(_made_strict(text, origin, nan, spelt), type=kind)


def decode_or(raw: bytes | msgspec.Raw, kind: type[_T], otherwise: _T) -> _T:
    """A part of a document, or `otherwise` where it is absent or of another type."""
    try:
        return msgspec.json.decode(raw, type=kind) if len(raw) else otherwise
    except msgspec.DecodeError:
        return otherwise


def check_rows(count: int, origin: str) -> None:
    if count > MAX_ROWS:
        raise BenchduetError(
            f"{origin} has {count:,} benchmarks, over the limit of {MAX_ROWS:,} rows. "
            "Split the suite into several files."
        )


def _too_large(origin: str, limit: int) -> BenchduetError:
    return BenchduetError(
        f"{origin} is too large: it holds more than the limit of {limit // MIB} MiB. "
        "Save it without raw samples, or split the suite into several files."
    )


def _unpack(data: bytes, origin: str, limit: int) -> bytes:
    try:
        # Measured first and kept second, so that refusing a file takes no memory.
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while stream.read(MIB):
                if stream.tell() > limit:
                    raise _too_large(origin, limit)
            size = stream.tell()
            stream.rewind()
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise BenchduetError(
            f"{origin} is a damaged or cut-off gzip file ({error}). Save or download it again."
        ) from error


def _check_start(text: str, origin: str) -> None:
    first = re.search(r"\S.{0,39}", text, re.DOTALL)
    if not first:
        raise BenchduetError(
            f"{origin} is empty. The run that wrote it may have failed or measured nothing: "
            "see its log, and run it again."
        )
    if (start := first[0]).startswith("{"):
        return
    if start.startswith("version https://git-lfs"):
        raise BenchduetError(f"{origin} is a Git LFS pointer, not JSON. Run `git lfs pull`.")
    raise BenchduetError(
        f"{origin} is neither a result nor a report: it starts with {start!r}, not with a JSON "
        f"object. {KINDS_READ}"
    )


def _check_shape(text: str, origin: str) -> None:
    """Bounds the parser's stack and memory before it starts."""
    if "\\" in text:
        text = text.replace("\\\\", "").replace('\\"', "")
    pieces = (text[start : start + MIB].encode() for start in range(0, len(text), MIB))
    marks = b"".join(piece.translate(None, _NOT_STRUCTURE) for piece in pieces)
    brackets = _STRING.sub(b"", marks.replace(b'""', b""))
    steps = memoryview(brackets[: 2 * MAX_CONTAINERS].translate(_STEPS)).cast("b")
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise BenchduetError(
            f"{origin} is nested deeper than the limit of {MAX_DEPTH} levels. "
            "Flatten the benchmarks' parameters and `extra_info`."
        )
    if len(brackets) > 2 * MAX_CONTAINERS or (
        len(text) > MAX_VALUES and text.count(",") > MAX_VALUES
    ):
        raise BenchduetError(
            f"{origin} is too large: the limits are {MAX_ROWS:,} rows, {MAX_CONTAINERS:,} objects "
            f"and lists, and {MAX_VALUES:,} values. Split the suite into several files."
        )


def _made_strict(text: str, origin: str, nan: bool, spelt: bool) -> str:
    """Python writes NaN and half surrogate pairs, and only its own parser reads them."""

    def constant(name: str) -> str | None:
        if not nan:
            raise BenchduetError(f"{origin} is not strict JSON: it has {name}. Write null there.")
        return name if spelt else None

    try:
        whole = json.loads(text, parse_constant=constant)
        strict = json.dumps(whole, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise BenchduetError(f"{origin} {_fault(text, error)}") from error
    # Half a pair becomes the text of its escape, so that ids stay distinct.
    return re.sub("[\ud800-\udfff]", lambda half: rf"\\u{ord(half[0]):x}", strict)


def _fault(text: str, error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "holds a number that is too large. Correct that, or save it again."
    if error.msg == "Extra data":
        return f"has more text after its JSON, at line {error.lineno}. Keep one run in each file."
    if error.msg.startswith("Unterminated") or "}" not in text[error.pos :]:
        return (
            "is cut off: its JSON is truncated. The run or the download that wrote it was "
            "probably interrupted; save it again."
        )
    return f"is not valid JSON: {error.msg} at line {error.lineno}. Correct that, or save it again."
