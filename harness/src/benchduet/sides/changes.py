"""What the difference between two git sides means for a run, apart from the timings."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from benchduet.config import Settings, parse_settings
from benchduet.errors import BenchduetError, SideError
from benchduet.git import GitError, Repository
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides.building.generated import source_of
from benchduet.sides.environments.dependencies import dependency_files, is_foreign
from benchduet.sides.prepare import ReadySide
from benchduet.sides.spec import SideSpec, changed_between
from benchduet.sides.variables import ABOUT_THREADS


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
    inside = (path for path in map(PurePosixPath, changed) if path.is_relative_to(project))
    names = [str(path.relative_to(project)) for path in inside]
    foreign = [name for name in dependency_files(names, Settings()) if is_foreign(name)]
    if foreign and not settings.install:
        notices.append(
            unmeasured(
                f"The dependencies in {listing(foreign)} differ, and that change was not measured: "
                "both sides ran in one environment. Set `install` to give each side its own."
            )
        )
    if "pyproject.toml" in names and (
        _settings_at(repository, base, project) != _settings_at(repository, head, project)
    ):
        whose = " Thresholds and accepted regressions are the base's." * gates_from_base
        notices.append(remark(f"The head changes the settings under `[tool.benchduet]`.{whose}"))
    if not settings.threads and (files := _about_threads(repository, base, head)):
        notices.append(
            remark(
                f"The change to {listing(files)} is about threads, and the "
                "workers' libraries had one "
                "each. Set `threads` to measure it with more."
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


def check_borrowed(
    repository: Repository, sides: Mapping[str, ReadySide], loaded: Mapping[str, Collection[str]]
) -> list[Notice]:
    """Stops the run if a side loaded a generated module that is not of its own sources.

    Returns a sentence for each that may not be.
    """
    changed = changed_between(repository, *(side.spec for side in sides.values()))
    everything = {name for names in loaded.values() for name in names}
    notices = []
    for module in sorted(
        {n for role, side in sides.items() for n in side.borrowed if n in loaded[role]}
    ):
        if found := source_of(repository, module, changed, everything):
            remedy = "Set `build` under [tool.benchduet] to the command that generates it."
            both = f"Both sides load the checkout's `{module}`, which git ignores"
            if found[1]:
                raise SideError(
                    f"{both}, though it is made from `{found[0]}`, which differs. {remedy}"
                )
            notices.append(
                unmeasured(
                    f"{both}. If it is made from `{found[0]}`, that change was "
                    f"not measured. {remedy}"
                )
            )
    return notices
