"""Puts the timer into the edited functions as their modules are imported. No file is changed."""

from __future__ import annotations

import ast
import builtins
import functools
import gc
import importlib
import os
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from .timer import FunctionTimer

_DECORATOR = "__benchduet_timed__"


def install(timer: FunctionTimer, root: str, functions: dict[str, dict[str, str]]) -> None:
    """For the rest of the process. `functions` is as in `UnitTests`."""
    files = {os.path.realpath(Path(root, file)): ids for file, ids in functions.items()}
    names = {Path(file).name for file in functions}
    machinery: Any = vars(importlib)["_bootstrap"]
    load, get_code = machinery._find_and_load_unlocked, SourceFileLoader.get_code

    def untimed_load(*args: Any, **kwargs: Any) -> Any:
        timer.pause()
        try:
            return load(*args, **kwargs)
        finally:
            timer.resume()

    def get_timed_code(loader: Any, name: str) -> Any:
        ids = Path(loader.path).name in names and files.get(os.path.realpath(loader.path))
        return with_timers(loader.path, ids) if ids else get_code(loader, name)

    machinery._find_and_load_unlocked = untimed_load
    SourceFileLoader.get_code = get_timed_code  # type: ignore[method-assign, assignment]
    vars(builtins)[_DECORATOR] = lambda id: functools.partial(timer.decorate, id)
    gc.callbacks.append(lambda phase, _: timer.pause() if phase == "start" else timer.resume())


def with_timers(file: str, ids: dict[str, str]) -> CodeType:
    """The timer is the innermost decorator, so the project's own see what they expect.

    Nested functions get one too, since they may be called after the outer one has returned.
    """

    def visit(node: ast.AST, prefix: str, id: str | None) -> None:
        if isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            id = id or ids.get(prefix + node.name)
            if not id:
                return
            decorator = ast.Call(ast.Name(_DECORATOR, ast.Load()), [ast.Constant(id)], [])
            node.decorator_list.append(
                ast.fix_missing_locations(ast.copy_location(decorator, node))
            )
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, prefix, id)

    tree = ast.parse(Path(file).read_bytes(), file)
    visit(tree, "", None)
    return compile(tree, file, "exec", dont_inherit=True)
