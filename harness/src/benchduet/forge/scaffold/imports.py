"""Which outside modules a project's benchmarks import, directly or through the project."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from benchduet.forge.scaffold.project import FOR_BENCHMARKS, Project

_ASKED_FOR = re.compile(rb"""importorskip\(\s*["'](\w+)""")


def imported_modules(project: Project) -> list[str]:
    """All that the suite's files name, and what the project's modules import as they load."""
    sources = {PurePosixPath(name) for name in project.files if name.endswith(".py")}
    suite = sorted(path for path in sources if _is_of_suite(path, project))
    # Python finds a module in a folder that is not itself a package.
    roots = {path.parent.parent for path in sources if path.name == "__init__.py"}
    roots = {it for it in roots if it / "__init__.py" not in sources}
    roots |= {PurePosixPath(), PurePosixPath("src")}
    outside: set[str] = set()
    queue = list(suite)
    for path in queue:
        text = project.read(str(path))
        outside.update(name.decode() for name in _ASKED_FOR.findall(text) if path in suite)
        for level, parts in _imports(text, only_at_load=path not in suite):
            starts = path.parents[level - 1 : level] if level else [*roots]
            if not level and path.parent / "__init__.py" not in sources:
                starts = [*starts, path.parent]
            found = [it for start in starts for it in _loaded(start, parts) if it in sources]
            queue += sorted(set(found) - set(queue))
            if not (found or level):
                outside.add(parts[0])
    return sorted(outside - sys.stdlib_module_names)


def _is_of_suite(path: PurePosixPath, project: Project) -> bool:
    """A benchmark, a conftest.py above one, or any module in a folder made for them."""
    folders = project.folders
    beside = any(FOR_BENCHMARKS.search(it.name) for it in folders.intersection(path.parents))
    above = path.name == "conftest.py" and path.parent in folders
    return str(path) in project.found or beside or above


def _loaded(start: PurePosixPath, parts: list[str]) -> Iterator[PurePosixPath]:
    """The files that importing `a.b.c` may run."""
    for part in parts:
        start /= part
        yield from (start / "__init__.py", start.with_name(f"{part}.py"))


def _imports(text: bytes, only_at_load: bool) -> Iterator[tuple[int, list[str]]]:
    """Each with its count of leading dots."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # It may be written for a newer Python than ours.
        names = re.findall(rb"(?m)^(?:import|from)[ \t]+(\w[\w.]*)", text)
        yield from ((0, name.decode().split(".")) for name in names)
        return
    for node in _run_at_load(tree.body) if only_at_load else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, it.name.split(".")) for it in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, [*module, it.name]) for it in node.names)


def _run_at_load(body: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    """Without functions, conditions, and attempts whose failure the module gets over."""
    for node in body:
        yield node
        if isinstance(node, ast.Try) and all(
            isinstance(it.body[-1], ast.Raise) for it in node.handlers
        ):
            yield from _run_at_load(node.body)
