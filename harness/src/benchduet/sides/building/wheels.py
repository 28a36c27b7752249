"""Builds a side's extensions through the project's own PEP 517 back end."""

import filecmp
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyproject_hooks

from benchduet.config import parse_toml
from benchduet.errors import SideError
from benchduet.sides.building.builds import BuildContext, was_only_copied
from benchduet.sides.building.generated import is_extension, native_sources
from benchduet.sides.building.snapshots import snapshot
from benchduet.sides.environments.installing import InstallRequest, with_requirements
from benchduet.sides.environments.interpreters import Interpreter

_LEGACY = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
_COMPILES = re.compile(
    rb"(?i)Extension\b|ext[-_]modules|cythonize|cython\b|mypyc|maturin|mesonpy|scikit[-_]build"
    rb"|setuptools[-_]rust|cffi_modules|pybind11|nanobind|backend-path"
)
# A back end that copies the whole tree reads these too.
_NO_INPUT = re.compile(r"(^|/)(\.|(tests?|testing|bench\w*|examples?|tutorials?)/)")
_REMEDY = "Mend the code, or set `build` under [tool.benchduet]."


def compiles(home: Path) -> bool:
    """Whether the project in this folder has a back end, and has it compile something."""
    files = [file for name in ("setup.py", "pyproject.toml") if (file := home / name).is_file()]
    return any(_COMPILES.search(file.read_bytes()) for file in files)


def _build_system(home: Path) -> dict[str, Any]:
    file = home / "pyproject.toml"
    table = parse_toml(file.read_bytes(), str(file)).get("build-system") if file.exists() else {}
    return {**_LEGACY, **(table or {})}


def _only_carried(wheel: Path, files: Sequence[str], home: Path) -> set[str]:
    """The files of the wheel's packages that the build added nothing to, native sources aside."""
    made = (it for it in files if is_extension(it) or not _same(wheel / it, home / it))
    built = {it.partition("/")[0] for it in made}
    carried = {it for it in files if "/" in it and it.partition("/")[0] not in built}
    return carried.difference(native_sources(carried))


def _same(one: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def build_wheel(context: BuildContext, python: Interpreter, env: Mapping[str, str]) -> Path:
    """The folder of the side's unpacked wheel.

    The build sees the measured environment, so that an extension fits the libraries that it will
    be loaded with. What else it requires goes into a layer.
    """
    system, failure = (
        _build_system(context.tree / context.project),
        f"Building `{context.label}` failed",
    )

    def work(entry: Path, copy: Path) -> Callable[[str], bool]:
        def back_end(requires: Sequence[str]) -> pyproject_hooks.BuildBackendHookCaller:
            requests = [InstallRequest(text, copy / context.project) for text in requires]
            builder = with_requirements(python, requests, context.cache, context.budget)

            def run(
                cmd: Sequence[str],
                cwd: str | None = None,
                extra_environ: Mapping[str, str] | None = None,
            ) -> None:
                # The side's own folders must not stand in for what the back end imports.
                more = {"PYTHONPATH": "", **env, **(extra_environ or {})}
                context.run(list(cmd), builder, copy, failure, _REMEDY, more)

            return pyproject_hooks.BuildBackendHookCaller(
                str(copy / context.project),
                system["build-backend"],
                system.get("backend-path"),
                runner=run,
                python_executable=str(builder.path),
            )

        try:
            more = back_end(system["requires"]).get_requires_for_build_wheel()
            name = back_end([*system["requires"], *more]).build_wheel(str(entry))
        except (
            pyproject_hooks.BackendUnavailable,
            pyproject_hooks.HookMissing,
            ValueError,
        ) as error:
            raise SideError(f"{failure}: its back end does not load: {error}. {_REMEDY}") from error
        with zipfile.ZipFile(entry / name) as wheel:
            wheel.extractall(entry / "wheel")
            files = wheel.namelist()
        (entry / name).unlink()
        only = _only_carried(entry / "wheel", files, context.tree / context.project)
        carried = {str(Path(context.project, it)) for it in only}
        return lambda name: (
            not (name in carried or was_only_copied(name, files) or _NO_INPUT.search(name))
        )

    return (
        snapshot(context.cache, context.family("wheel", python, env), context.tree, work)[0]
        / "wheel"
    )
