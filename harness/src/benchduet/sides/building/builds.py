"""Builds a side in its own folder: by `install`, by `build` or by its PEP 517 back end."""

import os
import re
import stat
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyproject_hooks

from benchduet.config import parse_toml
from benchduet.errors import SideError
from benchduet.sides import variables
from benchduet.sides.budget import Budget
from benchduet.sides.building import snapshots
from benchduet.sides.building.generated import forget_reads, read_among, untouched
from benchduet.sides.cache import Cache, digest
from benchduet.sides.copying import scan
from benchduet.sides.environments.installing import InstallRequest, with_requirements
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.overlay_venv import make_overlay
from benchduet.sides.processes import run_command
from benchduet.worker.masking import secret_values

_LEGACY = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
_COMPILES = re.compile(
    rb"(?i)Extension\b|ext[-_]modules|cythonize|cython\b|mypyc|maturin|mesonpy|scikit[-_]build"
    rb"|setuptools[-_]rust|cffi_modules|pybind11|nanobind|backend-path"
)
_REMEDY = "Mend the code, or set `build` under [tool.benchduet]."


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """Where one side is built, and with what."""

    label: str
    tree: Path
    """The folder above it is the side's own too, and takes its environment and its wheel."""
    home: Path
    """The project's folder in the tree."""
    checkout: Path
    revision: str
    """What git tells a build that asks for a version."""
    ignored: Sequence[str]
    """The checkout's ignored data in the tree."""
    environment: Callable[[Interpreter], Mapping[str, str]]
    cache: Cache
    budget: Budget

    def run(
        self, command: str | list[str], env: Mapping[str, str], failure: str, remedy: str
    ) -> None:
        env = variables.with_compiler_cache(env, self.tree.parent)
        run_command(
            command, cwd=self.home, env=env, budget=self.budget, failure=failure, remedy=remedy
        )

    def cached(
        self,
        kind: str,
        command: str,
        python: Interpreter,
        work: Callable[[], None],
        inputs: Mapping[str, bytes] | None = None,
    ) -> None:
        """Does the work, unless the cache has what it made from the very same things.

        `inputs` are the user's word for all that matters of the tree. That word is taken only for
        work that leaves the tree alone, and neither copies from it nor installs it.
        """
        folder = self.tree.parent
        env = self.environment(python)
        ignored = untouched(self.tree, self.ignored)
        digests = snapshots.file_digests(self.tree, set(ignored))
        # The project's own version changes with each commit, and its sources are in the tree.
        local = (it for it in python.distributions.values() if it.origin)
        homes = self.checkout, folder
        setting = [
            [command, str(self.home.relative_to(folder)), len(os.fsencode(folder))],
            [python.identity(), str(python.path).replace(str(folder), "")],
            [it for it in local if not any(map(Path(str(it.origin)).is_relative_to, homes))],
            variables.that_matter(env, folder),
            variables.toolchain(env, self.tree, self.home),
        ]
        whole = f"{kind}-{digest(setting, digests, sorted(ignored), self.revision)}"
        narrow = f"{kind}-{digest(setting, inputs)}" if inputs else whole
        for name in (it for it in (narrow, whole) if self.cache.has(it)):
            if snapshots.restore(self.cache.use(name, lambda _: False), folder):
                return
        forget_reads(self.tree, ignored)
        before = scan(folder)
        work()
        inside = f"{self.tree.name}/"
        sources = {inside + name: content for name, content in digests.items()}
        made = snapshots.outputs_since(before, sources, folder)
        # An ignored file may hold a secret, and its content is no part of the key.
        if read_among(self.tree, ignored):
            return
        if snapshots.can_be_kept(made, folder, secret_values(env.items())):
            # pip records there the folder that it installed a package from.
            own = (n for n in made.files if n.startswith(inside) or n.endswith("direct_url.json"))
            name = whole if made.copies or any(own) else narrow
            self.cache.use(name, lambda entry: snapshots.save(made, folder, entry))


def build(context: BuildContext, command: str, python: Interpreter) -> None:
    failure = f"Building `{context.label}` failed"
    remedy = "Mend the code, or `build` under [tool.benchduet]."
    env = context.environment(python)
    context.cached("build", command, python, lambda: context.run(command, env, failure, remedy))


def install(
    context: BuildContext, command: str, parent: Interpreter, inputs: Mapping[str, bytes]
) -> Interpreter:
    """The side's own environment."""
    folder = context.tree.with_name("env")
    failure = f"Installing the dependencies of `{context.label}` failed"

    def work() -> None:
        env = context.environment(make_overlay(parent, folder, context.budget))
        context.run(command, env, failure, "Mend them, or `install` under [tool.benchduet].")

    context.cached("install", command, parent, work, inputs)
    return inspect_python(str(folder / "bin/python"))


def compiles(home: Path) -> bool:
    """Whether the project in this folder has a back end, and has it compile something."""
    files = [file for name in ("setup.py", "pyproject.toml") if (file := home / name).is_file()]
    return any(_COMPILES.search(file.read_bytes()) for file in files)


def build_wheel(context: BuildContext, python: Interpreter) -> Path:
    """The folder of the side's unpacked wheel.

    The build sees the measured environment, so that an extension fits the libraries that it will
    be loaded with. What else it requires goes into an environment over that one.
    """
    folder = context.tree.with_name("wheel")
    manifest = context.home / "pyproject.toml"
    tables = parse_toml(manifest.read_bytes(), str(manifest)) if manifest.exists() else {}
    system = {**_LEGACY, **tables.get("build-system", {})}
    failure = f"Building `{context.label}` failed"

    def with_tools(*more: str) -> Interpreter:
        requests = [InstallRequest(text, context.home) for text in (*system["requires"], *more)]
        return with_requirements(python, requests, context.cache, context.budget)

    def back_end(builder: Interpreter) -> pyproject_hooks.BuildBackendHookCaller:
        def run(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            # The side's own folders must not stand in for what the back end imports.
            env = {**context.environment(builder), "PYTHONPATH": "", **(extra_environ or {})}
            context.run(list(cmd), env, failure, _REMEDY)

        return pyproject_hooks.BuildBackendHookCaller(
            str(context.home),
            system["build-backend"],
            system.get("backend-path"),
            runner=run,
            python_executable=str(builder.path),
        )

    def work() -> None:
        folder.mkdir()
        more = back_end(builder).get_requires_for_build_wheel()
        file = folder / back_end(with_tools(*more)).build_wheel(str(folder))
        with zipfile.ZipFile(file) as wheel:
            for member in wheel.infolist():
                path = Path(wheel.extract(member, folder))
                if member.external_attr >> 16 & stat.S_IXUSR:  # zipfile drops the mode.
                    path.chmod(0o755)
        file.unlink()

    try:
        builder = with_tools()
        with warnings.catch_warnings():  # The back end's are for the project's packagers.
            warnings.simplefilter("ignore", pyproject_hooks.BuildBackendWarning)
            context.cached("wheel", builder.identity(), python, work)
    except (pyproject_hooks.BackendUnavailable, pyproject_hooks.HookMissing, ValueError) as error:
        raise SideError(f"{failure}: its back end does not load: {error}. {_REMEDY}") from error
    return folder
