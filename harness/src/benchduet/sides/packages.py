"""Has a side's own packages and programs win over any installed copy of the project."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from benchduet.config import parse_toml
from benchduet.errors import BenchduetError
from benchduet.sides.copying import copy_file
from benchduet.sides.environments.interpreters import Distribution, Interpreter
from benchduet.worker.redirecting import SIDE

_USUAL_PLACES = re.compile(r"(|src/|lib/|python/|[^/]+/src/|[^/]+/[^/]+/src/)[^/]+")
TEST_FOLDERS = {"test", "tests", "testing", "bench", "benches", "benchmark", "benchmarks"}
_NOT_PRODUCTS = {*TEST_FOLDERS, "docs", "examples", "scripts", "tools"}
_PROJECT_NAME = re.compile(rb"(?ms)^\[(?:project|tool\.poetry)\].*?^name\s*=\s*[\"']([\w.-]+)")
_ENTRY = re.compile(r"\s*([\w.]+)\s*:\s*([\w.]+)")


class Layout:
    """Where a side's top-level packages and modules are."""

    def __init__(self, tree: Path, files: Sequence[str]) -> None:
        self.tree = tree
        self._python = [name for name in files if name.endswith(".py")]
        inits = {name.rpartition("/")[0] for name in self._python if name.endswith("/__init__.py")}
        self._packages = [PurePosixPath(it) for it in inits if it.rpartition("/")[0] not in inits]
        texts = ((tree / name) for name in files if name.rpartition("/")[2] == "pyproject.toml")
        found = (_PROJECT_NAME.search(file.read_bytes()) for file in texts if file.is_file())
        self.projects = {canonicalize_name(it[1].decode()) for it in found if it}

    def usual(self, project: PurePosixPath) -> set[str]:
        below = (it.relative_to(project) for it in self._packages if it.is_relative_to(project))
        return {
            it.name
            for it in below
            if _USUAL_PLACES.fullmatch(str(it)) and not _NOT_PRODUCTS.intersection(it.parts)
        }

    def home_of(self, file: str) -> Path | None:
        """The folder under which the tree has this file of a distribution."""
        homes = (
            name.removesuffix(file) for name in self._python if f"/{name}".endswith(f"/{file}")
        )
        proper = [it for it in homes if not (self.tree / it / "__init__.py").exists()]
        ranked = sorted(proper, key=lambda it: (bool(_NOT_PRODUCTS & set(it.split("/"))), len(it)))
        return self.tree / ranked[0] if ranked else None

    def add_built(
        self, source: Path, files: Iterable[str], otherwise: Path | None
    ) -> dict[str, Path]:
        """Copies what a built distribution has and the tree lacks. Gives each package's folder.

        One that the tree does not hold at all goes to `otherwise`, if that is given.
        """
        by_top: dict[str, list[str]] = {}
        for file in files:
            top = file.partition("/")[0]
            if not top.endswith((".dist-info", ".data", ".pth", "..", "__pycache__")):
                by_top.setdefault(top, []).append(file)
        homes = {}
        for top, own in by_top.items():
            modules = sorted((file for file in own if file.endswith(".py")), key=len)[:5]
            if home := next(filter(None, map(self.home_of, modules)), otherwise):
                homes[top.partition(".")[0]] = home
                lacking = (it for it in own if not (home / it).exists() and not it.endswith(".pyc"))
                # A module that this side does not have belongs to the version that was installed.
                made = [it for it in lacking if otherwise or not _is_source(it)]
                for name in (it for it in made if (source / it).is_file()):
                    copy_file(source / name, home / name)
        return homes


def _is_source(file: str) -> bool:
    return file.endswith(".py") and "version" not in file.rpartition("/")[2]


def installed_copies(
    python: Interpreter, layout: Layout, homes: Sequence[Path]
) -> list[Distribution]:
    """The environment's distributions that were made from the repository."""
    return [
        it
        for name, it in python.distributions.items()
        if name in layout.projects
        or (it.origin and any(map(Path(it.origin).is_relative_to, homes)))
    ]


def own_versions(copies: Iterable[Distribution], layout: Layout) -> tuple[set[str], list[Path]]:
    """Their top-level packages, and the side's folders to put in front of them."""
    packages: set[str] = set()
    homes: dict[str, Path] = {}
    for it in copies:
        # What the side itself installed is its own. The user's copy is of some other version.
        if it.origin and Path(it.origin).is_relative_to(layout.tree):
            homes |= layout.add_built(Path(it.site), it.files, None)
        else:
            tops = {file.partition("/")[0].partition(".")[0] for file in it.files}
            packages |= tops.intersection(it.modules)
        for module in it.modules:
            if home := layout.home_of(f"{module}/__init__.py") or layout.home_of(f"{module}.py"):
                homes.setdefault(module, home)
    return packages | homes.keys(), list(homes.values())


def remove_replaced_packages(
    home: Path, sites: Sequence[Path], suite_paths: Sequence[Path]
) -> None:
    """Removes the checkout's packages that a `pip:` or `python:` side has."""
    for own in (*home.iterdir(), *home.glob("src/*")):
        is_module = own.suffix in (".py", ".so") or (own / "__init__.py").exists()
        theirs = next((site / own.name for site in sites if (site / own.name).exists()), None)
        if not (is_module and theirs) or own.name in _NOT_PRODUCTS:
            continue
        kept = [path for path in suite_paths if path.is_relative_to(own)]
        if own.is_file() or own.is_symlink():
            own.unlink()
        elif not kept:
            shutil.rmtree(own)
        else:  # A suite inside it gets the installed code.
            for file in (*own.rglob("*.py"), *own.rglob("*.so")):
                if file.name != "conftest.py" and not any(map(file.is_relative_to, kept)):
                    file.unlink()
            for file in theirs.rglob("*"):
                if file.is_file() and not (copy := own / file.relative_to(theirs)).exists():
                    copy_file(file, copy)


def write_programs(
    folder: Path,
    python: Path,
    manifest: bytes,
    installed: Iterable[Path],
    import_path: str,
    homes: Sequence[Path],
) -> None:
    """Writes `python` and the project's scripts, as a side's commands are to find them.

    `homes` are the side's tree and the checkout, if the project is installed. A program that is
    started with nothing but `PATH` would then run the installed code, so each restores the rest.
    """
    folder.mkdir()
    beside = python.with_name("python")
    programs = {}
    for script in installed:
        own = python.with_name(script.name)  # An overlay has its own copy of an installed script.
        programs[script.name] = [
            str(own if script.parent.name == "bin" and own.exists() else script)
        ]
    if homes or not (beside.exists() and beside.samefile(python)):
        programs["python"] = programs["python3"] = [str(python)]
    for name, entry in _scripts(manifest).items():
        if "/" not in name and (found := _ENTRY.match(entry)):
            module, function = found.groups()
            # As in an installed script, the current folder is not on the path.
            start = f"import sys; del sys.path[0]; sys.argv[0] = {name!r}"
            call = f"from importlib import import_module as i; sys.exit(i({module!r}).{function}())"
            programs[name] = [str(python), "-c", f"{start}; {call}"]
    side, path = shlex.quote(os.pathsep.join(map(str, homes))), shlex.quote(import_path)
    restore = f'export {SIDE}={side} PYTHONPATH={path}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    start = f'#!/bin/sh\n[ -n "${SIDE}" ] || {restore}\n' if homes else "#!/bin/sh\n"
    for name, words in programs.items():
        (folder / name).write_text(f'{start}exec {shlex.join(words)} "$@"\n', encoding="utf-8")
        (folder / name).chmod(0o755)


def _scripts(manifest: bytes) -> dict[str, str]:
    with suppress(BenchduetError, AttributeError, TypeError):
        tables = parse_toml(manifest, "pyproject.toml")
        owners = tables.get("tool", {}).get("poetry", {}), tables.get("project", {})
        return {name: str(it) for own in owners for name, it in own.get("scripts", {}).items()}
    return {}
