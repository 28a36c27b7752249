"""Judges a changed file by where it lies and by who names it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from benchduet.affected.sources import AffectsAll, Sources, module_name
from benchduet.config import Settings
from benchduet.diff.native import is_native

# Files of these kinds reach no benchmark, unless the suite reads or names them.
_PROSE = {".md", ".rst", ".adoc", ".pyi"}
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".svg"}
_PROSE_FOLDERS = {"doc", "docs", "documentation"}
_TOOL_FOLDERS = {".github", ".gitea", ".gitlab", ".circleci", ".vscode", ".idea", ".benchmarks"}
_HOUSEKEEPING = re.compile(
    r"(?i)(readme|licen[cs]e|copying|notice|authors|contributors|changelog|changes|news|history)"
    r"([-_]\w+)?(\.txt)?|codeowners|citation\.cff|mkdocs\.ya?ml|\.?mypy\.ini|\.?ruff\.toml"
    r"|\.(gitignore|mailmap|editorconfig|flake8|pylintrc|coveragerc|git-blame-ignore-revs)"
    r"|\.(pre-commit-config|readthedocs|gitlab-ci|codecov)\.ya?ml"
)
_IMPORT = re.compile(rb"\n[ \t]*(?:import|from)[ \t]+([\w\x80-\xff]+)")
_NATIVE_BUILDS = {"CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock", "go.mod"}
_BUILD_SCRIPTS = {"setup.py", "hatch_build.py", "pdm_build.py", "build.py", "sitecustomize.py"}


def is_test_module(path: str) -> bool:
    name = PurePosixPath(path).name
    return fnmatchcase(name, "test_*.py") or fnmatchcase(name, "*_test.py")


def _top(path: str) -> str:
    return path.partition("/")[0]


def _within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


class PathRules:
    """`sources` is the older version, and `newer` the one that the files changed to."""

    def __init__(
        self, sources: Sources, newer: Sources, settings: Settings, suite: Sequence[str]
    ) -> None:
        self._sources = sources
        self._newer = newer
        self._settings = settings
        self._suite = suite
        self._tops = {_top(path) for path in sources.python}
        """The top folders, and the top-level files, from which code was loaded."""

    def in_suite(self, path: str) -> bool:
        return any(_within(path, place.partition("::")[0]) for place in self._suite)

    def is_packaged(self, path: str) -> bool:
        return (
            _top(path) != path
            and _top(path) in self._tops
            and not _HOUSEKEEPING.fullmatch(PurePosixPath(path).stem)
        )

    def _configures_suite(self, path: str) -> bool:
        file = PurePosixPath(path)
        above = any(_within(place, str(file.parent)) for place in self._suite)
        loaded = path in self._sources.loaded
        return file.name == "conftest.py" and (above or loaded or self.in_suite(path))

    def check_data(self, path: str) -> None:
        """Raises `AffectsAll` unless no benchmark can read this file, which is not Python."""
        file = PurePosixPath(path)
        read = [PurePosixPath(other) for other in self._sources.loaded]
        if any((other.parent, other.suffix) == (file.parent, file.suffix) for other in read):
            raise AffectsAll(f"`{path}` changed, and the suite reads it or files like it")
        if self._in_settings(path) or self._named(path, self._suite_files):
            raise AffectsAll(f"`{path}` changed, and the suite or its settings name it")
        if (
            file.suffix in _PROSE
            or (file.suffix in _PICTURES and _top(path) not in self._tops)
            or _HOUSEKEEPING.fullmatch(file.name)
            or _top(path) in _PROSE_FOLDERS | _TOOL_FOLDERS
            or self._is_ours(path)
        ):
            return
        is_submodule = self._sources.text(path) is None and self._newer.text(path) is None
        is_build = file.name in _NATIVE_BUILDS or file.suffix == ".cmake"
        if is_native(path) or is_build or is_submodule:
            raise AffectsAll(f"the native source `{path}` changed")
        if not self._is_other_program(path):
            raise AffectsAll(f"`{path}` changed, which may be data, a dependency or a setting")

    def check_listing(self, path: str) -> None:
        """For a file that was added or removed, and that no import accounts for.

        Code can notice such a file without opening it, by listing a folder or asking whether it
        exists, and no trace shows that. So this raises `AffectsAll` if the file shares a top
        folder with one that the suite used, or if loaded code names it.
        """
        if is_test_module(path) or self._is_ours(path):
            return
        used = {_top(other) for other in self._sources.loaded if "/" in other}
        is_data = not path.endswith(".py")
        if _top(path) in used or (is_data and self._named(path, self._sources.python, globs=True)):
            raise AffectsAll(f"`{path}` was added or removed, where code may look for files")

    def check_python(self, path: str) -> None:
        """Raises `AffectsAll` if a Python file may act otherwise than by being imported."""
        name = module_name(path)
        if (path not in self._sources.loaded and self._builds(path)) or self._in_settings(path):
            raise AffectsAll(f"`{path}` changed, which the build or the settings use")
        for other in self._sources.loaded:
            if other != path and module_name(other) == name and other not in self._sources.tree:
                raise AffectsAll(f"`{path}` changed, and `{other}` may be built from it")
        if self._configures_suite(path):
            raise AffectsAll(f"`{path}` changed, which configures the suite")

    def may_be_loaded(self, path: str) -> bool:
        """Whether work that the record lacks could run this Python file."""
        if path in self._sources.loaded or self.in_suite(path):
            return True
        if self._named(path, self._suite_files):
            return True
        if is_test_module(path) or PurePosixPath(path).name == "conftest.py":
            return False
        if _top(path) in self._tops:
            return True
        if self._is_imported(path):
            raise AffectsAll(f"`{path}` changed, and the record does not show where it is loaded")
        return self._named(path, self._sources.python, folders=False)

    @cached_property
    def _suite_files(self) -> list[str]:
        return [p for p in self._sources.python if self.in_suite(p) or self._configures_suite(p)]

    def _builds(self, path: str) -> bool:
        if PurePosixPath(path).name in _BUILD_SCRIPTS and (
            "/" not in path or _top(path) in self._tops
        ):
            return True
        if not (self._settings.build or self._settings.install) or _top(path) in self._tops:
            return False
        scripts = b"\n".join(self._sources.text(name) or b"" for name in _BUILD_SCRIPTS)
        top = re.escape(_top(path).removesuffix(".py").encode())
        return bool(re.search(rb"(import|from) +%b\b|[\"']%b(/|\.py)" % (top, top), scripts))

    def _in_settings(self, path: str) -> bool:
        settings = self._settings
        if any(fnmatchcase(path, pattern) for pattern in settings.dependency_files):
            return True
        commands = f"{settings.build or ''} {settings.install or ''}"
        words = re.findall(r"[\w./-]+", commands)
        if not path.endswith(".py"):
            words += re.findall(
                r"[\w./-]+", " ".join((*settings.pytest_args, *settings.env.values()))
            )
        elif path in self._sources.loaded:
            return False
        dotted = path.removesuffix(".py").replace("/", ".")
        return any(word.strip("./") and (_within(path, word) or word == dotted) for word in words)

    def _named(
        self, path: str, files: Sequence[str], *, folders: bool = True, globs: bool = False
    ) -> bool:
        """Whether a string in one of the files could be part of this path, or its module's name."""
        file = PurePosixPath(path)
        dotted = path.removesuffix(".py").replace("/", ".")
        words = {file.name, dotted, *([_top(path)] if folders else [])}
        if globs and file.suffix and _top(path) == path:
            words.add(f"*{file.suffix}")
        if _top(path) in self._tops and _top(path) != path:
            words.discard(_top(path))
        holders = {other for word in words for other in self._sources.containing(word, files)}
        return any(
            not words.isdisjoint(re.split(r"[/\\ ]" if folders else r"[/\\]", text))
            for other in holders
            for text in self._sources.outline(other).strings
            if "://" not in text and (" " not in text or (folders and "python" in text))
        )

    def _is_imported(self, path: str) -> bool:
        """Whether code beside the loaded files imports the package that this path lies in."""
        parts = PurePosixPath(path).parts
        names = [part for part in parts[:-1][:2] or [module_name(path)] if part.isidentifier()]
        if len(names) == 2 and parts[0] not in ("src", "lib", "python"):
            names = names[:1]
        return not self._imported_names.isdisjoint(map(str.encode, names))

    @cached_property
    def _imported_names(self) -> set[bytes]:
        """The top-level ones. A file of the suite counts only if it was loaded."""
        sources = self._sources
        files = [
            path
            for path in sources.tree
            if path.endswith(".py") and _top(path) in self._tops
            if path in sources.loaded or not (self.in_suite(path) or is_test_module(path))
        ]
        texts = sources.repository.read_all(sources.commit, files).values()
        return {name for text in texts for name in _IMPORT.findall(b"\n" + text)}

    def _is_other_program(self, path: str) -> bool:
        """Whether its top folder holds Python that the suite has no use for, such as examples."""
        top = _top(path)
        return (
            top != path
            and top not in self._tops
            and not any(_top(other) == top for other in self._sources.loaded)
            and any(other.endswith(".py") and _top(other) == top for other in self._newer.tree)
            and not self._builds(path)
            and not self._is_imported(path)
        )

    def _is_ours(self, path: str) -> bool:
        """The history store, or a report that an earlier run left in the tree."""
        root = self._sources.repository.root
        store = (root / self._settings.store).resolve()
        if store != root.resolve() and (root.resolve() / path).is_relative_to(store):
            return True
        if not path.endswith(".json"):
            return False
        text = self._newer.text(path) or self._sources.text(path) or b""
        return bool(re.match(rb'\s*\{\s*"format_version"', text)) and b'"benchmarks"' in text
