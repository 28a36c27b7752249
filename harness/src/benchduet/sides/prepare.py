"""Turns what the user named as the sides into folders and interpreters, outside their tree."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from benchduet.config import Settings
from benchduet.errors import BenchduetError, SideError
from benchduet.git import Repository
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides import variables
from benchduet.sides.budget import Budget
from benchduet.sides.building import builds, generated
from benchduet.sides.building.generated import is_extension, native_sources
from benchduet.sides.cache import Cache
from benchduet.sides.contents import SuiteContents, contents_of, files_below
from benchduet.sides.copying import Copier, Entry, checked_out
from benchduet.sides.environments.declared import Declared
from benchduet.sides.environments.dependencies import dependency_files
from benchduet.sides.environments.dependency_diff import declared_by, own_dependencies
from benchduet.sides.environments.installing import with_pip_side
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.runner_deps import supply_runner_deps
from benchduet.sides.packages import (
    Layout,
    installed_copies,
    own_versions,
    remove_replaced_packages,
    write_programs,
)
from benchduet.sides.progress import Progress
from benchduet.sides.spec import SideSpec, changed_between
from benchduet.sides.suites import Scope, Suite

_SCRIPT = re.compile(r"(\.\./)+bin/[^/]+$")  # As a distribution's RECORD lists one.


@dataclass(frozen=True, kw_only=True)
class ReadySide:
    spec: SideSpec
    tree: Path
    python: Interpreter
    files: list[str]
    declared: list[Declared]
    env: dict[str, str] = field(default_factory=dict)
    homes: tuple[Path, ...] = ()
    """The checkout, from which a git side must import nothing."""
    packages: frozenset[str] = frozenset()
    """The project's top-level packages, which a git side must import from its own tree."""
    folders: tuple[Path, ...] = ()
    """Where the less usual of those are."""
    installed: bool = False
    """The environment holds the project too."""
    scripts: tuple[Path, ...] = ()
    """The programs that were installed with it, and then those of its own wheel."""
    compiled: bool = False
    """Its extensions are built from its own sources."""
    ignored: tuple[str, ...] = ()
    """Its copies of the checkout's ignored files, apart from those that `data` names."""
    contents: SuiteContents = field(default_factory=SuiteContents)
    runner_deps: Path | None = None
    """The folder of the libraries that run its suite, where its environment lacks them."""

    def read(self, path: str) -> bytes | None:
        return (self.tree / path).read_bytes() if (self.tree / path).is_file() else None


@dataclass(frozen=True)
class PreparedSides:
    sides: dict[str, ReadySide]
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What preparing the sides needs. Each stage takes sides, and returns new ones."""

    scope: Scope
    settings: Settings
    suite: Suite
    repository: Repository | None
    python: Interpreter
    folder: Path
    cache: Cache
    budget: Budget
    progress: Progress

    def prepare(self, specs: Mapping[str, SideSpec]) -> PreparedSides:
        self.progress.step(f"Preparing {' and '.join(it.label for it in specs.values())}")
        notices: list[Notice] = []
        try:
            result = self._copy(specs)
            for stage in (self._install, self._build, self._add_ignored, self._set_up_workers):
                notices += result.notices
                result = stage(result.sides)
        except OSError as error:
            raise BenchduetError(
                f"Cannot prepare the sides: {error}. Mend that, or name the file in `leave-out`."
            ) from error
        return PreparedSides(result.sides, (*notices, *result.notices))

    @cached_property
    def _copier(self) -> Copier:
        return Copier(
            root=self.suite.root,
            home=self.suite.root / self.suite.project,
            settings=self.settings,
            scratch=self.folder,
            ours=(self.cache.root, self.folder),
            progress=self.progress,
            budget=self.budget,
        )

    @cached_property
    def _ignored(self) -> list[Entry]:
        """With an extension that was built in place, even if git does not ignore it."""
        untracked, ignored = self.repository.not_tracked() if self.repository else ([], [])
        return self._copier.entries([*ignored, *filter(is_extension, untracked)])

    @cached_property
    def _generated(self) -> set[str]:
        tracked = self.repository.tracked() if self.repository else []
        found = generated.generated_among(self._ignored, tracked)
        return {name for name in found if not self._copier.covers(self.settings.data, name)}

    def _copy(self, specs: Mapping[str, SideSpec]) -> PreparedSides:
        """What git holds, and for the working tree also what it could be given."""
        repository = self.repository
        copier = self._copier
        ignored = {entry.name for entry in self._ignored}  # Too much of it stops the run here.

        def copy(role: str, spec: SideSpec) -> ReadySide:
            tree = self.folder / role / "tree"  # So that `..` is the side's own too.
            home = tree / self.suite.project
            home.mkdir(parents=True)
            names = repository.files(spec.commit) if repository else self.suite.loose_files()
            if repository:
                checked_out(repository, spec.commit, tree, self.budget)
                copier.keep_links_inside(tree)
            if not spec.commit:
                untracked = repository.not_tracked()[0] if repository else names
                copier.copy(copier.entries(it for it in untracked if it not in ignored), tree)
            declared = declared_by(home, self.suite.in_project(names), self.settings)
            homes = (self.suite.root,) if spec.in_git else ()
            return ReadySide(
                spec=spec,
                tree=tree,
                python=self.python,
                files=names,
                declared=declared,
                homes=homes,
            )

        with ThreadPoolExecutor(len(specs)) as threads:
            sides = dict(zip(specs, threads.map(copy, specs, specs.values()), strict=True))
        if unread := sorted(copier.unreadable):
            said = f"No side has {listing(unread)}, which you have no permission to read."
            return PreparedSides(sides, (remark(said),))
        return PreparedSides(sides)

    def _install(self, sides: dict[str, ReadySide]) -> PreparedSides:
        """Gives each its own interpreter, where they need different ones."""
        if self.settings.install or not all(side.spec.in_git for side in sides.values()):
            return PreparedSides({role: self._installed(side) for role, side in sides.items()})
        trees = {role: (side.tree, side.files) for role, side in sides.items()}
        found = own_dependencies(
            trees,
            self.suite.project,
            self.python,
            self.settings,
            self.cache,
            self.budget,
            self.progress,
        )
        own = {role: replace(side, python=found.pythons[role]) for role, side in sides.items()}
        return PreparedSides(own, found.notices)

    def _installed(self, side: ReadySide) -> ReadySide:
        kind, _, rest = side.spec.label.partition(":")
        if not side.spec.in_git and kind == "python":
            return replace(side, python=inspect_python(rest))
        if not side.spec.in_git:
            self.progress.step(f"Installing {rest}, unless the cache has it")
            python = with_pip_side(self.python, rest, self.scope.directory, self.cache, self.budget)
            return replace(side, python=python)
        if not self.settings.install:
            return side
        self.progress.step(f"Installing for {side.spec.label}, unless the cache has that")
        side = self._with_build_inputs(side)
        names = dependency_files(self.suite.in_project(side.files), self.settings)
        stated = names if self.settings.dependency_files else ()
        inputs = {name: side.read(str(self.suite.project / name)) or b"" for name in stated}
        python = builds.install(self._context(side), self.settings.install, self.python, inputs)
        compiled = _has_new_extension(side) or any(
            is_extension(file)
            for it in python.distributions.values()
            if it.origin and Path(it.origin).is_relative_to(side.tree)
            for file in it.files
        )
        return replace(side, python=python, compiled=compiled)

    def _build(self, sides: dict[str, ReadySide]) -> PreparedSides:
        """By the `build` setting, else by the project's back end if that compiles anything."""
        in_git = {role: side for role, side in sides.items() if side.spec.in_git}
        if self.settings.build:
            return PreparedSides(sides | {role: self._built(it) for role, it in in_git.items()})
        extensions = [name for name in self._generated if is_extension(name)]
        changed = changed_between(self.repository, *(side.spec for side in sides.values()))
        differing = native_sources(changed, extensions)
        native = extensions or any(native_sources(side.files) for side in in_git.values())
        waiting = {
            role: side
            for role, side in in_git.items()
            if native and not side.compiled and builds.compiles(side.tree / self.suite.project)
        }
        try:
            sides = sides | {role: self._built(side) for role, side in waiting.items()}
        except SideError as error:
            if differing:
                raise
            return PreparedSides(sides, (_not_built(error),))
        if differing and not (waiting or any(side.compiled for side in in_git.values())):
            notice = unmeasured(
                f"Native sources differ, such as `{differing[0]}`, and nothing was built from "
                "them. Set `build` to measure that."
            )
            return PreparedSides(sides, (notice,))
        return PreparedSides(sides)

    def _built(self, side: ReadySide) -> ReadySide:
        self.progress.step(f"Building {side.spec.label}, unless a cached build fits")
        if self.settings.build:
            side = self._with_build_inputs(side)
            builds.build(self._context(side), self.settings.build, side.python)
            return replace(side, compiled=side.compiled or _has_new_extension(side))
        wheel = builds.build_wheel(self._context(side), side.python)
        layout = Layout(side.tree, side.files)
        homes = layout.add_built(wheel, files_below(wheel, ["."]), side.tree / self.suite.project)
        # A script that starts with `#!python` runs only once an installer has rewritten that line.
        scripts = (
            it for it in wheel.glob("*.data/scripts/*") if it.read_bytes()[:8] != b"#!python"
        )
        side = replace(side, packages=frozenset(homes), folders=(*homes.values(),))
        return replace(side, compiled=True, scripts=tuple(scripts))

    def _context(self, side: ReadySide) -> builds.BuildContext:
        assert self.repository
        commit = side.spec.describe(self.repository).commit
        revision = self.repository.text("describe", "--tags", "--always", commit) if commit else ""
        if commit and not (side.tree / ".git").exists():
            self.repository.share_history(commit, side.tree)
        hidden = variables.for_builds(self.settings, self.scope.device)
        return builds.BuildContext(
            label=side.spec.label,
            tree=side.tree,
            home=side.tree / self.suite.project,
            checkout=self.suite.root,
            revision=revision,
            ignored=side.ignored,
            environment=lambda python: self._environment(side, python) | hidden,
            cache=self.cache,
            budget=self.budget,
        )

    def _with_ignored(self, side: ReadySide, entries: Sequence[Entry]) -> ReadySide:
        """Adds these of the checkout's ignored files, where the side has none of the name."""
        kept = generated.untouched(side.tree, side.ignored)
        added = self._copier.copy(entries, side.tree)
        generated.forget_reads(side.tree, added)
        return replace(side, ignored=(*kept, *added))

    def _with_build_inputs(self, side: ReadySide) -> ReadySide:
        """A build could take the checkout's outputs for up to date, and write to what is shared."""
        entries = [
            it
            for it in self._ignored
            if not (it.name in self._generated or self._copier.covers(self.settings.share, it.name))
        ]
        return self._with_ignored(side, entries)

    def _add_ignored(self, sides: dict[str, ReadySide]) -> PreparedSides:
        """The rest of the ignored files, once the sides are built."""

        def add(side: ReadySide) -> ReadySide:
            entries = [it for it in self._ignored if not (side.compiled and is_extension(it.name))]
            names = self._with_ignored(side, entries).ignored
            ignored = tuple(it for it in names if not self._copier.covers(self.settings.data, it))
            return replace(side, ignored=ignored)

        return PreparedSides({role: add(side) for role, side in sides.items()})

    def _set_up_workers(self, sides: dict[str, ReadySide]) -> PreparedSides:
        """Gives each its own packages first, what the suite's kinds need, and its variables."""
        sides = {role: self._with_own_packages(side) for role, side in sides.items()}
        trees = {role: side.tree for role, side in sides.items()}
        names = {
            role: side.files if self.repository else files_below(side.tree, ["."])
            for role, side in sides.items()
        }
        contents = contents_of(self.suite, self.settings, trees, names, self.scope.pytest_args)

        def set_up(side: ReadySide, own: SuiteContents) -> ReadySide:
            python, runner_deps = supply_runner_deps(
                side.python, contents.values(), self.folder, self.cache, self.budget
            )
            env = self._environment(side, python)
            if own.held or side.installed or side.scripts:
                programs = side.tree.with_name("programs")
                manifest = side.spec.in_git and side.read(self.suite.settings_file)
                path = f"{env['PYTHONPATH']}{os.pathsep}{self.folder / 'code'}"
                folders = [side.tree, *side.homes] if side.installed else []
                write_programs(programs, python.path, manifest or b"", side.scripts, path, folders)
                env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
            env = variables.for_workers(env, self.settings, self.scope.device, self.cache)
            if own.asv:
                commit = side.spec.describe(self.repository).commit
                env |= own.asv.for_side(side.tree, commit, python)
            return replace(side, python=python, runner_deps=runner_deps, contents=own, env=env)

        ready = {role: set_up(side, contents[role]) for role, side in sides.items()}
        notices = (notice for it in contents.values() if it.asv for notice in it.asv.notices)
        return PreparedSides(ready, tuple(notices))

    def _with_own_packages(self, side: ReadySide) -> ReadySide:
        """A git side's win over an installed copy. Another side's win over the checkout's."""
        if not side.spec.in_git:
            from_pip = side.spec.label.startswith("pip:")
            sites = [side.python.own_site] if from_pip else [*map(Path, side.python.sites)]
            suite = [side.tree / path for path in self.suite.paths]
            remove_replaced_packages(side.tree / self.suite.project, sites, suite)
            return side
        layout = Layout(side.tree, side.files)
        copies = installed_copies(side.python, layout, [*side.homes, side.tree])
        scripts = (Path(it.site, f) for it in copies for f in it.files if _SCRIPT.match(f))
        packages, folders = own_versions(copies, layout)
        return replace(
            side,
            installed=bool(copies),
            scripts=(*scripts, *side.scripts),
            packages=side.packages | packages | layout.usual(self.suite.project),
            folders=(*side.folders, *folders),
        )

    def _environment(self, side: ReadySide, python: Interpreter) -> dict[str, str]:
        home = side.tree / self.suite.project
        env = variables.for_side(self.settings, self.folder, home)
        env["PATH"] = variables.search_path(env, self.suite.root, side.tree)
        env = python.activated(env)
        if python.path != self.python.path and side.spec.in_git:  # For programs such as ninja.
            env["PATH"] = env["PATH"].replace(os.pathsep, f":{self.python.path.parent}:", 1)
        path = variables.import_path(self.settings, self.scope.directory, home, side.folders)
        return {**env, "PYTHONPATH": path}


def _has_new_extension(side: ReadySide) -> bool:
    found = (str(it.relative_to(side.tree)) for it in side.tree.rglob("*.so"))
    return not set(found) <= {*side.files, *side.ignored}


def _not_built(error: SideError) -> Notice:
    """With the first error in the build's output, whose paths are shortened to their names."""
    first = str(error).partition(". ")[0]
    said = str(error).splitlines()[1:]
    causes = [line for line in said if "error" in line.lower()] or said[-1:]
    shown = (re.sub(r"/\S*/", "", it).strip().replace("`", "'") for it in causes[:1])
    cause = "".join(f" It said: `{it}`." for it in shown)
    return unmeasured(f"{first}, so both sides ran without a build of their own.{cause}")
