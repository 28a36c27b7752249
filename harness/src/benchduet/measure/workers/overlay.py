"""Puts one version of the suite's files on both sides, so that both run the same workload."""

import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from benchduet.measure.workers.pair import ROLES, Collected, Pair
from benchduet.notices import listing
from benchduet.sides.discovery import is_within
from benchduet.sides.packages import TEST_FOLDERS
from benchduet.sides.prepare import ReadySide

_OTHER = {"base": "head", "head": "base"}


def _helpers(
    side: ReadySide, other_files: set[str], modules: set[str], project: PurePosixPath
) -> set[str]:
    """The suite's other files. A file of the product must never be taken for one.

    They are all that is in a folder of tests, all that is below a benchmark module and in no
    package, and in the folders that imports start from, the modules that only the suite imports.
    """
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in side.files:
        by_folder[posixpath.dirname(name)].append(name)
    folders = {PurePosixPath(folder): names for folder, names in by_folder.items()}
    homes = {PurePosixPath(name).parent for name in modules if not name.endswith("conftest.py")}
    inits = (name for name in side.files if posixpath.basename(name) == "__init__.py")
    packages = {PurePosixPath(name).parent for name in inits}
    roots = {*project.parents, project, project / "src", *(it.parent for it in packages)}
    around = (folder for home in homes for folder in (home, *home.parents))
    of_tests = {folder for folder in around if folder.name in TEST_FOLDERS}
    of_tests = (of_tests | {project / name for name in TEST_FOLDERS}) - {*project.parents, project}

    def importers(module: str) -> set[str]:
        stem = re.escape(os.fsencode(PurePosixPath(module).stem))
        imports = re.compile(rb"(?m)^\s*(from|import) .*\b%b\b" % stem)
        code = (name for name in side.files if name.endswith(".py"))
        return {name for name in code if imports.search(side.read(name) or b"")}

    def helpers_in(folder: PurePosixPath) -> list[str]:
        names, above = folders[folder], {folder, *folder.parents}
        if above & of_tests:
            return names
        if above & packages:
            return []
        is_below_a_module = bool(above & (homes - roots))

        def is_helper(name: str) -> bool:
            if folder in homes and folder in roots and name.endswith(".py"):
                return name not in other_files and set() < importers(name) <= modules
            return is_below_a_module

        return [*filter(is_helper, names)]

    return {name for folder in folders for name in helpers_in(folder)}


class Overlay:
    """The suite's files that differ, and whose version of each stands in both sides' trees."""

    def __init__(self, pair: Pair, own: dict[str, Collected], wanted: str) -> None:
        """`wanted` says whose versions are to run."""
        self._pair, self._launcher = pair, pair.launcher
        self._trees = {role: pair.launcher.sides[role].tree for role in ROLES}
        self.whose: dict[str, str] = {}
        """`head`, `base`, or `each` where each side keeps its own."""
        self._versions: dict[str, dict[str, bytes | None]] = {}
        self._edited_helpers: list[str] = []
        if wanted == "each":
            return
        modules = {file for role in ROLES for file in own[role].files if not Path(file).anchor}
        # A conftest.py that does not import is in nobody's list.
        folders = {folder for file in modules for folder in PurePosixPath(file).parents}
        modules |= {str(folder / "conftest.py") for folder in folders}
        self._modules = modules
        sides = pair.launcher.sides
        other_files = set(sides[_OTHER[wanted]].files)
        helpers = _helpers(sides[wanted], other_files, modules, pair.launcher.suite.project)
        for file in sorted(modules | helpers):
            versions = {role: side.read(file) for role, side in sides.items()}
            if versions["base"] == versions["head"] or versions[wanted] is None:
                continue
            if file in modules or versions[_OTHER[wanted]] is None:
                self._versions[file] = versions
                self.whose[file] = wanted
            elif is_within(file, pair.launcher.suite.paths):
                self._edited_helpers.append(file)

    def apply(self, *, own: bool = False) -> None:
        for file, whose in self.whose.items():
            for role, tree in self._trees.items():
                content = self._versions[file][role if own or whose == "each" else whose]
                path = tree / file
                path.unlink(missing_ok=True)  # It may be a link to the user's own file.
                # A .pyc is checked by size and whole seconds, which two versions can share.
                for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
                    compiled.unlink()
                if content is not None:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
        for deadly in self._launcher.discoveries.deadly.values():
            deadly.clear()

    def use_the_bases(self) -> None:
        """Of every file that the base has."""
        self.whose = {f: "base" if self._versions[f]["base"] else w for f, w in self.whose.items()}
        self.apply()

    def retreat(self, own: dict[str, Collected]) -> bool:
        """Where a side cannot import the other's version, tries the next best. False if none."""
        failing = {
            file: whose
            for file, whose in self.whose.items()
            if whose != "each" and file in self._modules and self._fails(file, whose, own)
        }
        # A module may fail only because of its conftest.py.
        conftests = {file: w for file, w in failing.items() if file.endswith("conftest.py")}
        for file, whose in (conftests or failing).items():
            has_own = self._versions[file]["base"] is not None
            self.whose[file] = "base" if whose == "head" and has_own else "each"
        return bool(failing)

    def _fails(self, file: str, whose: str, own: dict[str, Collected]) -> bool:
        now = self._pair.collected[_OTHER[whose]]
        return bool(now.error_in(file) and not own["head"].error_in(file))

    def notices(self) -> list[str]:
        edited = [f for f in self.whose if all(self._versions[f].values()) and f in self._modules]
        advice = "If they hold code under test, use `--benchmarks-from each`."
        wanted = self._launcher.settings.benchmarks_from
        sentences = {
            "base": "The base cannot import the head's {}, so its own version ran on both sides.",
            "each": "No version of {} imports on both sides, so each ran its own: a change there "
            "may be an edited workload.",
            wanted: f"These benchmark files differ, and the {wanted}'s ran on both sides: {{}}. "
            + advice,
        }
        chosen = {whose: [f for f in edited if self.whose[f] == whose] for whose in sentences}
        said = [sentences[whose].format(listing(files)) for whose, files in chosen.items() if files]
        if self._edited_helpers:
            said.append(
                f"Each side used its own version of {listing(self._edited_helpers)}, so a change "
                "may be an edited workload."
            )
        return said
