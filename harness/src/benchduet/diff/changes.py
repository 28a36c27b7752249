"""The one answer to which functions a diff changes.

Functions are matched by name and compared as syntax. So moving one, or editing its comments,
docstring, layout or unread annotations, does not change it.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property

from benchduet.diff import native, python
from benchduet.diff.outline import Form, outline
from benchduet.git import Repository
from benchduet.model import Routine

Versions = tuple[bytes | None, bytes | None]
"""A file's content on the base and on the head, or `None` where it is absent."""


@dataclass(frozen=True, kw_only=True)
class EditedFunction:
    """A Python function of both sides whose code differs. Its lines are the head's."""

    file: str
    name: str
    """As the recorder names it, such as `Cart.total`. It includes the functions nested in it."""
    base_file: str
    """Differs from `file` if the function also moved."""
    first_line: int
    last_line: int
    changed_line: int

    @property
    def id(self) -> str:
        """As a trace of the head names it."""
        return f"{self.file}::{self.name}"


class Unfollowed(str, Enum):
    """Why a change to a file cannot be put down to Python functions."""

    NATIVE = "native"
    TOP_LEVEL = "top-level"
    """Python outside any function, such as a constant, other than an import."""
    UNPARSED = "unparsed"
    """Python that this interpreter cannot parse. A side's own may be newer."""
    NOT_CODE = "data"
    """Data, settings or prose."""


class Diff:
    """`files` include all that differ. A file is read only once it is asked about."""

    def __init__(self, read: Callable[[str], Versions], files: Collection[str] = ()) -> None:
        self.files = frozenset(files)
        self._read = cache(read)
        self._functions = cache(self._parse_python)
        self._definitions = cache(self._parse_native)

    @classmethod
    def between(cls, repository: Repository, base: str, head: str | None) -> "Diff":
        """`head` is `None` for the working tree."""
        files = repository.changed_files(base, head)
        code = [file for file in files if file.endswith(".py")]
        before, after = repository.read_all(base, code), repository.read_all(head, code)

        def read(file: str) -> Versions:
            if file in before or file in after:
                return before.get(file), after.get(file)
            return repository.read(base, file), repository.read(head, file)

        return cls(read, files)

    def without(self, files: Iterable[str]) -> "Diff":
        return Diff(self._read, self.files.difference(files))

    def edited_functions(self) -> list[EditedFunction]:
        """By file and line. New and deleted functions are not among them."""
        before: dict[str, python.Functions] = {}
        after: dict[str, python.Functions] = {}
        for file in sorted(file for file in self.files if file.endswith(".py")):
            before[file], after[file] = map(python.outermost, self._functions(file))
        removed_from: dict[str, list[str]] = {}
        for file, functions in before.items():
            for name in functions.keys() - after[file].keys():
                removed_from.setdefault(name, []).append(file)
        edited = []
        for file, functions in after.items():
            for name, statements in functions.items():
                origins = [file] if name in before[file] else removed_from.get(name, [])
                if len(origins) != 1:
                    continue
                if line := python.changed_line(before[origins[0]][name], statements):
                    function = EditedFunction(
                        file=file,
                        name=name,
                        base_file=origins[0],
                        first_line=statements[0].line,
                        last_line=max(statement.last_line for statement in statements),
                        changed_line=line,
                    )
                    edited.append(function)
        return edited

    def unfollowed(self) -> dict[str, Unfollowed]:
        """The changed files for which `edited_functions` does not tell all."""
        return {file: why for file in sorted(self.files) if (why := self._why_unfollowed(file))}

    def changed_line(self, file: str, name: str, mentioning: str = "") -> int | None:
        """A changed line of a Python function, by its `__qualname__`; `None` if it is the same.

        A line that uses the word `mentioning` is preferred. A new function counts as changed.
        """
        name = re.sub(r"(\.<locals>\.<lambda>)+$", "", name)
        before, after = (functions.get(name, []) for functions in self._functions(file))
        return python.changed_line(before, after, mentioning)

    def function_at(self, file: str, line: int) -> str | None:
        """The innermost Python function around a line of a changed file of the head."""
        around = [
            (statement.last_line - statement.line, name)
            for name, statements in self._functions(file)[1].items()
            if name != python.MODULE
            for statement in statements
            if statement.line <= line <= statement.last_line
        ]
        return min(around)[1] if around else None

    def native_routine(
        self, symbol: str, file: str | None, line: int, *, on_head: bool
    ) -> Routine | None:
        """The function behind a symbol. With no `file`, the changed native files are tried."""
        for path in [file] if file else self._changed_native_files:
            before, after = self._definitions(path)
            cython = native.is_cython(path)
            found = native.compiled_to(symbol, line, after if on_head else before, cython=cython)
            if not found:
                continue
            # Where it is not known which of several it is, it is changed only if they all are.
            changes = [native.changed_line(it, before) if on_head else None for it in found]
            changed = changes[0] if all(changes) else None
            first, is_sure = found[0], len(found) == 1
            name = f"{first.scope}.{first.name}" if is_sure and first.scope else first.name
            return Routine(
                name=name if cython else symbol,
                kind="native",
                file=path,
                line=changed or (first.line if is_sure else None),
                project=True,
                touched=changed is not None,
            )
        return None

    @cached_property
    def _changed_native_files(self) -> list[str]:
        files = sorted(filter(native.is_native, self.files))
        return [file for file in files if len(set(self._read(file))) > 1]

    def _why_unfollowed(self, file: str) -> Unfollowed | None:
        if not file.endswith(".py"):
            return Unfollowed.NATIVE if native.is_native(file) else Unfollowed.NOT_CODE
        old, new = self._read(file)
        before, after = outline(old or b""), outline(new or b"")
        if before is None or after is None:
            return Unfollowed.UNPARSED
        if old is None or new is None:
            return None
        ignored = (Form.FUNCTION, Form.IMPORT)
        was, now = (
            [(piece.scope, piece.text) for piece in side.pieces if piece.kind not in ignored]
            for side in (before, after)
        )
        return Unfollowed.TOP_LEVEL if was != now else None

    def _parse_python(self, file: str) -> tuple[python.Functions, python.Functions]:
        """Empty for a file that is the same, or that cannot be parsed on one side."""
        old, new = self._read(file)
        if old == new:
            return {}, {}
        before, after = outline(old or b""), outline(new or b"")
        if before is None or after is None:
            return {}, {}
        try:
            return python.functions_of(before), python.functions_of(after)
        except RecursionError:
            return {}, {}

    def _parse_native(self, file: str) -> tuple[list[native.Definition], list[native.Definition]]:
        if file not in self.files:  # Such as Cython's output, which is huge.
            return [], []
        old, new = self._read(file)
        return native.definitions_in(file, old or b""), native.definitions_in(file, new or b"")
