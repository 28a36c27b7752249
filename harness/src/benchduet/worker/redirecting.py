"""Makes a process import a side's own copy of the project, whatever is installed.

Every Python process that a benchmark starts imports this, so it imports next to nothing.
"""

# ruff: noqa: PTH110, PTH112, PTH118
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

SIDE = "BENCHDUET_SIDE"
"""For those processes: the side's root, and then the folders that it stands in for."""
FOLLOW = "BENCHDUET_FOLLOW"
"""The folder in which they write down what they run, if they are to."""


def within(homes: Sequence[str], file: str) -> str | None:
    """A path relative to one of `homes`, unless it is in an environment kept there."""
    path = os.path.realpath(file) + os.sep
    for home in (home + os.sep for home in homes):
        if not path.startswith(home) or "-packages/" in path[len(home) :]:
            continue
        prefixes = (os.path.realpath(it) + os.sep for it in (sys.prefix, sys.base_prefix))
        if not any(path.startswith(it) and not home.startswith(it) for it in prefixes):
            return path[len(home) :].rstrip(os.sep)
    return None


class _Redirected:
    """An editable install's finder, with its answers moved to the side."""

    def __init__(self, finder: Any, root: str, homes: Sequence[str]) -> None:
        self._finder, self._root, self._homes = finder, root, homes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)
        relative = within(self._homes, spec.origin) if spec and spec.origin else None
        if relative is None:
            return spec
        own = os.path.join(self._root, relative)
        return spec_from_file_location(name, own) if os.path.exists(own) else None


def redirect_imports(root: str, homes: Sequence[str]) -> None:
    """Points whatever `PYTHONPATH` or an editable install finds in `homes` at `root`."""
    os.environ[SIDE] = os.pathsep.join([root, *homes])
    if not homes:
        return
    moved = []
    for index, entry in enumerate(sys.path):
        relative = within(homes, entry) if entry else None
        own = os.path.normpath(os.path.join(root, relative or ""))
        if relative is not None and (os.path.isdir(own) or own.endswith("/src")):
            sys.path[index] = own
            moved.append(own)
    # A child that skips `site` gets no further than this.
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [entry for entry in inherited if entry and os.path.normpath(entry) in sys.path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(kept + moved))
    for index, finder in enumerate(sys.meta_path):
        if "editable" in str(getattr(finder, "__module__", "")).lower():
            sys.meta_path[index] = _Redirected(finder, root, homes)


def customise_site(own_folder: str) -> None:
    """What our `sitecustomize` does. It then runs the one that it stands in front of."""
    if side := os.environ.get(SIDE):
        root, *homes = side.split(os.pathsep)
        redirect_imports(root, homes)
        if folder := os.environ.get(FOLLOW):
            from .recording.child_tracing import trace_process

            trace_process(root, folder)
        from .profiling.sampler_wait import await_sampler

        os.register_at_fork(after_in_child=await_sampler)
        await_sampler()
    from _frozen_importlib_external import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [it for it in sys.path if it != own_folder])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))
