"""Which of a project's extras, groups and requirements files its benchmarks need."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from benchduet.forge.scaffold.imports import imported_modules
from benchduet.forge.scaffold.project import FOR_BENCHMARKS, MANIFESTS, Project
from benchduet.sides.environments.declared import ALWAYS, Place
from benchduet.sides.environments.dependencies import declared_in
from benchduet.sides.environments.dependency_diff import distribution_names

_REQUIREMENTS = re.compile(r"([\w-]*requirements[^/]*|requirements/[^/]+)\.txt")
_PYTEST = ("pytest-benchmark", "pytest-codspeed", "pytest")


@dataclass(frozen=True)
class Needs:
    places: tuple[Place, ...]
    loose: tuple[str, ...]
    """Packages that none of those brings."""
    declares_pytest: bool

    def names(self, kind: str) -> list[str]:
        return [place.name for place in self.places if place.kind == kind]


def _places(project: Project) -> dict[Place, set[str]]:
    """The packages that each place brings."""
    places: dict[Place, set[str]] = defaultdict(set)
    places[ALWAYS].add(canonicalize_name(str(project.table("project").get("name", ""))))
    for file in project.files:
        path = PurePosixPath(file)
        is_list = _REQUIREMENTS.fullmatch(path.name if path.parent in project.folders else file)
        if is_list or file in MANIFESTS:
            for it in declared_in(file, project.read(file), project.read):
                if is_list:
                    places[Place("file", file)].add(it.name)
                elif it.place.kind in ("always", "extra", "group"):
                    places[it.place].add(it.name)
    return places


def _in_asv_matrix(project: Project, modules: Iterable[str]) -> list[str]:
    configs = [name for name in project.files if re.search(r"(^|/)asv\.conf\.jsonc?$", name)]
    matrix = "".join(project.text(name).partition('"matrix"')[2] for name in configs)
    keys = re.findall(r'"(?:pip\+)?([\w.-]+)"\s*:\s*[\["]', re.sub(r"(?m)^\s*//.*", "", matrix))
    listed = set(map(canonicalize_name, keys))
    return [name for module in modules for name in sorted(distribution_names(module) & listed)]


def _for_unit_tests(places: Mapping[Place, set[str]]) -> list[Place]:
    """The place that brings pytest. Of several, the smallest of those that are named for tests."""
    offers = [place for place, names in places.items() if "pytest" in names]
    return sorted(offers, key=lambda it: _preference(it, places))[:1]


def _preference(place: Place, places: Mapping[Place, set[str]]) -> tuple[bool, int, Place]:
    return "test" not in place.name, len(places[place]), place


def needs_of(project: Project, kinds: set[str]) -> Needs:
    """`kinds` are the places that the installer can take."""
    places = _places(project)
    have = places.pop(ALWAYS)
    chosen = {place for place in places if FOR_BENCHMARKS.search(place.name)}
    places = {place: it for place, it in places.items() if place.kind in kinds or place in chosen}
    chosen |= places.keys() & {Place("file", "requirements.txt")}
    if project.unit_tests:
        chosen.update(_for_unit_tests(places))
    unmet = []
    for module in [*(_PYTEST if project.has_tests else ()), *imported_modules(project)]:
        wanted = distribution_names(module)
        if wanted & have.union(*(places[place] for place in chosen)):
            continue
        if offers := [place for place, names in places.items() if wanted & names]:
            chosen.add(min(offers, key=lambda it: _preference(it, places)))
        else:
            unmet.append(module)
    declared = not {"pytest-benchmark", "pytest-codspeed"} <= set(unmet)
    return Needs(tuple(sorted(chosen)), tuple(_in_asv_matrix(project, unmet)), declared)
