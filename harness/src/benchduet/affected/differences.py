"""Compares two versions of a loaded Python file, and passes each difference to the spread."""

import sys
from collections.abc import Sequence

from benchduet.affected import effects
from benchduet.affected.paths import is_test_module
from benchduet.affected.sources import Everything, Sources, imported_module, module_name
from benchduet.affected.spread import Spread
from benchduet.diff.outline import Form, Outline, Piece, last_name

_DEFINITIONS = (Form.FUNCTION, Form.CLASS, Form.IMPORT)
_DISCOVERERS = ("iter_modules", "walk_packages", "spec_from_file_location")


class Differences:
    def __init__(self, old: Sources, new: Sources, spread: Spread) -> None:
        self._old, self._new, self._spread = old, new, spread
        self.newly_loaded: set[str] = set()

    def changed(self, path: str) -> None:
        old, new = self._old.outline(path), self._new.outline(path)
        if _order(old, new) != _order(new, old):
            raise Everything(f"statements in `{path}` run in another order")
        for scope, name in dict.fromkeys([*old.bindings, *new.bindings]):
            before, after = (
                _on_import(side.bindings.get((scope, name), [])) for side in (old, new)
            )
            if [piece.text for piece in before] != [piece.text for piece in after]:
                self._binding(path, before, after)

    def appeared(self, path: str) -> None:
        """Unchanged code may be waiting for a new file: a plug-in scan, or an optional import."""
        package = path.split("/")[0]
        for word in _DISCOVERERS:
            for place in self._old.containing(word):
                if place.split("/")[0] == package or "/" not in place:
                    raise Everything(f"`{path}` is new, and `{place}` looks for modules")
        name = module_name(path)
        for place, piece in self._old.pieces(name):
            if name not in piece.mentions.members:
                continue
            if piece.kind is Form.IMPORT:
                if path in self._new.imported_files(place, piece):
                    raise Everything(f"`{path}` is new, and `{place}` already imports it")
            elif any(word in piece.text for word in ("Import", "import_module", "find_spec")):
                self._spread.reads(place, piece)

    def load(self, path: str) -> None:
        """A file that is now imported, and was not."""
        if path not in self._old.loaded and path not in self.newly_loaded:
            self.newly_loaded.add(path)
            for piece in _on_import(self._new.outline(path).pieces):
                self._runs(path, piece)

    def _binding(self, path: str, before: list[Piece], after: list[Piece]) -> None:
        first = (before or after)[0]
        scope, name = first.scope, first.name
        olds, news = ({piece.header for piece in side} for side in (before, after))
        gone = [piece for piece in before if piece.header not in news]
        come = [piece for piece in after if piece.header not in olds]
        if name == "__all__" and not scope:
            self._exports(path, [*gone, *come])
            return
        for piece in gone:
            self._stops_running(path, piece)
        for piece in come:
            self._runs(path, piece)
        for piece in before:
            if piece.kind is Form.FUNCTION:
                self._spread.edited(path, piece)
        for piece in after:
            if piece.kind is Form.FUNCTION:
                self._spread.function(path, piece)

        only_functions = all(piece.kind is Form.FUNCTION for piece in (*before, *after))
        decorators = [
            [piece.header for piece in side if piece.decorators] for side in (before, after)
        ]
        if only_functions and len(before) == len(after) and decorators[0] == decorators[1]:
            return
        if scope:
            self._member(path, scope, name)
        elif name.startswith(("__", "pytest_")) or any(
            piece.kind is Form.ASSIGNMENT for piece in before
        ):
            raise Everything(f"`{name}` changed at module level in `{path}`")
        elif name:
            if any(piece.kind is Form.CLASS for piece in before):
                self._spread.members(path, name)
            borrowed = all(piece.kind is Form.IMPORT for piece in (*before, *after))
            self._spread.name(path, name, borrowed=borrowed and not before)

    def _member(self, path: str, scope: str, name: str) -> None:
        outer, _, owner = scope.rpartition(".")
        for header in self._old.outline(path).bindings.get((outer, owner), []):
            self._spread.members(path, scope)
            self._spread.overridden(path, header, name)

    def _exports(self, path: str, pieces: Sequence[Piece]) -> None:
        """`__all__` matters only to `import *`, and to code that reads it."""
        self._spread.name(path, "__all__")
        for place, piece in self._old.pieces("import *"):
            if piece.name == "*" and path in self._old.imported_files(place, piece):
                listed = [
                    side.outline(path).bindings.get(("", "__all__"), []) for side in self._both
                ]
                old, new = ({n for p in side for n in p.mentions.strings} for side in listed)
                if not all(listed):
                    raise Everything(f"`{place}` imports other names from `{path}`")
                for name in sorted(old ^ new):
                    self._spread.name(place, name)
        if not all(effects.is_quiet(piece) for piece in pieces):
            raise Everything(f"code at module level changed in `{path}`")

    @property
    def _both(self) -> tuple[Sources, Sources]:
        return self._old, self._new

    def _runs(self, path: str, piece: Piece) -> None:
        """A piece that now runs on import. Most only bind a name."""
        self._require_quiet(path, piece)
        if piece.kind is Form.IMPORT:
            files = self._new.imported_files(path, piece)
            for file in files:
                self.load(file)
            if not files and not self._is_usual(piece, self._old):
                raise Everything(f"`{path}` now imports `{imported_module(piece)}`")
        elif piece.kind is Form.CLASS:
            self._subclass(path, piece, self._new)

    def _stops_running(self, path: str, piece: Piece) -> None:
        self._require_quiet(path, piece)
        if piece.kind is Form.IMPORT:
            files = self._old.imported_files(path, piece)
            for file in files:
                holds_it = path.startswith(file.removesuffix("__init__.py"))
                if not holds_it and not self._still_imported(file):
                    for inner in _on_import(self._old.outline(file).pieces):
                        self._require_quiet(file, inner)
                        if inner.kind is Form.CLASS:
                            self._subclass(file, inner, self._old)
            if not files and not self._is_usual(piece, self._new):
                raise Everything(f"`{path}` no longer imports `{imported_module(piece)}`")
        elif piece.kind is Form.CLASS:
            self._subclass(path, piece, self._old)

    def _require_quiet(self, path: str, piece: Piece) -> None:
        # A fixture acts on its own module's tests, but in a plug-in on anyone's.
        plugged = "fixture" in map(last_name, piece.decorators) and not is_test_module(path)
        if plugged or not effects.is_quiet(piece):
            level = "class" if piece.scope else "module"
            raise Everything(f"code at {level} level changed in `{path}`")

    def _subclass(self, path: str, header: Piece, sources: Sources) -> None:
        """Its bases may keep a list of their subclasses."""
        for place, ancestor in sources.ancestors(path, header):
            bindings = sources.outline(place).bindings
            bases = map(last_name, getattr(ancestor.node, "bases", ()))
            is_meta = any(base == "type" or base.endswith("Meta") for base in bases)
            hooks = ("__init_subclass__", *(("__new__", "__init__") if is_meta else ()))
            for hook in (p for name in hooks for p in bindings.get((ancestor.qualified, name), [])):
                if effects.files_classes(hook):
                    raise Everything(
                        f"`{ancestor.name}` takes note of its subclass `{header.name}`"
                    )
        if getattr(header.node, "bases", None):
            for place, piece in self._old.pieces("__subclasses__"):
                if "__subclasses__" in piece.mentions.members:
                    self._spread.reads(place, piece)

    def _still_imported(self, file: str) -> bool:
        package = file.removesuffix("__init__.py")
        return any(
            piece.kind is Form.IMPORT and file in self._new.imported_files(place, piece)
            for place, piece in self._new.pieces(module_name(file))
            if not place.startswith(package)
        )

    def _is_usual(self, piece: Piece, other: Sources) -> bool:
        """Whether the other version imports that library too, so that it brings nothing new."""
        library = imported_module(piece).split(".")[0]
        usual = library in sys.stdlib_module_names or library == "pytest"
        return usual or any(
            each.kind is Form.IMPORT and imported_module(each).split(".")[0] == library
            for _, each in other.pieces(library)
        )


def _on_import(pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if not effects.is_script_only(piece)]


def _order(one: Outline, other: Outline) -> list[tuple[str, str]]:
    """The statements that both have and whose order can matter, as they come in `one`."""
    common = set(other.texts)
    ordered = [p for p in one.pieces if p.kind not in _DEFINITIONS or not effects.is_quiet(p)]
    texts = [(piece.scope, piece.text) for piece in ordered if piece.kind is not Form.CONDITION]
    return [text for text in dict.fromkeys(texts) if text in common]
