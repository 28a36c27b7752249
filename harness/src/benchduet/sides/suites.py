"""Finds the project and its suite, and says where both are inside a side's copy."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from benchduet.config import Settings, find_settings
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.resources import suites_folder
from benchduet.sides.copying import Copier
from benchduet.sides.discovery import find_benchmarks, is_within
from benchduet.sides.spec import SideSpec

SHIPPED = "torchrl"
_USUAL_FOLDER = "benchmarks"
_SETTINGS = "pyproject.toml"
_BESIDE_A_MODULE = {".py", ".ini", ".toml", ".cfg"}


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which benchmarks a command names, and what it runs them on."""

    directory: Path
    """Where it was given; suites are relative to that."""
    suites: tuple[str, ...] = ()
    keyword: str | None = None
    only: tuple[str, ...] = ()
    """The only benchmarks to measure, by id or name, and the only edited functions, by id."""
    pytest_args: tuple[str, ...] = ()
    device: str = "cpu"
    python: str | None = None

    def selects(self, id: str, name: str) -> bool:
        return not self.only or id in self.only or name in self.only


@dataclass(frozen=True, kw_only=True)
class Suite:
    root: Path
    """The repository, or without one the folder that the command was given in."""
    project: PurePosixPath
    """The folder of the settings, below `root`. Workers and builds start there."""
    targets: tuple[str, ...]
    """Its files, folders and benchmarks, below `outside` if there is one, else below `root`."""
    commands: tuple[str, ...] = ()
    """The settings' file, or single commands in it, if they are to be measured."""
    companions: tuple[str, ...] = ()
    """What the targets need beside them, where git does not say what there is."""
    outside: Path | None = None
    """The suite's folder where the sides do not hold it, as with the shipped suites."""
    named: tuple[str, ...] = ()
    """As a command given in the project's folder would name it."""
    settings: Settings = field(default_factory=Settings, compare=False, repr=False)

    @property
    def settings_file(self) -> str:
        return str(self.project / _SETTINGS)

    @property
    def paths(self) -> list[str]:
        """The suite's files and folders in the repository."""
        if self.outside:
            return []
        targets = self.targets or self.commands or [str(self.project)]
        return [target.partition("::")[0] for target in targets]

    def in_project(self, names: Iterable[str]) -> list[str]:
        """Those of the repository's files that are the project's, relative to it."""
        start = "" if self.project == PurePosixPath() else f"{self.project}/"
        return [name.removeprefix(start) for name in names if name.startswith(start)]

    def loose_files(self) -> list[str]:
        """With no repository `root` may be a home folder, so only what a suite can import."""
        if self.outside:
            return []
        return [path for path in (*self.paths, *self.companions) if path != "."] + [
            path.name
            for path in self.root.iterdir()
            if path.suffix in _BESIDE_A_MODULE
            or path.name == "src"
            or (path / "__init__.py").is_file()
        ]

    def copy_outside(self, target: Path) -> None:
        """Copies a suite that no side holds, so that nothing is written where it lives."""
        assert self.outside
        target.mkdir()
        names = {it.partition("::")[0] for it in (*self.targets, *self.companions)}
        for folder in {(self.outside / name).parent for name in names if name.endswith(".py")}:
            beside = (it for it in folder.iterdir() if it.suffix in _BESIDE_A_MODULE)
            names.update(str(it.relative_to(self.outside)) for it in beside)
        if "." in names:
            names = {it.name for it in self.outside.iterdir()}
        copier = Copier(
            root=self.outside,
            home=self.root / self.project,
            settings=self.settings,
            scratch=target,
            ours=[target.parent],
        )
        copier.copy(copier.entries(sorted(names)), target)


def find_suite(
    scope: Scope, settings: Settings, repository: Repository | None, base: SideSpec, head: SideSpec
) -> Suite:
    directory = scope.directory.resolve()
    root = repository.root.resolve() if repository else directory
    nearest = find_settings(directory)
    home = nearest.parent if nearest and nearest.is_relative_to(root) else root
    project = PurePosixPath(home.relative_to(root))
    suite = Suite(root=root, project=project, targets=(), settings=settings)
    names, start = (scope.suites, directory) if scope.suites else (settings.suite, home)
    usual = {(home / name).resolve() for name in settings.suite or [_USUAL_FOLDER]}
    asked = [n for n in names if (start / n.partition("::")[0]).resolve() == home / _SETTINGS]
    chosen = tuple("".join(name.partition("::")[1:]) for name in asked)
    if asked and not settings.command:
        raise BenchduetError(f"{asked[0]} has no [[tool.benchduet.command]] to measure. Add one.")
    whole = not scope.suites or {(start / name).resolve() for name in names} == usual
    commands = chosen or ("",) * bool(whole and settings.command)
    suite = replace(suite, commands=tuple(suite.settings_file + it for it in commands))
    if not names:
        found = _discover(repository, suite.project, base, head) if repository else ()
        if found:
            return replace(suite, targets=found)
        usual_names = (*(() if repository else _asv_configs()), _USUAL_FOLDER)
        names = tuple(name for name in usual_names if (home / name).exists())[:1]
    suite = _with_targets(suite, [n for n in names if n not in asked], start, repository, head)
    return replace(suite, named=(*suite.named, *(_SETTINGS + it for it in chosen)))


def _with_targets(
    suite: Suite, names: list[str], start: Path, repository: Repository | None, head: SideSpec
) -> Suite:
    root, home = suite.root, suite.root / suite.project
    if SHIPPED in names:
        if len(set(names)) > 1:
            raise BenchduetError(
                "`torchrl` names the shipped suites, which run on their own. Run the others "
                "separately, or write ./torchrl for a folder of that name."
            )
        return replace(suite, targets=(".",), outside=suites_folder(), named=(SHIPPED,))

    held = repository.files(head.commit) if repository else None
    places, inside = [], []
    for name in names:
        file, separator, test = name.partition("::")
        path = (start / file).resolve()
        if path.name in _asv_configs() and path.is_file():
            path = _asv_folder(path)
        places.append((path, separator + test))
        inside.append(path.is_relative_to(root) and _holds(held, path, root))
        if not inside[-1] and not path.exists():
            raise BenchduetError(
                f"The suite {name} does not exist. Name a file or folder of benchmarks, or "
                "`torchrl` for the shipped suites."
            )
    loose = not (repository and all(inside))
    outside, companions = None, {it for path, _ in places if loose for it in _asv_around(path)}
    if not all(inside):
        if any(inside):
            raise BenchduetError(
                f"{names[inside.index(False)]} is not part of the head, and "
                f"{names[inside.index(True)]} is. Commit it, or run the two separately."
            )
        paths = [*(path for path, _ in places), *companions]
        outside = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in paths]))
    top, named = outside or root, [os.path.relpath(path, home) + test for path, test in places]
    return replace(
        suite,
        targets=tuple(f"{path.relative_to(top)}{test}" for path, test in places),
        companions=tuple(str(it.relative_to(top)) for it in companions if it.is_relative_to(top)),
        outside=outside,
        named=tuple(f"./{name}" if name == SHIPPED else name for name in named),
    )


def _asv_configs() -> tuple[str, ...]:
    from benchduet.worker.kinds.asv_suites import CONFIGS  # It imports pytest.

    return CONFIGS


def _asv_folder(config: Path) -> Path:
    from benchduet.worker.kinds.asv_suites import folder_in

    return (config.parent / folder_in(config.read_bytes())).resolve()


def _asv_around(path: Path) -> list[Path]:
    """The configuration and the whole folder of the asv suite that it is a part of, if any."""
    configs = (folder / name for folder in path.parents for name in _asv_configs())
    own = (it for it in configs if it.is_file() and path.is_relative_to(_asv_folder(it)))
    return next(([config, _asv_folder(config)] for config in own), [])


def _discover(repository: Repository, project: PurePosixPath, *sides: SideSpec) -> tuple[str, ...]:
    """On both sides, so that a benchmark which the head removes is missed.

    Nothing if the usual folder holds tests: that folder is then the suite.
    """
    found, usual = set(), str(project / _USUAL_FOLDER)
    for side in sides:
        names = [it for it in repository.files(side.commit) if is_within(it, [str(project)])]
        in_usual = (name for name in names if is_within(name, [usual]))
        present = (repository.root / usual).is_dir()
        if present and find_benchmarks(repository, side.commit, in_usual, in_tests=True):
            return ()
        found.update(find_benchmarks(repository, side.commit, names))
    folders = {name for name in found if not name.endswith(".py")}
    return tuple(sorted(name for name in found if not is_within(name, folders - {name})))


def _holds(files: list[str] | None, path: Path, root: Path) -> bool:
    if files is None:
        return path.exists()
    name = str(path.relative_to(root))
    return name == "." or any(file == name or file.startswith(f"{name}/") for file in files)
