"""Environments that see all of another's packages, behind their own."""

import os
import re
import secrets
from collections.abc import Callable
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache, digest
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.processes import run_command

_PINNED = re.compile(r"[\w.\[\],-]+\s*===?\s*[\w.+!-]+|.+@[0-9a-f]{40}")
_PARENT = "zzz_benchduet_parent.pth"  # .pth files load in name order, and its own come first.


def make_layer(parent: Interpreter, folder: Path, budget: Budget, pip: bool = True) -> Interpreter:
    """pip then fetches only what differs, and never removes anything from `parent`."""
    needs_pip = pip and "pip" not in parent.distributions
    run_command(
        [str(parent.path), "-m", "venv", *([] if needs_pip else ["--without-pip"]), str(folder)],
        cwd=folder.parent,
        env=os.environ,
        budget=budget,
        failure="Making a virtual environment failed",
        remedy="Install Python's venv module.",
    )
    layer = inspect_python(str(folder / "bin/python"))
    lines = [f"import site; site.addsitedir({site!r})\n" for site in parent.sites]
    (layer.own_site / _PARENT).write_text("".join(lines), encoding="utf-8")
    for name in ("pip", "pip3"):  # Else the shell finds the parent's, which installs there.
        script = folder / "bin" / name
        script.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
        script.chmod(0o755)
    _adopt_scripts(parent, layer)
    return inspect_python(str(layer.path))


def _adopt_scripts(parent: Interpreter, layer: Interpreter) -> None:
    """A console script names its interpreter, and would run with the parent's packages."""
    old, new = (os.fsencode(it.path.parent / "python") for it in (parent, layer))
    for script in (
        parent.path.parent.iterdir()
        if parent.own_site.is_relative_to(parent.path.parents[1])
        else ()
    ):
        own = layer.path.parent / script.name
        if os.path.lexists(own) or not script.is_file() or not os.access(script, os.R_OK):
            continue
        with script.open("rb") as file:
            start = file.read(1024)
        if start.startswith(b"#!") and old in start:
            own.write_bytes(
                re.sub(re.escape(old) + rb"[\d.]*", lambda _: new, script.read_bytes(), count=1)
            )
            own.chmod(0o755)


def layer_over(
    parent: Interpreter,
    key: object,
    install: Callable[[Interpreter], bool],
    cache: Cache,
    budget: Budget,
    pip: bool = True,
) -> Interpreter:
    """A cached layer. `install` returns whether later runs may reuse it."""
    name = "env-" + digest(key, parent.identity(), str(parent.path), str(cache.root))
    folder = cache.use(name, lambda entry: install(make_layer(parent, entry, budget, pip)))
    return inspect_python(str(folder / "bin/python"))


def with_requirement(
    parent: Interpreter, requirement: str, cwd: Path, cache: Cache, budget: Budget
) -> Interpreter:
    """The environment of a `pip:` side."""
    if not requirement.strip() or requirement.lstrip().startswith("-"):
        raise BenchduetError(f"pip:{requirement} names no requirement. Write pip:name==1.2.")
    pinned = bool(_PINNED.fullmatch(requirement))

    def install(layer: Interpreter) -> bool:
        # The parent may hold this very version as an editable install of other code.
        for flags in (["--ignore-installed", "--no-deps"], []):
            run_command(
                [str(layer.path), "-m", "pip", "install", "--quiet", *flags, requirement],
                cwd=cwd,
                env={**layer.activated(os.environ), "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
                budget=budget,
                failure=f"Installing `pip:{requirement}` failed",
                remedy="Check the name and the version.",
            )
        return pinned

    # What an unpinned requirement means changes over time, so it is installed afresh.
    key = ["pip", requirement, None if pinned else secrets.token_hex()]
    return layer_over(parent, key, install, cache, budget)
