"""The functions of a Python file, as statements that can be compared."""

import ast
import copy
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from benchduet.diff.outline import Form, Function, Outline

MODULE = "<module>"
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(frozen=True)
class Statement:
    code: str
    """Its place in the nesting and its syntax, without the statements nested in it."""
    line: int
    last_line: int


Functions = dict[str, list[Statement]]
"""By `__qualname__`. A property's getter and setter share one entry."""


def functions_of(outline: Outline) -> Functions:
    """What runs outside any function is under `MODULE`."""
    functions: Functions = {MODULE: []}

    def visit(node: ast.AST, prefix: str) -> None:
        if isinstance(node, Function):
            functions.setdefault(prefix + node.name, []).extend(_statements(node))
            prefix += f"{node.name}.<locals>."
        elif isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        for _, child in _nested(node):
            visit(child, prefix)

    for piece in outline.pieces:
        visit(piece.node, f"{piece.scope}." if piece.scope else "")
        if piece.kind is not Form.FUNCTION:
            functions[MODULE] += _statements(piece.node, piece.scope)
    return functions


def changed_line(before: list[Statement], after: list[Statement], word: str = "") -> int | None:
    """The first changed line of `after`, or the first of those that use `word`."""
    old, new = ([statement.code for statement in side] for side in (before, after))
    if old == new or not new:
        return None
    opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    spans = [(start, end) for tag, _, _, start, end in opcodes if tag != "equal"]
    written = [statement for start, end in spans for statement in after[start:end]]
    if not written:  # Lines were only taken out, so name the one that stands in their place.
        return after[min(spans[0][0], len(after) - 1)].line
    using = [it for it in written if word and re.search(rf"\b{re.escape(word)}\b", it.code)]
    return (using or written)[0].line


def outermost(functions: Functions) -> Functions:
    """As the recorder names them: a nested function's statements belong to its outer one."""
    found: Functions = {}
    for name, statements in functions.items():
        if name != MODULE:
            found.setdefault(name.partition(".<locals>")[0], []).extend(statements)
    return found


def _nested(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each statement in it, with the name of its block."""
    if not isinstance(node, ast.expr):
        yield from ((block, child) for block in _BLOCKS for child in getattr(node, block, []))


def _statements(node: ast.AST, place: str = "") -> Iterator[Statement]:
    header = copy.copy(node)
    for block, _ in _nested(node):
        setattr(header, block, [])
    located = node.pattern if isinstance(node, ast.match_case) else node
    line = getattr(located, "lineno", 1)
    yield Statement(f"{place} {ast.dump(header)}", line, getattr(located, "end_lineno", line))
    for block, child in _nested(node):
        if not isinstance(child, Function):
            yield from _statements(child, f"{place}/{block}")
