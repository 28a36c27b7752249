"""Users' text made fit to show, whatever the format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_BREAKS = re.compile(r"[\t-\r\x1c-\x1f\x85\u2028\u2029]")
# Control codes, marks that reverse the direction of what follows, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CODE = re.compile(r"`([^`]+)`")
_COMMAND_LINE = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
INVISIBLE = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Span:
    """A piece of a sentence. Unless it is code, backticks in it mark code."""

    text: str
    code: bool = False
    strong: bool = False
    url: str | None = None
    """From `links.py`, which alone decides what is safe to link to."""


Sentence = tuple[Span, ...]
"""Worded once, for every format. Users' text has spans of its own, so it cannot spill over."""


def sentence(*parts: str | Span | Sentence) -> Sentence:
    spans: list[Span] = []
    for part in filter(None, parts):
        if isinstance(part, tuple):
            spans += part
        else:
            spans.append(Span(part) if isinstance(part, str) else part)
    return tuple(spans)


def joined(parts: Iterable[Sentence], separator: str = ", ") -> Sentence:
    return tuple(span for part in parts for span in sentence(separator, part))[1:]


def plain(text: str) -> str:
    """One printable line."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", _BREAKS.sub(" ", text))


def clip(text: str, length: int) -> str:
    """Cuts the middle out, because a benchmark's parameters and an error's cause come last."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[len(text) - tail :]}"


def split_code(text: str) -> list[tuple[str, bool]]:
    """The pieces of a sentence, each with whether it stood between backticks."""
    return [(piece, i % 2 == 1) for i, piece in enumerate(_CODE.split(text)) if piece]


def defuse(output: str) -> str:
    """Breaks up whatever GitHub Actions would take for a workflow command in a log."""
    return _COMMAND_LINE.sub(rf"\1:{INVISIBLE}", output).replace("##[", f"##{INVISIBLE}[")


def defuse_json(document: str) -> str:
    """The same document, in a spelling that GitHub Actions does not take for a command."""
    return document.replace("##[", "##\\u005b")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
