"""Installs with uv, into a layer, only what an environment lacks.

uv does not see through a layer, and would fetch every dependency again. So it is told to fetch
none, and those that are still unmet afterwards are asked for in turn.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.overlay_venv import layer_over
from benchduet.sides.processes import run_command

_DEEPEST = 12
_FROM_PIP = {
    "PIP_INDEX_URL": "--index-url",
    "PIP_EXTRA_INDEX_URL": "--extra-index-url",
    "PIP_FIND_LINKS": "--find-links",
}


@dataclass(frozen=True)
class InstallRequest:
    text: str
    """A requirement."""
    folder: Path
    """What its paths, and those of `options`, are relative to."""
    options: tuple[str, ...] = ()


def _unmet(
    python: Interpreter, requests: Sequence[InstallRequest], seen: set[str], fresh: set[str]
) -> Iterator[InstallRequest]:
    """Those that are not met, and the unmet needs of those that were just installed."""
    for request in requests:
        with suppress(InvalidRequirement):
            requirement = Requirement(request.text)
            name = canonicalize_name(requirement.name)
            if not python.wants(requirement) or request.text in seen:
                continue
            if name not in fresh and not python.meets(requirement):
                yield request
                continue
            seen.add(request.text)
            have = python.distributions.get(name)
            for text in have.requires if have and (name in fresh or requirement.extras) else ():
                need = Requirement(text)
                if any(python.wants(need, extra) for extra in ("", *requirement.extras)):
                    need.marker = None
                    yield from _unmet(python, [replace(request, text=str(need))], seen, fresh)


def with_requirements(
    parent: Interpreter,
    requests: Sequence[InstallRequest],
    cache: Cache,
    budget: Budget,
    pins: Sequence[str] = (),
) -> Interpreter:
    """`parent` itself if it meets them all. `pins` are the versions of whatever else is needed."""
    lacking = list(_unmet(parent, requests, set(), set()))
    if not lacking:
        return parent

    def install(layer: Interpreter) -> bool:
        constraints = layer.path.parents[1] / "pins.txt"
        constraints.write_text("\n".join(pins), encoding="utf-8")
        asked, waiting = list(requests), lacking
        fresh: set[str] = set()
        for _ in range(_DEEPEST):
            for (folder, options), group in groupby(waiting, lambda it: (it.folder, it.options)):
                texts = [request.text for request in group]
                _uv(
                    layer,
                    [*options, "--constraint", str(constraints), "--", *texts],
                    folder,
                    budget,
                )
            fresh |= {canonicalize_name(Requirement(request.text).name) for request in waiting}
            asked += waiting
            if not (waiting := list(_unmet(inspect_python(str(layer.path)), asked, set(), fresh))):
                break
        return True

    key = [[(request.text, request.options) for request in lacking], pins]
    return layer_over(parent, key, install, cache, budget, pip=False)


def _uv(layer: Interpreter, arguments: list[str], folder: Path, budget: Budget) -> None:
    # uv reads none of pip's variables, which is where a mirror is usually named.
    given = ((flag, os.environ.get(name, "")) for name, flag in _FROM_PIP.items())
    flags = [f"{flag}={it}" for flag, text in given if flag not in arguments for it in text.split()]
    if os.environ.get("PIP_NO_INDEX") and "--no-index" not in arguments:
        flags.append("--no-index")
    run_command(
        [
            find_uv_bin(),
            "pip",
            "install",
            "--no-deps",
            f"--python={layer.path}",
            *flags,
            *arguments,
        ],
        cwd=folder,
        env=os.environ,
        budget=budget,
        failure=f"Installing `{arguments[-1]}` failed",
        remedy="Check the requirement, or set `install` under [tool.benchduet].",
    )
