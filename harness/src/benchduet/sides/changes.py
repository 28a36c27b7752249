"""What the difference between two git sides means for a run, apart from the timings."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from benchduet.config import Settings, parse_settings
from benchduet.errors import BenchduetError, SideError
from benchduet.git import GitError, Repository
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides.building.generated import METADATA, is_extension, native_sources, read_among
from benchduet.sides.discovery import shows_benchmarks
from benchduet.sides.prepare import ReadySide
from benchduet.sides.spec import SideSpec, changed_between
from benchduet.sides.variables import ABOUT_THREADS

_PATH_PART = re.compile(r"""(?<![\w.-])(?:[\w.-]+(?=["'/])|[\w-]*\.[\w.-]+)""")
_WRITES = re.compile(r"""write|dump|save|\.to_\w+\(|connect\(|shelve|Memory\(|["'][wax]b?\+?["']""")
_RUNS_NOTHING = (".gitignore", ".md", ".rst")


def _settings_at(repository: Repository, side: SideSpec, project: PurePosixPath) -> Settings | None:
    file = str(project / "pyproject.toml")
    try:
        return parse_settings(repository.read(side.commit, file) or b"", file)
    except BenchduetError:
        return None


def gates_of(base: SideSpec, repository: Repository, project: PurePosixPath) -> dict[str, object]:
    """The base's thresholds and accepted regressions, so that no change excuses itself."""
    theirs = _settings_at(repository, base, project) or Settings()
    names = "threshold", "override", "accept", "overall_threshold", "overall_gate", "metric"
    return {name: getattr(theirs, name) for name in names}


def describe_changes(
    repository: Repository,
    base: SideSpec,
    head: SideSpec,
    project: PurePosixPath,
    settings: Settings,
    gates_from_base: bool,
) -> list[Notice]:
    changed = changed_between(repository, base, head)
    if not changed:
        same = base.describe(repository).commit == head.describe(repository).commit
        how = "are the same commit and" if same else "hold"
        return [
            remark(f"Both sides {how} the same files, so this run compares the code with itself.")
        ]
    notices = []
    if str(project / "pyproject.toml") in changed and (
        _settings_at(repository, base, project) != _settings_at(repository, head, project)
    ):
        said = "The head changes the settings under `[tool.benchduet]`."
        whose = " Thresholds and accepted regressions are the base's." if gates_from_base else ""
        notices.append(remark(said + whose))
    if not settings.threads and (files := _about_threads(repository, base, head)):
        notices.append(
            unmeasured(
                f"The change to {listing(files)} is about threads, and the workers' libraries had "
                "one each. Set `threads` to measure it with more, or to 1 if one is enough."
            )
        )
    return notices


def _about_threads(repository: Repository, base: SideSpec, head: SideSpec) -> list[str]:
    pattern = ABOUT_THREADS.pattern.replace(r"\b", "")
    ends = [side.commit for side in (base, head) if side.commit]
    with suppress(GitError):
        options = "-c", "diff.autoRefreshIndex=false", "diff", "--no-ext-diff", "--name-only", "-z"
        kept = "--", ":!*.md", ":!*.rst", ":!*.yml", ":!*.toml", ":!*test*", ":!*.sh"
        return repository.text(*options, f"-G{pattern}", *ends, *kept).split("\0")[:-1]
    return []


def _paths_written(side: ReadySide, changed: Collection[str], imported: set[str]) -> set[str]:
    """The names of files and folders in changed scripts, and in loaded modules that write files.

    The suite's own modules are left out: what they write is the same input for both sides.
    """
    found = set()
    for name in imported.union(changed).intersection(side.files):
        content = side.read(name) or b""
        if name.endswith(_RUNS_NOTHING) or b"\0" in content or shows_benchmarks(content):
            continue
        text = content.decode(errors="replace")
        if name not in imported or _WRITES.search(text):
            found.update(_PATH_PART.findall(text))
    return found


def check_borrowed(
    repository: Repository, sides: Mapping[str, ReadySide], loaded: Mapping[str, Collection[str]]
) -> list[Notice]:
    """Says which of the checkout's ignored files the sides used, since those may hide the change.

    It stops the run if one is an extension whose sources are not the side's.
    """
    used: set[str] = set()
    for side in (it for it in sides.values() if it.spec.in_git):
        own = [name for name in read_among(side.tree, side.borrowed) if not METADATA.search(name)]
        used.update(own)
        if side.spec.commit and (extensions := list(filter(is_extension, own))):
            differing = native_sources(repository.changed_files(side.spec.commit, None), extensions)
            if differing:
                raise SideError(
                    f"`{differing[0]}` differs between `{side.spec.label}` and the checkout, so "
                    f"`{extensions[0]}`, which was built there, does not fit both sides. Set "
                    "`build` under [tool.benchduet] to the command that builds it in place."
                )
    changed = changed_between(repository, *(side.spec for side in sides.values())) if used else []
    if not changed:
        return []
    imported = {name for names in loaded.values() for name in names}
    written = set().union(*(_paths_written(it, changed, imported) for it in sides.values()))
    doubtful = sorted(
        name
        for name in used
        if name in sides["head"].generated or not written.isdisjoint(name.split("/"))
    )
    if doubtful:
        source = min(changed, key=lambda name: name in imported)
        return [
            unmeasured(
                f"The sides used the checkout's {listing(doubtful)}, which git ignores. If that is "
                f"made from what differs, such as `{source}`, the change was not measured. Under "
                "[tool.benchduet], set `build` to the command that makes it, name it in "
                "`leave-out` if each side makes its own as it runs, or in `data` if it is an input."
            )
        ]
    return [
        remark(
            f"The sides read the checkout's {listing(sorted(used))}, which git ignores. If the "
            "project's own code made that, name it in `leave-out`, and else in `data`."
        )
    ]
