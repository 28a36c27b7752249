"""Decides whose test modules run on each side, and which benchmarks there are."""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from benchduet.errors import NoBenchmarks, SideError
from benchduet.ids.canonical import without_parameters
from benchduet.ids.matching import match_ids
from benchduet.measure.workers.pair import ROLES, Collected, Pair
from benchduet.model import Row, Verdict
from benchduet.notes import Note, NoteCode, with_notes
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides.discovery import is_within, shows_benchmarks, what_is_looked_for
from benchduet.sides.environments.dependency_diff import advice_on
from benchduet.sides.packages import TEST_FOLDERS
from benchduet.sides.prepare import ReadySide
from benchduet.worker.messages import Item

_OFFER = "With `--tests`, your unit tests time the edited functions, and no benchmark is needed."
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


@dataclass
class CollectedSuite:
    overlay: Overlay
    shared: dict[str, Item] = field(default_factory=dict)
    """To be measured with the files as they now stand."""
    head_only: dict[str, Item] = field(default_factory=dict)
    """Found only in the head's own files, which the base cannot use."""
    settled: list[Row] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    edited: set[str] = field(default_factory=set)
    """Those of `shared` that the base has a version of its own of."""
    notes: dict[str, Note] = field(default_factory=dict)
    base_is_broken: bool = False


def collect(pair: Pair, record: bool) -> CollectedSuite:
    """Leaves the first pair of workers ready to measure."""
    pair.start(record=record)
    _number_random_ids(pair, record)
    own = dict(pair.collected)
    head = pair.launcher.sides["head"]
    errors = [own["head"].fatal or "", *own["head"].broken.values()]
    lacking = advice_on(errors, head.declared, frozenset(head.packages))
    if own["head"].fatal and not own["base"].items:
        raise SideError(
            f"pytest cannot collect the suite on the head: `{own['head'].fatal}`. "
            + (" ".join(lacking) or "Mend that, or the arguments given to pytest.")
        )
    whose = "each" if pair.launcher.suite.outside else pair.launcher.settings.benchmarks_from
    overlay = Overlay(pair, own, whose)
    unsettled = bool(overlay.whose)
    while unsettled:
        pair.stop()
        overlay.apply()
        pair.start(record=record)
        unsettled = overlay.retreat(own)

    collection = CollectedSuite(overlay, notices=[*map(remark, overlay.notices() + lacking)])
    if "head" in overlay.whose.values():
        collection.edited = own["base"].items.keys() & pair.collected["head"].items.keys()
    collection.notes = _compare_parameters(*(pair.collected[role].items for role in ROLES))
    for id, item in own["head"].items.items():
        (collection.shared if id in pair.collected["head"].items else collection.head_only)[id] = (
            item
        )
    _settle_the_rest(collection, own, pair)
    if not (own["head"].items or collection.settled):
        causes = [*own["head"].broken.items(), *own["head"].skipped.items()]
        why = f" {causes[0][0]}: {pair.launcher.portable(causes[0][1])}" if causes else ""
        scope, suite = pair.launcher.scope, pair.launcher.suite
        chosen = f" that matches -k {scope.keyword!r}" if scope.keyword else ""
        where = listing(list(suite.named or suite.targets)) or f"`{suite.root / suite.project}`"
        raise NoBenchmarks(
            f"The suite holds no benchmark{chosen}. benchduet looked in {where} for "
            f"{what_is_looked_for()}. Name a file or folder that has some, and check that it "
            f"imports.{why} {' '.join([*lacking, _OFFER])}"
        )
    if pair.collected["base"].fatal:
        collection.base_is_broken = bool(own["base"].fatal or own["base"].items)
        collection.notices.append(
            unmeasured(
                f"pytest cannot collect the suite on the base: `{pair.collected['base'].fatal}`."
            )
        )
    return collection


def _number_random_ids(pair: Pair, record: bool) -> None:
    """Where the sides disagree on a test's ids, another start shows if the head itself does."""
    base, head = (pair.collected[role].positions() for role in ROLES)
    only_base, only_head = ({a[id] for id in a.keys() - b} for a, b in ((base, head), (head, base)))
    if only_base.isdisjoint(only_head):
        return
    pair.start(record=record)
    varying = pair.launcher.discoveries.varying
    varying.update(at for id, at in head.items() if id not in pair.collected["head"].items)
    pair.collected = {role: it.numbered(varying) for role, it in pair.collected.items()}


def _compare_parameters(base: dict[str, Item], head: dict[str, Item]) -> dict[str, Note]:
    heads = {(without_parameters(id), item.parameters) for id, item in head.items()}
    differing = (
        id for id in base.keys() & head.keys() if base[id].parameters != head[id].parameters
    )
    return {
        id: NoteCode.SHIFTED()
        if (without_parameters(id), base[id].parameters) in heads
        else NoteCode.OTHER_PARAMETERS()
        for id in differing
    }


def _settle_the_rest(collection: CollectedSuite, own: dict[str, Collected], pair: Pair) -> None:
    """Rows for what only the base collected, and for modules that the head cannot import."""
    base, head = own["base"], own["head"]

    def add(id: str, name: str, verdict: Verdict, *notes: Note) -> None:
        row = Row(id=id, name=name, verdict=verdict, ran_on_base=verdict is not Verdict.FAILED)
        collection.settled.append(with_notes(row, notes))

    def broken(which: str, error: str) -> Note:
        return NoteCode.CANNOT_IMPORT(side="head", which=which, error=pair.launcher.portable(error))

    moved = set(match_ids(base.items, head.items).pairs.values())
    for id, item in base.items.items():
        if id in moved:
            continue
        if error := head.error_in(item.file):
            add(id, item.name, Verdict.FAILED, broken("its", error))
        elif reason := head.cause(head.skipped, item.file):
            add(
                id,
                item.name,
                Verdict.SKIPPED,
                NoteCode.MODULE_SKIPPED(reason=pair.launcher.portable(reason)),
            )
        else:
            add(id, item.name, Verdict.REMOVED)

    for file, error in head.broken.items():
        if any(Path(item.file).is_relative_to(file) for item in base.items.values()):
            continue
        name = pair.launcher.portable(file)
        text = pair.launcher.sides["head"].read(file)
        # A benchmark may reach the fixture through a helper, so a module's place counts too.
        holds = text is None or shows_benchmarks(text) or "conftest" in file or "bench" in file
        if holds:
            add(name, name, Verdict.FAILED, broken("this", error))
        else:
            said = f"The head cannot import `{name}`, which shows no benchmark: `{error}`."
            collection.notices.append(remark(pair.launcher.portable(said)))
    for file, error in base.broken.items():
        if any(Path(item.file).is_relative_to(file) for item in head.items.values()):
            said = f"The base cannot import its own `{file}`: `{error}`."
            if file in pair.collected["base"].broken:  # Else the head's version runs there.
                collection.notices.append(unmeasured(pair.launcher.portable(said)))
    both = sorted(pair.launcher.portable(file) for file in head.skipped if file in base.skipped)
    if both:
        collection.notices.append(remark(f"Both sides skip all of {listing(both)}."))
