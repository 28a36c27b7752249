"""Follows a changed function, class or name to the benchmarks that can see it."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

from benchduet.affected import effects
from benchduet.affected.sources import AffectsAll, Located, Sources, imported_name, module_name
from benchduet.diff.outline import Form, Piece, last_name
from benchduet.model import Reach


class ImpactAnalysis:
    """Is told what changed. It gathers the ids of the rows reached, or raises `AffectsAll`.

    `sources` is the older version.
    """

    def __init__(self, reach: Reach, sources: Sources) -> None:
        self.rows: set[str] = set()
        self._sources = sources
        self._shared = {reach.functions[index] for index in reach.shared}
        self._runners: dict[str, set[str]] = {}
        """The rows that ran each function."""
        for id, indices in reach.rows.items():
            for index in indices:
                self._runners.setdefault(reach.functions[index], set()).add(id)
        self._visited: set[tuple[object, ...]] = set()

    def code_edited(self, path: str, piece: Piece) -> None:
        """A function's own code differs."""
        if piece.name in effects.COMPILER_HOOKS or (path, piece) in self._compiled_unseen:
            raise AffectsAll(f"a compiler reads `{piece.qualified}` in `{path}`, which changed")
        self.function_changed(path, piece)
        self._add_rare_callers(path, piece)
        self._add_users_of_cached(path, piece)

    def function_changed(self, path: str, piece: Piece) -> None:
        """Only the rows that were seen to run it."""
        self._add_runners_of([f"{path}::{piece.qualified}"])

    def file_changed(self, path: str) -> None:
        """Every benchmark that runs any of a file's functions, apart from those that all share."""
        self.rows |= self._runners_by_file.get(path, set())

    def class_changed(self, path: str, scope: str) -> None:
        """Something in a class differs: whoever holds an instance or a subclass sees it."""
        if not self._is_first_visit("members", path, scope):
            return
        outer, _, name = scope.rpartition(".")
        self._add_runners_of(self._methods(path, scope))
        for header in self._sources.outline(path).bindings.get((outer, name), []):
            self._add_constructors(path, header)
        if outer:
            self.class_changed(path, outer)
        else:
            self.name_changed(path, name, rebound=False)

    def overridden(self, path: str, header: Piece, name: str) -> None:
        """Whoever ran the inherited method may now run the override."""
        ancestors = self._sources.ancestors(path, header)
        self._add_runners_of(f"{place}::{base.qualified}.{name}" for place, base in ancestors)

    def name_changed(
        self, path: str, name: str, *, rebound: bool = True, new_import: bool = False
    ) -> None:
        """A module's name stands for something else, or without `rebound` for an altered class.

        The name of a `new_import`, such as `logger`, is likely to be a common word. So it counts
        only in the files that also name this module.
        """
        if not self._is_first_visit("name", path, name, rebound, new_import):
            return
        among = [path, *self._sources.containing(module_name(path))] if new_import else None
        for place, piece in self._users(path, name, checks=rebound, among=among):
            if piece.kind is Form.IMPORT and not piece.scope:
                self.name_changed(place, name if piece.name == "*" else piece.name, rebound=rebound)
            else:
                self.input_changed(place, piece)
        if rebound:
            module = module_name(path)
            for piece in self._sources.outline(path).pieces:
                if effects.looks_up_by_reflection(piece, None):
                    self.input_changed(path, piece)
            for place, piece in self._sources.pieces(module):
                if effects.looks_up_by_reflection(piece, module):
                    self.input_changed(place, piece)

    def input_changed(self, path: str, piece: Piece) -> None:
        """A piece's code is the same, but something that it uses is not."""
        if piece.name == "__all__" or effects.is_script_only(piece):
            return
        if piece.kind is Form.FUNCTION:
            if (path, piece) in self._compiled_unseen:
                raise AffectsAll(f"a compiler reads `{piece.qualified}` in `{path}`")
            self.function_changed(path, piece)
            self._add_users_of_cached(path, piece)
        elif piece.kind is Form.CLASS:
            self.class_changed(path, piece.qualified)
        elif not effects.only_binds(piece):
            raise AffectsAll(f"code that runs when `{path}` is imported uses what changed")
        elif piece.scope:
            self.class_changed(path, piece.scope)
        elif piece.name:
            # It may hold a lambda, which the record knows by no name of its own.
            self._add_runners_of([f"{path}::<lambda>"] if "Lambda(" in piece.text else [])
            self.name_changed(path, piece.name)

    def _is_first_visit(self, *key: object) -> bool:
        fresh = key not in self._visited
        self._visited.add(key)
        return fresh

    def _add_runners_of(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._shared:
                path, _, function = name.rpartition("::")
                raise AffectsAll(
                    f"the change reaches `{function}` in `{path}`, which runs on import or in a "
                    "shared fixture"
                )
            self.rows |= self._runners.get(name, set())

    def _methods(self, path: str, scope: str) -> list[str]:
        return [f"{path}::{p.qualified}" for p in self._sources.outline(path).members(scope)]

    def _add_constructors(self, path: str, header: Piece) -> None:
        """A registry makes instances of a class that nothing names, but they leave these traces."""
        lineage = [(path, header), *self._sources.ancestors(path, header)]
        for place, piece in lineage:
            if (piece.qualified, "__init__") in self._sources.outline(place).bindings:
                self._add_runners_of([f"{place}::{piece.qualified}.__init__"])
                return
        if not effects.only_binds(header):
            raise AffectsAll(f"`{header.name}` in `{path}` changed, and a decorator holds it")
        # It leaves no trace when it is made, so whoever can reach its module may hold one.
        near = {path, *self._sources.containing(module_name(path))}
        for place in sorted(near.union(self._sources.containing("import_module"))):
            for piece in self._sources.outline(place).pieces:
                if piece.kind is Form.FUNCTION and effects.looks_up_any_name(piece):
                    self.rows |= self._runners.get(f"{place}::{piece.qualified}", set())
        for place, piece in lineage[1:]:
            self._add_runners_of(
                m for m in self._methods(place, piece.qualified) if m in self._runners
            )
            if (piece.qualified, "__init_subclass__") in self._sources.outline(place).bindings:
                self.file_changed(place)

    def _users(
        self, path: str, name: str, *, checks: bool, among: list[str] | None = None
    ) -> Iterator[Located]:
        """The pieces that may mean a module's name, and the imports that pass it on."""
        module = module_name(path)
        pieces = self._sources.pieces
        for place, piece in (*pieces(name, among), *pieces("import *", among)):
            if piece.kind is Form.IMPORT:
                source = getattr(piece.node, "module", "") or ""
                passes = isinstance(piece.node, ast.ImportFrom) and (
                    imported_name(piece) in (name, "*") and source.split(".")[-1] in (module, "")
                )
                guarded = place == path and name in piece.mentions.names
                if passes or guarded:
                    yield place, piece
            elif (
                name in piece.mentions.members
                or (checks and name in piece.mentions.checked)
                or (place == path and name in piece.mentions.names)
            ):
                yield place, piece

    def _add_rare_callers(self, path: str, piece: Piece) -> None:
        """A function that no benchmark was seen to run may still run on every thousandth call."""
        name = f"{path}::{piece.qualified}"
        if name in self._runners or name in self._shared or not self._is_first_visit("rare", name):
            return
        for place, caller in self._callers(path, piece):
            self.rows |= self._runners.get(f"{place}::{caller.qualified}", set())
            self._add_rare_callers(place, caller)

    def _callers(self, path: str, piece: Piece) -> Iterator[Located]:
        """Those that plainly call it: as `f()`, `module.f()`, or `self.f()` in its own class."""
        owners = ("self", "cls") if piece.scope else ("", module_name(path))
        for place, other in self._sources.pieces(piece.name, [path] if piece.scope else None):
            near = not piece.scope or other.scope == piece.scope
            named = piece.name in other.mentions.names or piece.name in other.mentions.members
            if not (near and named and other.kind is Form.FUNCTION):
                continue
            if any(
                isinstance(node, ast.Call)
                and last_name(node) == piece.name
                and last_name(getattr(node.func, "value", ast.Pass())) in owners
                for node in ast.walk(other.node)
            ) and (piece.scope or (path, piece) in self._sources.definitions(piece.name, place)):
                yield place, other

    def _add_users_of_cached(self, path: str, piece: Piece) -> None:
        """The first benchmark fills a cache, and later ones use the result without the work."""
        rows = self._runners.get(f"{path}::{piece.qualified}")
        if not rows or not self._is_first_visit("cached", path, piece):
            return
        # It is shared if it is made for all, or if a benchmark uses one that it never made.
        maker = f"{path}::{piece.scope}.__init__"
        instance = maker in self._shared or not rows <= self._runners.get(maker, rows)
        if effects.keeps_state(piece, self._sources.outline(path), shared_instance=instance):
            self.rows |= rows
            if piece.name == "__getattr__":
                raise AffectsAll(f"`{piece.qualified}` in `{path}` keeps the values that it makes")
            if effects.is_cached(piece):
                for place, user in self._users(path, piece.name, checks=False):
                    if user.kind is Form.IMPORT:
                        self.name_changed(place, piece.name if user.name == "*" else user.name)
                    else:
                        self.rows |= self._runners.get(f"{place}::{user.qualified}", set())
        is_special = piece.scope and piece.name.startswith("__") and piece.name.endswith("__")
        word = piece.scope.rpartition(".")[2] if is_special else piece.name
        by_file = self._runners_by_file
        files = [file for file in self._sources.python if rows & by_file.get(file, set())]
        for place, caller in self._sources.pieces(word, files):
            together = rows & self._runners.get(f"{place}::{caller.qualified}", set())
            if together and (word in caller.mentions.names or word in caller.mentions.members):
                self._add_users_of_cached(place, caller)

    @cached_property
    def _runners_by_file(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, rows in self._runners.items():
            found.setdefault(name.rpartition("::")[0], set()).update(rows)
        return found

    def _definitions_of(self, names: Iterable[str], path: str, piece: Piece) -> list[Located]:
        """What names in a piece stand for, leaving out its local variables and the built-ins."""
        bindings = self._sources.outline(path).bindings
        return [
            found
            for name in names
            if ("", name) in bindings or ("", "*") in bindings or name in piece.mentions.members
            for found in self._sources.definitions(name, path)
        ]

    @cached_property
    def _compiled_unseen(self) -> set[Located]:
        """What is given to a compiler that the recorder cannot see into, and what that calls."""
        sources = self._sources
        waiting: list[Located] = []
        for path, text in sources.python_texts.items():
            if effects.may_call_a_compiler(text):
                for piece in sources.outline(path).pieces:
                    if effects.is_compiled(piece):
                        waiting.append((path, piece))
                    if handed := effects.handed_to_compilers(piece):
                        waiting += self._definitions_of(handed, path, piece)
        found: set[Located] = set()
        while waiting:
            path, piece = waiting.pop()
            if (path, piece) in found:
                continue
            found.add((path, piece))
            if piece.kind is Form.CLASS:
                waiting += [(path, it) for it in sources.outline(path).members(piece.qualified)]
            elif piece.kind is Form.FUNCTION:
                waiting += self._definitions_of(piece.mentions.names, path, piece)
        return found
