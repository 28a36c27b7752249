"""Users' text made fit to show, whatever the format."""

import re

_BREAKS = re.compile(r"[\t-\r\x1c-\x1f\x85\u2028\u2029]")
# Control codes, marks that reverse the direction of what follows, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CODE = re.compile(r"`([^`]+)`")
_COMMAND_LINE = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
INVISIBLE = "\N{ZERO WIDTH SPACE}"


def plain(text: str) -> str:
    """One printable line."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", _BREAKS.sub(" ", text))


def clip(text: str, length: int) -> str:
    """Cuts the middle out, because a benchmark's parameters and an error's cause come last."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[len(text) - tail :]}"


def split_code(sentence: str) -> list[tuple[str, bool]]:
    """The pieces of a sentence, each with whether it stood between backticks."""
    return [(piece, i % 2 == 1) for i, piece in enumerate(_CODE.split(sentence)) if piece]


def defuse(output: str) -> str:
    """Breaks up whatever GitHub Actions would take for a workflow command in a log."""
    return _COMMAND_LINE.sub(rf"\1:{INVISIBLE}", output).replace("##[", f"##{INVISIBLE}[")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
