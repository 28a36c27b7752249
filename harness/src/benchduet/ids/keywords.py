"""`-k` expressions that select a benchmark. pytest has no way to quote a name."""

import re
from collections.abc import Sequence

from benchduet.ids.canonical import without_parameters

_WORD = re.compile(r"[\w:+\-.\[\]/\\]+")
_MOST = 8  # Words that are asked for, and that are ruled out: more would bury the command.


def _words(text: str) -> list[str]:
    words = dict.fromkeys(word.lstrip("-") for word in _WORD.findall(text[:200]))
    return [word for word in words if word not in ("", "and", "or", "not")][:_MOST]


def keyword(name: str, others: Sequence[str] = ()) -> str:
    """For this name and none of the others. pytest matches parts of names, in any case."""
    own, excluded = _words(name), set()
    for other in others:
        if all(word.lower() in other.lower() for word in own):
            # The function's name, where it differs, rules out all its parameters at once.
            candidates = _words(without_parameters(other)) + _words(other)
            excluded.update([word for word in candidates if word.lower() not in name.lower()][:1])
    return " and ".join([*own, *(f"not {word}" for word in sorted(excluded)[:_MOST])])
