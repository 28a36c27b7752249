"""The report's own JSON."""

from pathlib import Path

import msgspec

from benchduet.errors import BenchduetError
from benchduet.model import Report


def encode_report(report: Report) -> str:
    return msgspec.json.encode(report).decode() + "\n"


def decode_report(data: bytes, origin: str) -> Report:
    try:
        return msgspec.json.decode(data, type=Report)
    except msgspec.DecodeError as error:
        raise BenchduetError(f"{origin} is not a benchduet report: {error}.") from error


def read_report(path: Path) -> Report:
    return decode_report(path.read_bytes(), str(path))


def write_report(report: Report, path: Path) -> None:
    path.write_text(encode_report(report), encoding="utf-8")
