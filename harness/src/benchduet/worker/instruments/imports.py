"""Times each module's import, without the modules that it imports in turn."""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from time import thread_time
from typing import Any

from ..messages import ImportTime
from ..origins import file_of
from ..profiling.places import locate
from .stopwatch import elapsed


@dataclass
class Imported:
    name: str
    importer: Imported | None
    seconds: float = 0
    cpu: float = 0

    def chain(self) -> list[str]:
        """The imports that led to it, the outermost first, and itself."""
        return [*(self.importer.chain() if self.importer else ()), self.name]


class _Log(threading.local):
    def __init__(self) -> None:
        self.current: Imported | None = None
        self.imports: dict[str, Imported] = {}
        self.cpu = 0.0


_log = _Log()


@contextmanager
def _timing(name: str) -> Iterator[Imported]:
    """What it takes is taken off the import that it is a part of."""
    own = _log.current = Imported(name, _log.current)
    began, cpu_began = elapsed(), thread_time()
    try:
        yield own
    finally:
        seconds, cpu = elapsed() - began, thread_time() - cpu_began
        own.seconds += seconds
        own.cpu += cpu
        _log.cpu += own.cpu
        _log.current = own.importer
        if own.importer:
            own.importer.seconds -= seconds
            own.importer.cpu -= cpu


def watch_imports(after_each: Callable[[], None]) -> None:
    """For the rest of the process. Only an import of a module that is not loaded yet is seen."""
    machinery: Any = vars(importlib)["_bootstrap"]
    load, get_code = machinery._find_and_load_unlocked, SourceFileLoader.get_code

    def timed_load(name: str, *args: Any, **kwargs: Any) -> Any:
        with _timing(name) as imported:
            _log.imports[name] = imported
            module = load(name, *args, **kwargs)
        after_each()
        return module

    def untimed_get_code(loader: Any, name: str) -> Any:
        with _timing(name):  # Left out, since one side may have its bytecode and the other not.
            return get_code(loader, name)

    for wrapper in (timed_load, untimed_get_code):
        # Warnings and torch.compile know the import system's frames by their file, and skip them.
        wrapper.__code__ = wrapper.__code__.replace(co_filename=load.__code__.co_filename)
    machinery._find_and_load_unlocked = timed_load
    SourceFileLoader.get_code = untimed_get_code  # type: ignore[method-assign,assignment]


def cpu_without_imports() -> float:
    """This thread's processor time, less that of the imports that have ended."""
    return thread_time() - _log.cpu


def take_imports() -> list[Imported]:
    """This thread's, since they were last taken."""
    taken = list(_log.imports.values())
    _log.imports.clear()
    return taken


def project_imports(
    root: str, packages: Collection[str], suite: Collection[str]
) -> list[ImportTime]:
    """Takes those of the project's modules and of what they pull in. `suite` names its files."""

    @functools.cache
    def own_file(name: str) -> str | None:
        file = file_of(sys.modules.get(name))
        installed = name.partition(".")[0] in packages
        if not file or not (installed or file.startswith(root)):
            return None
        short, in_tree = locate(file, root)
        return short if (installed or in_tree) and short not in suite else None

    found = []
    for imported in take_imports():
        chain = imported.chain()
        if own := [name for name in chain if own_file(name)]:
            beyond = chain[chain.index(own[-1]) + 1 :]
            found.append(
                ImportTime(
                    module=imported.name,
                    seconds=max(imported.seconds, 0),
                    root=own[0],
                    file=own_file(own[-1]) or "",
                    library=beyond[0] if beyond else None,
                )
            )
    return found
