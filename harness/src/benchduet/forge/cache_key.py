"""When, and under which key, Actions keeps benchduet's cache folder between runs."""

import os
import platform
from collections.abc import Sequence

from benchduet import __version__
from benchduet.measure.machine import processor
from benchduet.sides.cache import CacheEntry, digest
from benchduet.sides.environments.interpreters import inspect_python

SAVED_CAP = "1G"
"""A repository has 10 GB for all its caches, and each of our jobs saves one."""
_SLIGHT = 1 << 20
_LAYOUT = 2
"""Caches of layout 1 hold copies of ignored files, and must not be uploaded again."""


def worth_saving(before: Sequence[CacheEntry], after: Sequence[CacheEntry]) -> bool:
    """Whether there is a new entry, or one has grown by more than any edit makes bytecode grow."""
    sizes = {entry.path: entry.size for entry in before}
    return any(
        entry.path not in sizes or entry.size > sizes[entry.path] + _SLIGHT
        for entry in after
        if entry.last_used
    )


def cache_prefix(python: str, device: str) -> str:
    """Changes with anything outside the repository that a built side or compiled code needs."""
    # Native code is often built for the very processor, which differs between hosted runs.
    system = platform.system(), platform.libc_ver(), os.environ.get("ImageOS"), processor()  # noqa: SIM112
    needs = digest(__version__, _LAYOUT, system, inspect_python(python).identity())
    return f"benchduet-{device}-{needs}-"
