"""Which unit tests are likeliest to reach a function, by the names that they share with it."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from pathlib import PurePosixPath

from benchduet.diff.changes import EditedFunction
from benchduet.diff.outline import Form, outline
from benchduet.ids.canonical import without_parameters

Query = dict[str, float]
"""Terms, each with its weight."""

_WORD = re.compile(r"[A-Za-z]\w*")
_TEST = re.compile(r"^[ \t]*(?:async )?def (test\w*)", re.MULTILINE)
# A private function is reached through others. So its callers in its file count too, and theirs.
_WEIGHTS_OF_CALLERS = (0.5, 0.25)


def query_for(function: EditedFunction, source: bytes) -> Query:
    """`source` is its file."""
    parsed = outline(source)
    others = [it for it in parsed.pieces if it.kind is Form.FUNCTION] if parsed else []
    query = dict.fromkeys(_words(f"{function.name} {PurePosixPath(function.file).stem}"), 1.0)
    called = {function.name.rpartition(".")[2]}
    for weight in _WEIGHTS_OF_CALLERS:
        callers = [it for it in others if called & (it.mentions.names | it.mentions.members)]
        called = {it.name for it in callers}
        words = _words(" ".join(it.qualified for it in callers))
        # Many callers together say no more than a few.
        query = dict.fromkeys(words, weight / math.sqrt(len(callers) or 1)) | query
    return query | dict.fromkeys(_path_terms(function.file), 2.0)


class Index:
    """Scores texts against a query by TF-IDF: a term that few of them hold counts most."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        """Each key is a file's path, or a test's id."""
        self._terms = {key: Counter([*_words(it), *_path_terms(key)]) for key, it in texts.items()}
        self._holders = Counter(chain.from_iterable(self._terms.values()))

    def score(self, key: str, query: Query) -> float:
        terms = self._terms[key]
        return sum(
            weight * math.log(1 + len(self._terms) / self._holders[term]) * count / (count + 1)
            for term, weight in query.items()
            if (count := terms[term])
        )

    def ranked(self, query: Query) -> list[str]:
        return sorted(self._terms, key=lambda key: -self.score(key, query))


def name_of_test(test: str) -> str:
    """From its id to the name of its function."""
    return without_parameters(test).rpartition("::")[2]


def tests_in(text: str) -> dict[str, str]:
    """The text of each test function of a module, by its name."""
    _, *pieces = _TEST.split(text)
    found: dict[str, str] = {}
    for name, body in zip(pieces[::2], pieces[1::2], strict=True):
        found[name] = found.get(name, "") + body
    return found


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _path_terms(path: str) -> list[str]:
    """Marked, so that they match only other paths."""
    return [f"/{word}" for word in re.findall(r"[a-z0-9]+", path.lower()) if word != "py"]
