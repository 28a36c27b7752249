"""Which of a project's extras, groups and requirements files its benchmarks need."""

import ast
import configparser
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from benchduet.forge.scaffold.survey import FOR_BENCHMARKS, Survey
from benchduet.sides.environments.dependencies import declared_in

_IMPORT = re.compile(r"""(?m)^[ \t]*(?:import|from)[ \t]+(\w+)|importorskip\(\s*["'](\w+)""")
_REQUIREMENTS = re.compile(r"([\w-]*requirements[^/]*|requirements/[^/]+)\.txt")
_PLACE = re.compile(r"the (extra|group) `(.+)`")
_PYTEST = ("pytest-benchmark", "pytest-codspeed", "pytest")
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "pil": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}


@dataclass(frozen=True, order=True)
class Place:
    kind: str
    """`extra`, `group` or `file`."""
    name: str


_ALWAYS = Place("", "")


@dataclass(frozen=True)
class Needs:
    places: tuple[Place, ...]
    loose: tuple[str, ...]
    """Packages that none of those brings."""
    declares_pytest: bool

    def names(self, kind: str) -> list[str]:
        return [place.name for place in self.places if place.kind == kind]


def _names(texts: object) -> set[str]:
    listed = texts if isinstance(texts, list | tuple | dict) else ()
    found = (re.match(r"\s*(\w[\w.-]*)", text) for text in listed if isinstance(text, str))
    return {canonicalize_name(it[1]) for it in found if it}


def _in_setuptools(survey: Survey) -> Iterator[tuple[Place, object]]:
    with suppress(configparser.Error):
        settings = configparser.ConfigParser(interpolation=None)
        settings.read_string(survey.text("setup.cfg"))
        yield _ALWAYS, settings.get("options", "install_requires", fallback="").splitlines()
        for name, text in settings.items("options.extras_require"):
            yield Place("extra", name), text.splitlines()
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(survey.read("setup.py")))
        for node in (node for node in nodes if isinstance(node, ast.keyword)):
            with suppress(ValueError, TypeError, AttributeError):  # It is computed.
                if node.arg == "install_requires":
                    yield _ALWAYS, ast.literal_eval(node.value)
                elif node.arg == "extras_require":
                    for name, texts in ast.literal_eval(node.value).items():
                        yield Place("extra", str(name)), texts


def _places(survey: Survey, folders: set[PurePosixPath]) -> dict[Place, set[str]]:
    places: dict[Place, set[str]] = defaultdict(set)
    for it in declared_in("pyproject.toml", survey.read("pyproject.toml")):
        named = _PLACE.fullmatch(it.place)
        places[Place(*named.groups()) if named else _ALWAYS].add(it.name)
    groups = {
        **survey.table("tool", "pdm", "dev-dependencies"),
        **({"dev": dev} if (dev := survey.table("tool", "uv").get("dev-dependencies")) else {}),
        **({"dev": dev} if (dev := survey.table("tool", "poetry", "dev-dependencies")) else {}),
    }
    for name, texts in groups.items():
        places[Place("group", name)] |= _names(texts)
    for name, texts in survey.table("tool", "poetry", "extras").items():
        places[_ALWAYS] -= _names(texts)
        places[Place("extra", name)] |= _names(texts)
    for place, listed in _in_setuptools(survey):
        places[place] |= _names(listed)
    places[_ALWAYS] |= _names([survey.table("project").get("name")])
    for file in survey.files:
        path = PurePosixPath(file)
        if _REQUIREMENTS.fullmatch(path.name if path.parent in folders else file):
            places[Place("file", file)] = {it.name for it in declared_in(file, survey.read(file))}
    return places


def _imports(survey: Survey, folders: set[PurePosixPath]) -> list[str]:
    """By the benchmarks, the conftest.py files above them and the helpers in their folders."""

    def counts(path: PurePosixPath) -> bool:
        helper = any(FOR_BENCHMARKS.search(it.name) for it in folders.intersection(path.parents))
        above = path.name == "conftest.py" and path.parent in folders
        return str(path) in survey.found or helper or above

    sources = [path for path in map(PurePosixPath, survey.files) if path.suffix == ".py"]
    texts = (survey.read(str(path)).decode(errors="replace") for path in sources if counts(path))
    names = {plain or asked for text in texts for plain, asked in _IMPORT.findall(text)}
    return sorted(canonicalize_name(name) for name in names - sys.stdlib_module_names)


def _spellings(module: str) -> set[str]:
    """What a module's distribution may be called."""
    usual = {module, f"py{module}", f"python-{module}", f"{module}-python"}
    return usual | {_DISTRIBUTIONS.get(module, module)}


def _in_asv_matrix(survey: Survey, modules: Iterable[str]) -> Iterator[str]:
    configs = [name for name in survey.files if re.search(r"(^|/)asv\.conf\.jsonc?$", name)]
    matrix = "".join(survey.text(name).partition('"matrix"')[2] for name in configs)
    keys = re.findall(r'"(?:pip\+)?([\w.-]+)"\s*:\s*[\["]', re.sub(r"(?m)^\s*//.*", "", matrix))
    return (name for module in modules for name in sorted(_spellings(module) & _names(keys)))


def needs_of(survey: Survey, kinds: set[str]) -> Needs:
    """`kinds` are the places that the installer can take."""
    folders = {
        it for name in survey.found for it in (PurePosixPath(name), *PurePosixPath(name).parents)
    }
    places = _places(survey, folders)
    have = set(places.pop(_ALWAYS, ()))

    def for_benchmarks(place: Place) -> bool:
        return bool(FOR_BENCHMARKS.search(place.name))

    places = {p: it for p, it in places.items() if p.kind in kinds or for_benchmarks(p)}
    chosen = {p for p in places if for_benchmarks(p) or p == Place("file", "requirements.txt")}
    unmet = []
    for module in [*(_PYTEST if survey.has_tests else ()), *_imports(survey, folders)]:
        wanted = _spellings(module)
        if wanted & have.union(*(places[place] for place in chosen)):
            continue
        if offers := [place for place, names in places.items() if wanted & names]:
            chosen.add(min(offers, key=lambda p: ("test" not in p.name, len(places[p]), p)))
        else:
            unmet.append(module)
    declared = not {"pytest-benchmark", "pytest-codspeed"} <= set(unmet)
    return Needs(tuple(sorted(chosen)), tuple(_in_asv_matrix(survey, unmet)), declared)
