"""Notes which libraries a worker imports, in order, for the fork server to import."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
from collections.abc import Collection
from typing import Any

from .messages import Import
from .origins import file_of

# They differ between the sides, or between benchmarks, and no library reads them on import.
_OWN = ("PYTHONPATH", "PYTEST_CURRENT_TEST", "ASV_CONF_DIR")


class Libraries:
    """A finder that finds nothing."""

    def __init__(self, packages: Collection[str], overlays: Collection[str], forked: bool) -> None:
        self._packages = packages
        self._overlays = tuple(f"{overlay}{os.sep}" for overlay in overlays)
        self._start = dict(os.environ)
        self._asked: dict[str, dict[str, str | None]] = {name: {} for name in sys.modules}
        self._told: set[str] = set(sys.modules if forked else ())
        standard = (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
        homes = [*standard, *site.getsitepackages(), site.getusersitepackages()]
        homes += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
        self._homes = tuple(f"{home}{os.sep}" for home in homes)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name not in self._asked:
            self._asked[name] = {} if "." in name else self._environment()

    def _environment(self) -> dict[str, str | None]:
        now = dict(os.environ)
        names = (now.keys() | self._start.keys()).difference(_OWN)
        return {name: now.get(name) for name in names if now.get(name) != self._start.get(name)}

    def news(self) -> list[Import]:
        fresh = [name for name in self._asked if name not in self._told and name in sys.modules]
        self._told.update(fresh)
        return [Import(name, self._is_library(name), self._asked[name]) for name in fresh]

    def absent(self) -> list[str]:
        return [name for name in self._asked if "." not in name and name not in sys.modules]

    def _is_library(self, name: str) -> bool:
        module = sys.modules.get(name)
        if module is None or name.partition(".")[0] in self._packages:
            return False
        file = file_of(module)
        if file is None:
            # Built in, or a namespace package. A module that the suite made up has no spec.
            return "." in name or getattr(module, "__spec__", None) is not None
        if file.startswith(self._overlays):
            return False
        # torch registers modules under names such as `_ops.py`, which are no files.
        return file.startswith(self._homes) or ("." in name and os.sep not in file)
