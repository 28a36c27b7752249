"""Overlays: virtual environments that see all of another's packages, behind their own."""

import os
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache, digest
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.processes import run_command

_PARENT = "zzz_benchduet_parent.pth"  # .pth files load in name order, and its own come first.


def make_overlay(
    parent: Interpreter, folder: Path, budget: Budget, pip: bool = True
) -> Interpreter:
    """With `pip`, for a user's `install` command. It never removes anything from `parent`."""
    needs_pip = pip and "pip" not in parent.distributions
    run_command(
        [str(parent.path), "-m", "venv", *([] if needs_pip else ["--without-pip"]), str(folder)],
        cwd=folder.parent,
        env=os.environ,
        budget=budget,
        failure="Making a virtual environment failed",
        remedy="Install Python's venv module.",
    )
    overlay = inspect_python(str(folder / "bin/python"))
    lines = [f"import site; site.addsitedir({site!r})\n" for site in parent.sites]
    (overlay.own_site / _PARENT).write_text("".join(lines), encoding="utf-8")
    for name in ("pip", "pip3"):  # Else the shell finds the parent's, which installs there.
        script = folder / "bin" / name
        script.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
        script.chmod(0o755)
    _adopt_scripts(parent, overlay)
    return inspect_python(str(overlay.path))


def _adopt_scripts(parent: Interpreter, overlay: Interpreter) -> None:
    """A console script names its interpreter, and would run with the parent's packages."""
    old, new = (os.fsencode(it.path.parent / "python") for it in (parent, overlay))
    if not parent.own_site.is_relative_to(parent.path.parents[1]):
        return
    for script in parent.path.parent.iterdir():
        own = overlay.path.parent / script.name
        if os.path.lexists(own) or not script.is_file() or not os.access(script, os.R_OK):
            continue
        with script.open("rb") as file:
            start = file.read(1024)
        if start.startswith(b"#!") and old in start:
            own.write_bytes(
                re.sub(re.escape(old) + rb"[\d.]*", lambda _: new, script.read_bytes(), count=1)
            )
            own.chmod(0o755)


def cached_overlay(
    parent: Interpreter,
    key: object,
    install: Callable[[Interpreter], None],
    cache: Cache,
    budget: Budget,
    *,
    reusable: bool = True,
) -> Interpreter:
    """An overlay that `install` has filled, in this run or, if `reusable`, in an earlier one."""

    def make(entry: Path) -> bool:
        install(make_overlay(parent, entry, budget, pip=False))
        return reusable

    once = None if reusable else secrets.token_hex()
    name = "env-" + digest(key, once, parent.identity(), str(parent.path), str(cache.root))
    overlay = inspect_python(str(cache.use(name, make) / "bin/python"))
    has_start_up_code = any(it.name != _PARENT for it in overlay.own_site.glob("*.pth"))
    return overlay if has_start_up_code else replace(overlay, parent=parent)
