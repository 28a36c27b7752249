"""Turns what the user named as the sides into folders and interpreters, outside their tree."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchduet.config import Settings
from benchduet.errors import SideError
from benchduet.git import Repository
from benchduet.notices import Notice, remark, unmeasured
from benchduet.sides import copying, variables
from benchduet.sides.budget import Budget
from benchduet.sides.building import builds, wheels
from benchduet.sides.building.generated import generated_files, is_extension, native_sources
from benchduet.sides.cache import Cache
from benchduet.sides.contents import SuiteContents, contents_of, files_below
from benchduet.sides.environments import dependency_diff
from benchduet.sides.environments.dependencies import Declared, dependency_files
from benchduet.sides.environments.installing import with_requirements
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.overlay_venv import with_requirement
from benchduet.sides.environments.programs import write_programs
from benchduet.sides.environments.runner_deps import lend
from benchduet.sides.packages import Layout, give_way, installed_copies
from benchduet.sides.processes import MARKER
from benchduet.sides.progress import Progress
from benchduet.sides.spec import SideSpec, changed_between
from benchduet.sides.suites import Scope, Suite


@dataclass(kw_only=True)
class ReadySide:
    spec: SideSpec
    tree: Path
    python: Interpreter
    files: list[str]
    env: dict[str, str] = field(default_factory=dict)
    homes: list[Path] = field(default_factory=list)
    """The checkout and its installed copies, from which a git side must import nothing."""
    packages: set[str] = field(default_factory=set)
    """The project's top-level packages, which a git side must import from its own tree."""
    folders: list[Path] = field(default_factory=list)
    """Where the less usual of those are."""
    installed: bool = False
    """The environment holds the project too."""
    borrowed: list[str] = field(default_factory=list)
    """Generated files that are the checkout's, and not made from this side."""
    declared: list[Declared] = field(default_factory=list)
    contents: SuiteContents = field(default_factory=SuiteContents)
    lent: Path | None = None
    """The folder of the libraries that run its suite, where its environment lacks them."""

    def read(self, path: str) -> bytes | None:
        return (self.tree / path).read_bytes() if (self.tree / path).is_file() else None


@dataclass(frozen=True)
class PreparedSides:
    sides: dict[str, ReadySide]
    notices: tuple[Notice, ...]


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What preparing the sides needs."""

    scope: Scope
    settings: Settings
    suite: Suite
    repository: Repository | None
    python: Interpreter
    folder: Path
    cache: Cache
    budget: Budget
    progress: Progress
    notices: list[Notice] = field(default_factory=list)

    def prepare(self, specs: Mapping[str, SideSpec]) -> PreparedSides:
        self.progress.step(f"Preparing {' and '.join(it.label for it in specs.values())}")
        with ThreadPoolExecutor(len(specs)) as threads:
            sides = dict(zip(specs, threads.map(self._copy, specs, specs.values()), strict=True))
        in_git = [side for side in sides.values() if side.spec.in_git]
        if len(in_git) == len(sides) and not self.settings.install:
            self._give_dependencies(sides)
        for side in sides.values():
            if side.spec.in_git:
                self._run_settings(side)
            else:
                self._replace_packages(side)
        if in_git and not self.settings.build:
            self._give_extensions(in_git, changed_between(self.repository, *specs.values()))
        for side in in_git:
            self._shadow_installed(side)
        self._equip(sides)
        return PreparedSides(sides, tuple(self.notices))

    def _equip(self, sides: dict[str, ReadySide]) -> None:
        """Gives each what the suite's kinds need, and its workers' variables."""
        trees = {role: side.tree for role, side in sides.items()}
        names = {
            role: side.files if self.repository else files_below(side.tree, ["."])
            for role, side in sides.items()
        }
        contents = contents_of(self.suite, self.settings, trees, names)
        for role, side in sides.items():
            side.contents = contents[role]
            side.python, side.lent = lend(
                side.python, contents.values(), self.folder, self.cache, self.budget
            )
            env = self._environment(side, side.python)
            if side.contents.held:
                programs = self.folder / f"programs-{role}"
                manifest = side.spec.in_git and side.read(self.suite.settings_file)
                write_programs(programs, side.python.path, manifest or b"")
                env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
            side.env = variables.for_workers(env, self.settings, self.scope.device, self.cache)

    def _copy(self, role: str, spec: SideSpec) -> ReadySide:
        tree, root, repository = self.folder / role, self.suite.root, self.repository
        (tree / self.suite.project).mkdir(parents=True)
        ours = (self.cache.root, self.folder)
        names = repository.files(spec.commit) if repository else self._loose_files()
        if repository and spec.commit:
            copying.export(repository, spec.commit, tree)
        else:
            copying.copy_working_tree(root, names, tree, ours)
        copying.keep_links_inside(root, tree)
        if repository:
            copying.bring_ignored_data(repository, tree, ours)
        side = ReadySide(spec=spec, tree=tree, python=self.python, files=names)
        home = tree / self.suite.project
        side.declared = dependency_diff.declared_by(
            home, self.suite.in_project(names), self.settings
        )
        return side

    def _loose_files(self) -> list[str]:
        """Outside a repository it may be a home folder, so this is only what a suite can import."""
        if self.suite.outside:
            return []
        return [path for path in (*self.suite.paths, *self.suite.companions) if path != "."] + [
            path.name
            for path in self.suite.root.iterdir()
            if path.suffix in (".py", ".toml", ".ini", ".cfg")
            or path.name == "src"
            or (path / "__init__.py").is_file()
        ]

    def _build_context(self, side: ReadySide) -> builds.BuildContext:
        assert self.repository
        commit = side.spec.describe(self.repository).commit
        if commit and not (side.tree / ".git").exists():
            self.repository.lend_history(commit, side.tree)
        return builds.BuildContext(
            label=side.spec.label,
            tree=side.tree,
            project=self.suite.project,
            environment=lambda python: self._environment(side, python),
            key=self.settings.env,
            cache=self.cache,
            budget=self.budget,
        )

    def _give_dependencies(self, sides: dict[str, ReadySide]) -> None:
        names = dependency_diff.bumped(
            {role: side.declared for role, side in sides.items()}, self.python
        )
        pythons = {}
        try:
            for role, side in sides.items() if names else ():
                self.progress.step(f"Giving {side.spec.label} its own dependencies")
                home = side.tree / self.suite.project
                requests, pins = dependency_diff.requests_of(
                    side.declared, names, home, self.python
                )
                pythons[role] = with_requirements(
                    self.python, requests, self.cache, self.budget, pins
                )
        except SideError as error:
            cause = " ".join(str(error).split())[:600].replace("`", "'")
            self.notices.append(
                unmeasured(
                    "The sides' dependencies differ, and that change was not measured: both ran in "
                    f"one environment. `{cause}`"
                )
            )
            return
        for role, python in pythons.items():
            sides[role].python = python

    def _run_settings(self, side: ReadySide) -> None:
        settings, home = self.settings, side.tree / self.suite.project
        side.homes.append(self.suite.root)
        if settings.install:
            self.progress.step(f"Installing for {side.spec.label}, unless the cache has that")
            names = dependency_files(self.suite.in_project(side.files), settings)
            files = {name: (home / name).read_bytes() for name in names if (home / name).is_file()}
            side.python, copy = builds.install(
                self._build_context(side),
                settings.install,
                self.python,
                files,
                bool(settings.build),
            )
            side.homes.append(copy)
        if settings.build:
            self.progress.step(f"Building {side.spec.label}, unless a cached build fits")
            builds.build(self._build_context(side), settings.build, side.python)

    def _give_extensions(self, sides: list[ReadySide], changed: list[str]) -> None:
        """The checkout's own build serves where it is of the same sources. Else each is built."""
        assert self.repository
        generated, project = generated_files(self.repository), self.suite.project
        built = [name for name in generated if is_extension(name)]
        ends = (
            self.repository.changed_files(it.spec.commit, None) for it in sides if it.spec.commit
        )
        differing = native_sources({name for names in ends for name in names}, built)
        has_sources = any(native_sources(side.files) for side in sides)
        wanted = differing or (has_sources and not built)
        can = not self.settings.install and all(wheels.compiles(it.tree / project) for it in sides)
        needed = native_sources(changed, built)
        if wanted and can and self._build_wheels(sides, needed=bool(needed)):
            generated = [name for name in generated if name not in built]
        elif not self.settings.install and needed and not built:
            self.notices.append(
                remark(
                    f"Native sources differ, such as `{needed[0]}`, and nothing "
                    "was built from them. "
                    "Set `build` to measure that change."
                )
            )
        for side in sides:
            side.borrowed = [name for name in generated if not (side.tree / name).exists()]
            if differing and side.spec.commit and any(map(is_extension, side.borrowed)):
                raise SideError(
                    f"`{min(differing)}` differs between `{side.spec.label}` and the checkout, "
                    "so the extension built there does not fit both sides. Set `build` under "
                    "[tool.benchduet] to the command that builds it in place."
                )
            copying.copy_files(self.suite.root, side.borrowed, side.tree)

    def _build_wheels(self, sides: list[ReadySide], needed: bool) -> bool:
        folders, env = [], variables.for_back_ends(self.settings, self.scope.device)
        try:
            for side in sides:
                self.progress.step(f"Building {side.spec.label}, unless a cached build fits")
                folders.append(wheels.build_wheel(self._build_context(side), side.python, env))
        except SideError as error:
            if needed:
                raise
            first, said = str(error).partition(". ")[0], str(error).splitlines()[1:]
            causes = [line for line in said if "error" in line.lower()] or said[-1:]
            shown = (re.sub(r"/\S*/", "", it).strip().replace("`", "'") for it in causes[:1])
            cause = "".join(f" It said: `{it}`." for it in shown)
            self.notices.append(
                remark(f"{first}, so both sides ran without a build of their own.{cause}")
            )
            return False
        for side, folder in zip(sides, folders, strict=True):
            files = [str(it.relative_to(folder)) for it in folder.rglob("*") if it.is_file()]
            homes = Layout(side.tree, side.files).graft(
                folder, files, side.tree / self.suite.project
            )
            side.packages |= homes.keys()
            side.folders += homes.values()
        return True

    def _shadow_installed(self, side: ReadySide) -> None:
        """Puts the side's own version of each installed copy of the project in front of it."""
        layout = Layout(side.tree, side.files)
        side.packages |= layout.usual(self.suite.project)
        for it in installed_copies(side.python, layout, side.homes):
            side.installed = True
            # What the side itself installed is its own. The user's copy is of some other version.
            own = bool(it.origin) and not Path(it.origin or "").is_relative_to(self.suite.root)
            homes = layout.graft(Path(it.site), it.files, None) if own else {}
            for module in it.modules:
                if home := layout.home_of(f"{module}/__init__.py") or layout.home_of(
                    f"{module}.py"
                ):
                    homes.setdefault(module, home)
                elif not own and any(
                    file.partition("/")[0].partition(".")[0] == module for file in it.files
                ):
                    side.packages.add(module)
            side.packages |= homes.keys()
            side.folders += homes.values()

    def _replace_packages(self, side: ReadySide) -> None:
        """For a `pip:` or `python:` side, whose packages take the place of the checkout's."""
        kind, _, rest = side.spec.label.partition(":")
        if kind == "pip":
            self.progress.step(f"Installing {rest}, unless the cache has it")
            directory = self.scope.directory
            side.python = with_requirement(self.python, rest, directory, self.cache, self.budget)
            sites = [side.python.own_site]
        else:
            side.python = inspect_python(rest)
            sites = [Path(site) for site in side.python.sites]
        suite = [side.tree / path for path in self.suite.paths]
        if not give_way(side.tree / self.suite.project, sites, suite) and self.repository:
            lacking = (
                it for it in generated_files(self.repository) if not (side.tree / it).exists()
            )
            copying.copy_files(self.suite.root, lacking, side.tree)

    def _environment(self, side: ReadySide, python: Interpreter) -> dict[str, str]:
        env = python.activated({**os.environ, **self.settings.env, MARKER: str(self.folder)})
        if python.path != self.python.path and side.spec.in_git:  # For programs such as ninja.
            env["PATH"] = env["PATH"].replace(os.pathsep, f":{self.python.path.parent}:", 1)
        home = side.tree / self.suite.project
        path = variables.import_path(self.settings, self.scope.directory, home, side.folders)
        return {**env, "PYTHONPATH": path}
