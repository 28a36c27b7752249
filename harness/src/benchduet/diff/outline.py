"""A Python file as pieces that can be compared. Comments, docstrings and layout are gone."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

Function = ast.FunctionDef | ast.AsyncFunctionDef

# These never read a function's annotations. Others may, as `singledispatch` and pydantic do.
_PLAIN = {"property", "setter", "staticmethod", "classmethod", "abstractmethod"}


class Form(Enum):
    FUNCTION = auto()
    CLASS = auto()
    IMPORT = auto()
    ASSIGNMENT = auto()
    CONDITION = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Mentions:
    names: frozenset[str]
    """Read as bare names."""
    checked: frozenset[str]
    """Read as the class in `isinstance` or `issubclass`, which looks at none of its members."""
    members: frozenset[str]
    """Named as an attribute, in a string or in an import."""
    strings: frozenset[str]


@dataclass(frozen=True, eq=False)
class Piece:
    """A function, a class's header, or one statement at module or class level."""

    kind: Form
    scope: str
    """The class that holds it, or empty."""
    name: str
    """What it binds, or empty."""
    node: ast.AST
    guards: tuple[ast.AST, ...]
    """The conditions and handlers that it stands under."""

    @property
    def qualified(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name

    @cached_property
    def text(self) -> str:
        return "".join(ast.dump(node) for node in (*self.guards, self.node))

    @cached_property
    def decorators(self) -> list[ast.expr]:
        return list(getattr(self.node, "decorator_list", ()))

    @cached_property
    def evaluated(self) -> list[ast.AST]:
        """The parts that run on import."""
        node = self.node
        if isinstance(node, Function):
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            return [*self.guards, *self.decorators, *defaults]
        return [*self.guards, node]

    @cached_property
    def header(self) -> str:
        return "".join(ast.dump(node) for node in self.evaluated)

    @cached_property
    def mentions(self) -> Mentions:
        return mentions_in([*self.guards, self.node])


@dataclass(frozen=True, eq=False)
class Outline:
    pieces: tuple[Piece, ...] = ()

    @cached_property
    def bindings(self) -> dict[tuple[str, str], list[Piece]]:
        """By scope and name. A property, or a fallback under `except`, binds one name twice."""
        found: dict[tuple[str, str], list[Piece]] = {}
        for piece in self.pieces:
            found.setdefault((piece.scope, piece.name), []).append(piece)
        return found

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        return [(piece.scope, piece.text) for piece in self.pieces]

    @cached_property
    def strings(self) -> set[str]:
        return {text for piece in self.pieces for text in piece.mentions.strings}

    def members(self, scope: str) -> list[Piece]:
        return [piece for piece in self.pieces if f"{piece.scope}.".startswith(f"{scope}.")]


@lru_cache(maxsize=2048)
def outline(source: bytes) -> Outline | None:
    """`None` if this Python cannot parse it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
        _strip(tree.body)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return Outline(tuple(_pieces(tree.body, "", ())))


def code_differs(old: bytes | None, new: bytes | None) -> bool:
    """Whether more than comments, docstrings, layout and unread annotations differ."""
    if old is None or new is None:
        return old != new
    first, second = outline(old), outline(new)
    return first is None or second is None or first.texts != second.texts


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, `a.b.c(x)` and `a.b.c[x]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "attr", None) or getattr(node, "id", "")


def mentions_in(nodes: Sequence[ast.AST]) -> Mentions:
    names, checked, members, strings = (set[str]() for _ in range(4))
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                names.add(node.id)
        elif isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                strings.add(node.value)
                # As in `getattr(module, "name")` or a plug-in's "package.module:name".
                if " " not in node.value:
                    members.update(node.value.replace(":", ".").split("."))
        elif _is_class_check(node):
            subject, *classes = node.args  # type: ignore[attr-defined]
            inner = mentions_in(classes)
            checked |= inner.names | inner.members
            waiting.append(subject)
        else:
            if isinstance(node, ast.Attribute):
                members.add(node.attr)
            elif isinstance(node, ast.alias):
                members.update(node.name.split("."))
            elif isinstance(node, ast.ImportFrom) and node.module:
                members.update(node.module.split("."))
            elif isinstance(node, ast.AugAssign):
                names.add(last_name(node.target))
            waiting.extend(ast.iter_child_nodes(node))
    return Mentions(*map(frozenset, (names, checked, members, strings)))


def _is_class_check(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in ("isinstance", "issubclass")
        and len(node.args) == 2
        and not any(isinstance(inner, ast.Call) for inner in ast.walk(node.args[1]))
    )


def _strip(body: list[ast.stmt]) -> None:
    """Drops, in place, what cannot alter a run."""
    body[:] = [
        node
        for node in body
        if not isinstance(node, ast.Pass)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]
    for node in body:
        if isinstance(node, Function) and all(last_name(d) in _PLAIN for d in node.decorator_list):
            node.returns = None
            for argument in ast.iter_child_nodes(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for part in ("body", "orelse", "finalbody"):
                _strip(getattr(holder, part, []))


def _pieces(body: Sequence[ast.stmt], scope: str, guards: tuple[ast.AST, ...]) -> Iterator[Piece]:
    for node in body:
        if isinstance(node, Function):
            yield Piece(Form.FUNCTION, scope, node.name, node, guards)
        elif isinstance(node, ast.ClassDef):
            members, node.body = node.body, []
            header = Piece(Form.CLASS, scope, node.name, node, guards)
            yield header
            yield from _pieces(members, header.qualified, ())
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imports(node, scope, guards)
        elif isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
            yield from _pieces(node.orelse, scope, guards)
        elif isinstance(node, ast.If):
            yield Piece(Form.CONDITION, scope, "", node.test, guards)
            yield from _pieces(node.body, scope, (*guards, node.test))
            yield from _pieces(node.orelse, scope, (*guards, ast.UnaryOp(ast.Not(), node.test)))
        elif isinstance(node, ast.Try):
            caught = [handler.type or ast.Constant(None) for handler in node.handlers]
            blocks = [node.body, node.orelse, node.finalbody, *(h.body for h in node.handlers)]
            for position, block in enumerate(blocks):
                yield from _pieces(block, scope, (*guards, *caught, ast.Constant(position)))
        elif bound := _assigned(node):
            yield from (Piece(Form.ASSIGNMENT, scope, name, node, guards) for name in bound)
        else:
            yield Piece(Form.OTHER, scope, "", node, guards)


def _imports(
    node: ast.Import | ast.ImportFrom, scope: str, guards: tuple[ast.AST, ...]
) -> Iterator[Piece]:
    for alias in node.names:
        single: ast.stmt = ast.Import([alias])
        if isinstance(node, ast.ImportFrom):
            single = ast.ImportFrom(node.module, [alias], node.level)
        name = alias.asname or alias.name.split(".")[0]
        yield Piece(Form.IMPORT, scope, name, ast.copy_location(single, node), guards)


def _assigned(node: ast.stmt) -> list[str]:
    """The names that a statement assigns, if it assigns nothing but names."""
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign | ast.AugAssign):
        targets = [node.target]
    flat = [inner for target in targets for inner in getattr(target, "elts", [target])]
    names = [target.id for target in flat if isinstance(target, ast.Name)]
    return names if len(names) == len(flat) else []
