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

MIB = 1 << 20
MAX_ROWS = 100_000
MAX_DEPTH = 100
MAX_CONTAINERS = 2_000_000
MAX_VALUES = 50_000_000

_T = TypeVar("_T")
_GZIP = b"\x1f\x8b"
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1 as signed bytes.
_STRING = re.compile(rb'"[^"]*"?')
_STRING_OR_CONSTANT = re.compile(rb'"[^"]*"?|NaN|Infinity|-Infinity')
_SURROGATES = re.compile(rb"\\u[dD](?:[89abAB]..\\u[dD][c-fC-F]..|[89a-fA-F]..)")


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


def strict_json(data: bytes, origin: str, limit: int, *, nan: bool = True) -> bytes:
    """A JSON object, unpacked and in UTF-8, with null for Python's NaN if `nan` allows it."""
    return bytes(decode_document(data, origin, limit, msgspec.Raw, nan=nan))


def decode_document(
    data: bytes, origin: str, limit: int, kind: type[_T], *, nan: bool = True
) -> _T:
    """The same, decoded in one pass. Raises msgspec's ValidationError if it is not a `kind`."""
    if len(data) > limit:
        raise _too_large(origin, limit)
    if data.startswith(_GZIP):
        data = _unpack(data, origin, limit)
    for magic, archive in _ARCHIVES.items():
        if data.startswith(magic):
            raise BenchduetError(f"{origin} is a {archive} archive, not JSON. Unpack it first.")
    data = _as_utf8(data)
    _check_start(data, origin)
    _check_shape(data, origin)
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        return msgspec.json.decode(_mended(data, origin, nan), type=kind)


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


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":
        data = data.decode(encoding, "replace").lstrip("\ufeff").encode()
    elif not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:  # What Windows calls ANSI.
            data = data.decode("cp1252", "replace").encode()
    # `copy` on Windows ends a file with Ctrl-Z.
    return data.rstrip(b"\x1a\x00")


def _check_start(data: bytes, origin: str) -> None:
    first = re.search(rb"\S", data)
    if not first:
        raise BenchduetError(
            f"{origin} is empty. The run that wrote it may have failed or measured nothing: "
            "see its log, and run it again."
        )
    if first[0] == b"{":
        return
    start = data[first.start() : first.start() + 40].decode(errors="replace")
    if start.startswith("version https://git-lfs"):
        raise BenchduetError(f"{origin} is a Git LFS pointer, not JSON. Run `git lfs pull`.")
    if first[0] == b"[":
        _check_shape(data, origin)
    raise BenchduetError(
        f"{origin} is neither a pytest-benchmark result nor a benchduet report: it starts with "
        f"{start!r}, not with a JSON object. Name a file that `pytest --benchmark-json` or "
        "`benchduet run --save` wrote."
    )


def _check_shape(data: bytes, origin: str) -> None:
    """Bounds the parser's stack and memory before it starts."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = _STRING.sub(b"", data.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    steps = memoryview(brackets[: 2 * MAX_CONTAINERS].translate(_STEPS)).cast("b")
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise BenchduetError(
            f"{origin} is nested deeper than the limit of {MAX_DEPTH} levels. "
            "Flatten the benchmarks' parameters and `extra_info`."
        )
    if len(brackets) > 2 * MAX_CONTAINERS or (
        len(data) > MAX_VALUES and data.count(b",") > MAX_VALUES
    ):
        raise BenchduetError(
            f"{origin} is too large: the limits are {MAX_ROWS:,} rows, {MAX_CONTAINERS:,} objects "
            f"and lists, and {MAX_VALUES:,} values. Split the suite into several files."
        )


def _mended(data: bytes, origin: str, nan: bool) -> bytes:
    def without_constant(found: re.Match[bytes]) -> bytes:
        if found[0].startswith(b'"'):
            return found[0]
        if nan:
            return b"null"
        line = data.count(b"\n", 0, found.start()) + 1
        raise BenchduetError(
            f"{origin} is not strict JSON: it has {found[0].decode()} at line {line}. "
            "Write null there."
        )

    # With these two escapes spelled out, every quote opens or closes a string.
    data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
    data = _STRING_OR_CONSTANT.sub(without_constant, data)
    # Half a surrogate pair becomes the text of its escape, so that ids stay distinct.
    data = _SURROGATES.sub(lambda it: it[0] if len(it[0]) > 6 else b"\\" + it[0], data)
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        raise BenchduetError(f"{origin} {_fault(data, str(error))}") from error
    return data


def _fault(data: bytes, message: str) -> str:
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", message)
    if not found or (int(found[2]) >= len(data.rstrip()) and "trailing" not in message):
        return (
            "is cut off: its JSON is truncated. The run or the download that wrote it was "
            "probably interrupted; save it again."
        )
    line = data.count(b"\n", 0, int(found[2])) + 1
    if found[1] == "trailing characters":
        return f"has more text after its JSON, at line {line}. Keep one run in each file."
    return f"is not valid JSON: {found[1]} at line {line}. Correct that, or save it again."
