"""Runs the `build` and `install` settings for a side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from benchduet.sides.budget import Budget
from benchduet.sides.building.generated import is_extension
from benchduet.sides.building.snapshots import moved_to, snapshot
from benchduet.sides.cache import Cache, digest
from benchduet.sides.copying import copy_files
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.overlay_venv import make_layer
from benchduet.sides.processes import run_command


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """Where one side is built, and with what."""

    label: str
    tree: Path
    project: PurePosixPath
    environment: Callable[[Interpreter], Mapping[str, str]]
    key: object
    """The settings that a result depends on."""
    cache: Cache
    budget: Budget

    def family(self, kind: str, python: Interpreter, *more: object) -> str:
        place = str(self.project), str(self.cache.root)
        return f"{kind}-{digest(python.identity(), self.key, place, more)}"

    def run(
        self,
        command: str | list[str],
        python: Interpreter,
        copy: Path,
        failure: str,
        remedy: str,
        more: Mapping[str, str] | None = None,
    ) -> None:
        env = moved_to(copy, self.tree, {**self.environment(python), **(more or {})})
        cwd = copy / self.project
        run_command(command, cwd=cwd, env=env, budget=self.budget, failure=failure, remedy=remedy)


def build(context: BuildContext, command: str, python: Interpreter) -> None:
    """Brings the outputs over from the cached copy, which stays, since they may point into it."""

    def work(entry: Path, copy: Path) -> Callable[[str], bool]:
        remedy = "Mend the code, or `build` under [tool.benchduet]."
        context.run(command, python, copy, f"Building `{context.label}` failed", remedy)
        return lambda name: True

    entry, manifest = snapshot(
        context.cache, context.family("build", python, command), context.tree, work
    )
    copy_files(entry / "tree", manifest.outputs, context.tree)


def install(
    context: BuildContext,
    command: str,
    parent: Interpreter,
    files: Mapping[str, bytes],
    builds_too: bool,
) -> tuple[Interpreter, Path]:
    """The side's own environment, and the copy of the side that was installed into it.

    It is cached by `files`. If it compiled part of the project, it is cached as a build is.
    """

    def work(entry: Path, copy: Path) -> Callable[[str], bool]:
        before = set(copy.rglob("*.so"))
        layer = make_layer(parent, entry / "env", context.budget)
        failure = f"Installing the dependencies of `{context.label}` failed"
        context.run(
            command, layer, copy, failure, "Mend them, or `install` under [tool.benchduet]."
        )
        made = inspect_python(str(layer.path)).distributions.values()
        own = [it for it in made if it.origin and Path(it.origin).is_relative_to(copy)]
        installed = [file for it in own for file in it.files]
        in_place = set(copy.rglob("*.so")) - before
        if not files or any(map(is_extension, installed)) or (in_place and not builds_too):
            return lambda name: not was_only_copied(name, installed)
        return lambda name: False

    family = context.family("env", parent, command, files, str(parent.path))
    entry, manifest = snapshot(context.cache, family, context.tree, work)
    kept = (name for name in manifest.outputs if "build" not in PurePosixPath(name).parts[:-1])
    copy_files(entry / "tree", kept, context.tree)
    return inspect_python(str(entry / "env/bin/python")), entry / "tree"


def was_only_copied(name: str, installed: list[str]) -> bool:
    """Whether it is a Python file that a distribution holds as it is, with nothing made from it."""
    twin = next((file for file in installed if f"/{name}".endswith(f"/{file}")), None)
    if twin is None or not name.endswith(".py"):
        return False
    return not any(it.startswith(twin.removesuffix("py")) and is_extension(it) for it in installed)
