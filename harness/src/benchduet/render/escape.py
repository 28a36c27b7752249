"""Users' text as Markdown that is only text.

GitHub finds mentions, references and addresses after it has undone backslashes and entities,
so escaping does not stop them. Only a code span does: any word in doubt goes into one.
"""

import re
from enum import Enum
from itertools import groupby

from markupsafe import Markup

from benchduet.render.text import INVISIBLE, Sentence, clip, plain, split_code

NAME_LENGTH = 200
SENTENCE_LENGTH = 1000
_BLOCK_LENGTH = 4000

_ORDINARY = re.compile(r"[\w\s.,;:!?%()'\"+=/±×·–—…‘’“”≥≤≈→°-]*")
_SPECIAL = re.compile(
    r"www(?:\.|$)|:/|::|gh-\d"
    r"|:[\w+-]+(?::|$)"  # An emoji, which may be an image. A template may add the last `:`.
    r"|(?<![a-z0-9])[0-9a-f]{7,}(?![a-z0-9])",  # A commit.
    re.IGNORECASE,
)
_BLOCK_START = re.compile(r"^(\s*)(?:(\d+)([.)])(?=\s|$)|([-+=:])(?!\d))")
_WORD = "[A-Za-z0-9]+(?:[_.-][A-Za-z0-9]+)*"
_SIMPLE_NAME = re.compile(rf"(?=[A-Za-z]){_WORD}(?:\[{_WORD}\])?")


def code(text: object, length: int = NAME_LENGTH) -> Markup:
    """A code span. In a table, pass it through `cell`."""
    return Markup(_span(plain(clip(str(text), length))))


def prose(text: object, length: int = SENTENCE_LENGTH) -> Markup:
    """A sentence in which backticks mark code and nothing else is markup."""
    return _no_block(_inline(text, length))


def _inline(text: object, length: int = SENTENCE_LENGTH) -> str:
    pieces: list[tuple[str, bool]] = []
    for piece, is_code in split_code(plain(clip(str(text), length))):
        if is_code:
            pieces.append((piece, True))
        else:
            # Four spaces at the start of a line would open a code block.
            words = re.findall(r"\S+| ", re.sub(r"\s+", " ", piece))
            pieces += [(word, not _is_ordinary(word)) for word in words]
    written = ""
    # Spans that touch are joined, or their backticks would run together.
    for is_code, run in groupby(pieces, key=lambda piece: piece[1]):
        joined = "".join(piece for piece, _ in run)
        written += _span(joined) if is_code else joined.replace("_", r"\_")
    return written


def _no_block(written: str) -> Markup:
    """At the start of a line, it opens no list and no heading."""
    return Markup(_BLOCK_START.sub(r"\1\2\\\3\4", written))


def spans(sentence: Sentence) -> Markup:
    written = []
    for span in sentence:
        text = code(span.text) if span.code else _inline(span.text)
        if span.strong:
            text = f"**{text}**"
        written.append(f"[{text}]({span.url})" if span.url else text)
    return _no_block("".join(written))


def bare_name(name: str) -> Markup:
    """The name as it is where that is harmless, else a code span."""
    harmless = len(name) <= NAME_LENGTH and _SIMPLE_NAME.fullmatch(name)
    return Markup(name) if harmless and not _SPECIAL.search(name) else code(name)


def unbroken(figure: str) -> Markup:
    """A number with its unit, which a narrow column must not split."""
    number, _, unit = figure.partition(" ")
    if not re.fullmatch(r"-?\d[\d,.e+-]*", number):
        return prose(figure, NAME_LENGTH)
    return Markup(f"{number}\N{NO-BREAK SPACE}{prose(unit, 40)}" if unit else number)


def cell(text: object) -> Markup:
    """For a table, where a pipe ends the cell even inside a code span."""
    return Markup(str(automatic(text)).replace("|", r"\|"))


def fenced(text: str, language: str = "text") -> Markup:
    """A code block, to be put at the start of a line."""
    body = _inert("\n".join(plain(line) for line in clip(text, _BLOCK_LENGTH).splitlines()))
    fence = "`" * max(3, _longest_run(body) + 1)
    return Markup(f"{fence}{language}\n{body}\n{fence}")


def automatic(value: object) -> Markup:
    """What a template prints goes through here, so forgetting a filter opens no hole."""
    if isinstance(value, Markup):
        return value
    if value is None or isinstance(value, int | float):
        return Markup("" if value is None else value)
    return prose(value.value if isinstance(value, Enum) else value)


def _is_ordinary(word: str) -> bool:
    return bool(_ORDINARY.fullmatch(word)) and not _SPECIAL.search(word)


def _span(text: str) -> str:
    text = _inert(text) or " "
    fence = "`" * (_longest_run(text) + 1)
    pad = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _inert(text: str) -> str:
    # Parsers give up on very long fences, and the bot looks for its marker in the raw text.
    text = re.sub(r"`{8}(?=`)", rf"\g<0>{INVISIBLE}", text)
    return text.replace("<!--", f"<{INVISIBLE}!--")


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
