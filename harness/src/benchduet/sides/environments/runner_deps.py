"""Gives workers the libraries that run their suite, where the measured environment lacks them.

They are links to benchduet's own copies, in a folder of the run: nothing is fetched, and the
environment stays as it is. Where ours do not fit it, versions that do are installed in an overlay.
No package of the environment is ever replaced.
"""

import platform
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache, digest
from benchduet.sides.contents import SuiteContents
from benchduet.sides.discovery import kinds
from benchduet.sides.environments.installing import with_additions
from benchduet.sides.environments.interpreters import Interpreter


def supply_runner_deps(
    python: Interpreter,
    contents: Iterable[SuiteContents],
    folder: Path,
    cache: Cache,
    budget: Budget,
) -> tuple[Interpreter, Path]:
    """The interpreter to use, and the folder to put last on its path."""
    used = {
        kind
        for it in contents
        for kind in kinds()
        if (it.tests is not None if kind.IN_TESTS else kind.NAME in it.held)
    }
    needs = sorted({"pytest", *(name for kind in used for name in kind.NEEDS)})
    copies = _own_copies(python, needs)
    if copies is None:
        python = with_additions(python, needs, cache, budget)
    site = folder / f"runner-deps-{digest(str(python.path))}" / "site-packages"
    if site.exists():
        return python, site
    site.mkdir(parents=True)
    for copy in copies or ():
        tops = {file.parts[0] for file in copy.files or ()} - {"..", "__pycache__"}
        for top in (top for top in tops if not (site / top).exists()):
            (site / top).symlink_to(str(copy.locate_file(top)))
    for name, text in (item for kind in used for item in kind.STAND_INS.items()):
        if not python.providers(name.partition("/")[0]):
            (site / name).parent.mkdir(exist_ok=True)
            (site / name).write_text(text, encoding="utf-8")
    return python, site


def _own_copies(python: Interpreter, needs: Sequence[str]) -> list[metadata.Distribution] | None:
    """Ours of all that it lacks, or `None` if one of them would not work there."""
    copies: dict[str, metadata.Distribution] = {}
    waiting = [Requirement(name) for name in needs]
    for need in waiting:
        name = canonicalize_name(need.name)
        if name in copies or not python.wants(need) or python.meets(need):
            continue
        ours = next(iter(metadata.distributions(name=name)), None)
        if name in python.distributions or not (ours and ours.files and _runs_on(ours, python)):
            return None
        copies[name] = ours
        waiting += map(Requirement, ours.requires or ())
    return list(copies.values())


def _runs_on(ours: metadata.Distribution, python: Interpreter) -> bool:
    versions = SpecifierSet(",".join(ours.metadata.get_all("Requires-Python") or ()))
    wheel = ours.read_text("WHEEL") or ""
    same = python.version.split(".")[:2] == platform.python_version().split(".")[:2]
    portable = same or "-none-any" in wheel or "-abi3-" in wheel
    return portable and versions.contains(python.version.rstrip("+"), prereleases=True)
