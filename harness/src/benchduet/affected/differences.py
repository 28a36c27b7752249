"""Compares two versions of a loaded Python file, and hands each difference to the analysis."""

import sys
from collections.abc import Sequence

from benchduet.affected import effects
from benchduet.affected.impact import ImpactAnalysis
from benchduet.affected.paths import is_test_module
from benchduet.affected.sources import AffectsAll, Sources, imported_module, module_name
from benchduet.diff.outline import Form, Outline, Piece, last_name

_DEFINITIONS = (Form.FUNCTION, Form.CLASS, Form.IMPORT)
# Functions that find modules which no import statement names.
_DISCOVERERS = ("iter_modules", "walk_packages", "spec_from_file_location")


class Differences:
    def __init__(self, old: Sources, new: Sources, impact: ImpactAnalysis) -> None:
        self._old = old
        self._new = new
        self._impact = impact
        self.newly_loaded: set[str] = set()

    def changed(self, path: str) -> None:
        old, new = self._old.outline(path), self._new.outline(path)
        if _order(old, new) != _order(new, old):
            raise AffectsAll(f"statements in `{path}` run in another order")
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
                    raise AffectsAll(f"`{path}` is new, and `{place}` looks for modules")
        name = module_name(path)
        for place, piece in self._old.pieces(name):
            if name not in piece.mentions.members:
                continue
            if piece.kind is Form.IMPORT:
                if path in self._new.imported_files(place, piece):
                    raise AffectsAll(f"`{path}` is new, and `{place}` already imports it")
            elif any(word in piece.text for word in ("Import", "import_module", "find_spec")):
                self._impact.input_changed(place, piece)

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
        removed = [piece for piece in before if piece.header not in news]
        added = [piece for piece in after if piece.header not in olds]
        if name == "__all__" and not scope:
            self._exports(path, [*removed, *added])
            return
        for piece in removed:
            self._stops_running(path, piece)
        for piece in added:
            self._runs(path, piece)
        for piece in before:
            if piece.kind is Form.FUNCTION:
                self._impact.code_edited(path, piece)
        for piece in after:
            if piece.kind is Form.FUNCTION:
                self._impact.function_changed(path, piece)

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
            raise AffectsAll(f"`{name}` changed at module level in `{path}`")
        elif name:
            if any(piece.kind is Form.CLASS for piece in before):
                self._impact.class_changed(path, name)
            new_import = not before and all(piece.kind is Form.IMPORT for piece in after)
            self._impact.name_changed(path, name, new_import=new_import)

    def _member(self, path: str, scope: str, name: str) -> None:
        outer, _, owner = scope.rpartition(".")
        for header in self._old.outline(path).bindings.get((outer, owner), []):
            self._impact.class_changed(path, scope)
            self._impact.overridden(path, header, name)

    def _exports(self, path: str, pieces: Sequence[Piece]) -> None:
        """`__all__` matters only to `import *`, and to code that reads it."""
        self._impact.name_changed(path, "__all__")
        for place, piece in self._old.pieces("import *"):
            if piece.name == "*" and path in self._old.imported_files(place, piece):
                listed = [
                    side.outline(path).bindings.get(("", "__all__"), [])
                    for side in (self._old, self._new)
                ]
                old, new = ({n for p in side for n in p.mentions.strings} for side in listed)
                if not all(listed):
                    raise AffectsAll(f"`{place}` imports other names from `{path}`")
                for name in sorted(old ^ new):
                    self._impact.name_changed(place, name)
        if not all(effects.only_binds(piece) for piece in pieces):
            raise AffectsAll(f"code at module level changed in `{path}`")

    def _runs(self, path: str, piece: Piece) -> None:
        """A piece that now runs on import. Most only bind a name."""
        self._require_only_binds(path, piece)
        if piece.kind is Form.IMPORT:
            files = self._new.imported_files(path, piece)
            for file in files:
                self.load(file)
            if not files and not self._is_usual(piece, self._old):
                raise AffectsAll(f"`{path}` now imports `{imported_module(piece)}`")
        elif piece.kind is Form.CLASS:
            self._subclass(path, piece, self._new)

    def _stops_running(self, path: str, piece: Piece) -> None:
        self._require_only_binds(path, piece)
        if piece.kind is Form.IMPORT:
            files = self._old.imported_files(path, piece)
            for file in files:
                holds_it = path.startswith(file.removesuffix("__init__.py"))
                if not holds_it and not self._still_imported(file):
                    for inner in _on_import(self._old.outline(file).pieces):
                        self._require_only_binds(file, inner)
                        if inner.kind is Form.CLASS:
                            self._subclass(file, inner, self._old)
            if not files and not self._is_usual(piece, self._new):
                raise AffectsAll(f"`{path}` no longer imports `{imported_module(piece)}`")
        elif piece.kind is Form.CLASS:
            self._subclass(path, piece, self._old)

    def _require_only_binds(self, path: str, piece: Piece) -> None:
        # A fixture acts on its own module's tests, but in a plug-in on anyone's.
        plugged = "fixture" in map(last_name, piece.decorators) and not is_test_module(path)
        if plugged or not effects.only_binds(piece):
            level = "class" if piece.scope else "module"
            raise AffectsAll(f"code at {level} level changed in `{path}`")

    def _subclass(self, path: str, header: Piece, sources: Sources) -> None:
        """Its bases may keep a list of their subclasses."""
        for place, ancestor in sources.ancestors(path, header):
            bindings = sources.outline(place).bindings
            bases = map(last_name, getattr(ancestor.node, "bases", ()))
            is_meta = any(base == "type" or base.endswith("Meta") for base in bases)
            hooks = ("__init_subclass__", *(("__new__", "__init__") if is_meta else ()))
            for hook in (p for name in hooks for p in bindings.get((ancestor.qualified, name), [])):
                if effects.registers_classes(hook):
                    raise AffectsAll(
                        f"`{ancestor.name}` takes note of its subclass `{header.name}`"
                    )
        if getattr(header.node, "bases", None):
            for place, piece in self._old.pieces("__subclasses__"):
                if "__subclasses__" in piece.mentions.members:
                    self._impact.input_changed(place, piece)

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
    ordered = [p for p in one.pieces if p.kind not in _DEFINITIONS or not effects.only_binds(p)]
    texts = [(piece.scope, piece.text) for piece in ordered if piece.kind is not Form.CONDITION]
    return [text for text in dict.fromkeys(texts) if text in common]
