"""The Python files that a suite loads, at one version: read and parsed only when asked for."""

import ast
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from benchduet.diff.outline import Form, Outline, Piece, last_name, outline
from benchduet.git import Repository

Located = tuple[str, Piece]
# What may define a module's name: a class, or a function other than an indented method.
_DEFINITIONS = (
    re.compile(rb"class +([^\s(\[:]+)"),
    re.compile(rb"def +([^\s(\[]+)(?:\[|\((?!\s*(?:self|cls)\b)| )"),
    re.compile(rb"\ndef +([^\s(\[]+)"),
)


class AffectsAll(Exception):  # noqa: N818
    """The change may reach any benchmark. The message is a clause that says why."""


def module_name(path: str) -> str:
    """The last part of the name by which a file is imported."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.name.split(".")[0]


class Sources:
    def __init__(
        self,
        repository: Repository,
        commit: str | None,
        loaded: Iterable[str],
        check_time: Callable[[], None],
    ) -> None:
        """`check_time` is called before each file's outline is used, and may raise."""
        self._check_time = check_time
        self.repository = repository
        self.commit = commit
        self.loaded = frozenset(loaded)
        self.python = sorted(path for path in self.loaded if path.endswith(".py"))
        self._texts: dict[str, bytes | None] = {}
        self._containing: dict[str, list[str]] = {}

    @cached_property
    def tree(self) -> frozenset[str]:
        return frozenset(self.repository.files(self.commit))

    @cached_property
    def python_texts(self) -> dict[str, bytes]:
        self.read_at_once(self.python)
        return {path: self._texts.get(path) or b"" for path in self.python}

    def read_at_once(self, paths: Iterable[str]) -> None:
        """One git process is far quicker than one for each."""
        if unread := [path for path in paths if path not in self._texts]:
            self._texts |= self.repository.read_all(self.commit, unread)

    def text(self, path: str) -> bytes | None:
        if path not in self._texts:
            self._texts[path] = self.repository.read(self.commit, path)
        return self._texts[path]

    def outline(self, path: str) -> Outline:
        self._check_time()
        found = outline(self.text(path) or b"")
        if found is None:
            raise AffectsAll(f"`{path}` cannot be parsed")
        return found

    def containing(self, word: str, among: Iterable[str] | None = None) -> list[str]:
        """Loaded files with that word anywhere: a quick filter, to spare parsing the rest."""
        if word not in self._containing:
            # Python normalises names, so one beyond ASCII may be spelt in several ways.
            spelt = word.encode() if word.isascii() else b""
            whole = re.compile(re.escape(spelt) + rb"(?!\w)")
            self._containing[word] = [
                path
                for path, text in self.python_texts.items()
                if (place := text.find(spelt)) >= 0 and whole.search(text, place)
            ]
        if among is None:
            return self._containing[word]
        return sorted(set(among).intersection(self._containing[word]))

    def pieces(self, word: str, among: Iterable[str] | None = None) -> Iterator[Located]:
        for path in self.containing(word, among):
            yield from ((path, piece) for piece in self.outline(path).pieces)

    def definitions(self, name: str, seen_from: str) -> list[Located]:
        """The module-level functions and classes that a name in some file may stand for."""
        own = self.outline(seen_from).bindings.get(("", name), [])
        defined = [(seen_from, piece) for piece in own if piece.kind is not Form.IMPORT]
        if own and len(defined) == len(own):
            return defined
        names = {name, *(imported_name(piece) for piece in own if piece.kind is Form.IMPORT)}
        return [
            (path, piece)
            for each in sorted(names)
            for path in self._defining.get(each, [])
            for piece in self.outline(path).bindings.get(("", each), [])
            if piece.kind in (Form.CLASS, Form.FUNCTION)
        ]

    def ancestors(self, path: str, header: Piece) -> list[Located]:
        """The project's base classes and metaclasses of a class, nearest first."""
        found = [(path, header)]
        for place, piece in found:
            parents = getattr(piece.node, "bases", [])
            parents = [*parents, *(word.value for word in getattr(piece.node, "keywords", []))]
            for name in filter(None, map(last_name, parents)):
                found += [each for each in self.definitions(name, place) if each not in found]
        return found[1:]

    def imported_files(self, path: str, piece: Piece) -> list[str]:
        """The project's files that an import statement runs, its packages included."""
        node = piece.node
        assert isinstance(node, ast.Import | ast.ImportFrom)
        parts = node.names[0].name.split(".")
        roots: Iterable[PurePosixPath] = self._roots
        if isinstance(node, ast.ImportFrom):
            parts = [*filter(None, (node.module or "").split(".")), *parts]
            if node.level:
                roots = list(PurePosixPath(path).parents)[node.level - 1 : node.level]
        stems = [root.joinpath(*parts[: n + 1]) for root in roots for n in range(len(parts))]
        files = (f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py"))
        return [file for file in dict.fromkeys(files) if file in self.tree]

    @cached_property
    def _defining(self) -> dict[str, list[str]]:
        """For each name, the loaded files that seem to define a function or class of that name."""
        found: dict[str, list[str]] = {}
        for path, text in self.python_texts.items():
            for name in {name for pattern in _DEFINITIONS for name in pattern.findall(text)}:
                normal = unicodedata.normalize("NFKC", name.decode(errors="replace"))
                found.setdefault(normal, []).append(path)
        return found

    @cached_property
    def _roots(self) -> list[PurePosixPath]:
        """The folders that are, or may be, on `sys.path`."""
        roots = {PurePosixPath(), PurePosixPath("src")}
        for path in self.python:
            folders = PurePosixPath(path).parents
            roots.update([f for f in folders if str(f / "__init__.py") not in self.tree][:1])
        return sorted(roots)


def imported_name(piece: Piece) -> str:
    """`c` in `import a.b.c as d` and in `from a.b import c as d`."""
    assert isinstance(piece.node, ast.Import | ast.ImportFrom)
    return piece.node.names[0].name.rpartition(".")[2]


def imported_module(piece: Piece) -> str:
    """`a.b` in `import a.b` and in `from a.b import c`, with the dots of a relative import."""
    if isinstance(piece.node, ast.ImportFrom):
        return "." * piece.node.level + (piece.node.module or "")
    assert isinstance(piece.node, ast.Import)
    return piece.node.names[0].name
