"""The functions of a C, C++, Cython or Rust file, and the symbols that they are compiled to."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import tree_sitter_cpp
import tree_sitter_rust
from tree_sitter import Language, Node, Parser

_CYTHON = {".pyx", ".pxd", ".pxi"}
# The grammar of C++ reads C and CUDA well enough to find their functions.
_CPP = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".cu", ".cuh", ".m", ".mm"}
_GRAMMARS = {".rs": tree_sitter_rust.language} | dict.fromkeys(_CPP, tree_sitter_cpp.language)
_UNREAD = {".go", ".f", ".f90", ".s", ".zig", ".so"}

_FUNCTION_NODES = {"function_definition", "function_item"}
# The nodes that hold methods, each with the field that names their class.
_CLASS_NODES = {"class_specifier": "name", "struct_specifier": "name", "impl_item": "type"}
_TYPE_ARGUMENTS = re.compile(r"(?<!operator)<.*>")

_CYTHON_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|#.*')
_CYTHON_CLASS = re.compile(r"\s*(?:cdef )?(?:cppclass|class) (\w+)")
_CYTHON_HEADER = re.compile(r"\s*(?!\s|@|(?:if|elif|else|for|while|with)\b)[^=;(]*?(\w+)\s*\(")
# A longer line is data, and would make the search for a header slow.
_LONGEST_HEADER = 500


@dataclass(frozen=True)
class Definition:
    name: str
    scope: str
    """The class of a method, or empty."""
    line: int
    """The one that holds its name."""
    code: dict[int, str]
    """By line, without layout or comments."""


def is_native(path: str) -> bool:
    return _suffix(path) in {*_CYTHON, *_GRAMMARS, *_UNREAD}


def is_cython(path: str) -> bool:
    return _suffix(path) in _CYTHON


def definitions_in(path: str, source: bytes) -> list[Definition]:
    """Empty for a language that is not read."""
    if is_cython(path):
        return list(_cython_definitions(source.decode(errors="replace")))
    if grammar := _GRAMMARS.get(_suffix(path)):
        return list(_parsed_definitions(Parser(Language(grammar())).parse(source).root_node))
    return []


def compiled_to(
    symbol: str, line: int, definitions: Sequence[Definition], *, cython: bool
) -> list[Definition]:
    """Those that fit a sampled symbol and its line best. There are several if it is ambiguous."""

    def is_named(definition: Definition) -> bool:
        before = symbol.removesuffix(definition.name)
        # Cython joins a function's name to those of its module and class with `_` and a length.
        joints = "_0123456789" if cython else ":"
        return before != symbol and (not before or before[-1] in joints)

    def fit(definition: Definition) -> tuple[bool, int, bool]:
        holds_line = min(definition.code) <= line <= max(definition.code)
        in_scope = bool(definition.scope) and definition.scope in symbol
        return holds_line, len(definition.name), in_scope

    named = [definition for definition in definitions if is_named(definition)]
    best = max(map(fit, named), default=None)
    return [definition for definition in named if fit(definition) == best]


def changed_line(now: Definition, before: Sequence[Definition]) -> int | None:
    """`before` is all of the older file."""
    lines, code = list(now.code), list(now.code.values())
    olds = [list(it.code.values()) for it in before if (it.scope, it.name) == (now.scope, now.name)]
    if any("".join(old) == "".join(code) for old in olds):
        return None
    # Of several overloads, the most similar is taken for its older version.
    matchers = [difflib.SequenceMatcher(None, old, code, autojunk=False) for old in olds or [[]]]
    opcodes = max(matchers, key=lambda matcher: matcher.ratio()).get_opcodes()
    first = next(start for tag, _, _, start, _ in opcodes if tag != "equal")
    return lines[min(first, len(lines) - 1)]


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _parsed_definitions(root: Node) -> Iterator[Definition]:
    waiting = [(root, "")]
    while waiting:
        node, scope = waiting.pop()
        if node.type in _FUNCTION_NODES and (name := _name_of(node)):
            *scopes, short = _TYPE_ARGUMENTS.sub("", _text(name)).split("::")
            line = name.start_point[0] + 1
            yield Definition(short, scopes[-1] if scopes else scope, line, _code_by_line(node))
            continue
        if node.type in _CLASS_NODES and (
            owner := node.child_by_field_name(_CLASS_NODES[node.type])
        ):
            scope = _TYPE_ARGUMENTS.sub("", _text(owner))
        waiting += [(child, scope) for child in reversed(node.named_children)]


def _name_of(function: Node) -> Node | None:
    if function.type == "function_item":
        return function.child_by_field_name("name")
    # In C and C++ the name is innermost among the declarators of pointers and parameters.
    node = function.child_by_field_name("declarator")
    while node and node.type.endswith("_declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node


def _code_by_line(function: Node) -> dict[int, str]:
    code: dict[int, str] = {}
    waiting = [function]
    while waiting:
        node = waiting.pop()
        if node.type.endswith("comment"):
            continue
        if node.children:
            waiting += reversed(node.children)
        else:
            line = node.start_point[0] + 1
            code[line] = code.get(line, "") + _text(node).strip("\r\n")
    return code


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _cython_definitions(text: str) -> Iterator[Definition]:
    """No grammar of Cython is packaged, so its functions are found by their indentation."""
    text = _CYTHON_COMMENT.sub(lambda match: match[1] or "", text)
    lines = [line.expandtabs().rstrip() for line in text.split("\n")]
    scope = ""
    start = 0
    while start < len(lines):
        line, end = lines[start], start + 1
        if found := _CYTHON_CLASS.match(line):
            scope = found[1]
        elif line:
            scope = scope if _indent(line) else ""
            if header := _CYTHON_HEADER.match(line[:_LONGEST_HEADER]):
                while end < len(lines) and _belongs_to(line, lines[end]):
                    end += 1
                code = {n + 1: "".join(lines[n].split()) for n in range(start, end) if lines[n]}
                if any(part.endswith(":") for part in code.values()):
                    yield Definition(header[1], scope, start + 1, code)
        start = end


def _belongs_to(header: str, line: str) -> bool:
    return not line or _indent(line) > _indent(header) or line.lstrip().startswith(")")
