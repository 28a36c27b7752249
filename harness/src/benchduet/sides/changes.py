"""What the difference between two git sides means for a run, apart from the timings."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from benchduet.config import Settings, parse_settings
from benchduet.errors import BenchduetError, SideError
from benchduet.git import Repository
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides.building.generated import METADATA, is_extension, native_sources, read_among
from benchduet.sides.prepare import ReadySide
from benchduet.sides.spec import SideSpec, changed_between

_GATES = (
    "threshold",
    "override",
    "accept",
    "overall_threshold",
    "overall_gate",
    "startup_gate",
    "tests_gate",
    "metric",
)
_PROSE = (".gitignore", ".md", ".rst")


def _settings_at(repository: Repository, side: SideSpec, project: PurePosixPath) -> Settings | None:
    file = str(project / "pyproject.toml")
    try:
        return parse_settings(repository.read(side.commit, file) or b"", file)
    except BenchduetError:
        return None


def gates_of(base: SideSpec, repository: Repository, project: PurePosixPath) -> dict[str, object]:
    """The base's thresholds and accepted regressions, so that no change excuses itself."""
    theirs = _settings_at(repository, base, project) or Settings()
    return {name: getattr(theirs, name) for name in _GATES}


def describe_changes(
    repository: Repository,
    base: SideSpec,
    head: SideSpec,
    project: PurePosixPath,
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
    return notices


def check_ignored(repository: Repository, sides: Mapping[str, ReadySide]) -> list[Notice]:
    """Says which of the checkout's ignored files the sides used, unless `data` names them.

    Nothing tells an input from a file that the project's own code made earlier. The second kind is
    the same on both sides, and hides the change.
    """
    used: set[str] = set()
    for side in (it for it in sides.values() if it.spec.in_git):
        own = [name for name in read_among(side.tree, side.ignored) if not METADATA.search(name)]
        _refuse_stale_extensions(repository, side.spec, list(filter(is_extension, own)))
        used.update(own)
    specs = [side.spec for side in sides.values()]
    changed = changed_between(repository, *specs) if used else []
    changed = [name for name in changed if not name.endswith(_PROSE)]
    if not changed:
        return []
    return [
        unmeasured(
            f"The sides used the checkout's {listing(sorted(used))}, which git ignores. If that is "
            f"made from what differs, such as `{changed[0]}`, the change was not measured. Under "
            "[tool.benchduet], name it in `data` if it is an input, in `leave-out` if each side "
            "makes its own as it runs, or set `build` to the command that makes it."
        )
    ]


def _refuse_stale_extensions(repository: Repository, side: SideSpec, extensions: list[str]) -> None:
    """Stops the run if the checkout's extensions were built from other sources than the side's."""
    if not (side.commit and extensions):
        return
    if differing := native_sources(repository.changed_files(side.commit, None), extensions):
        raise SideError(
            f"`{differing[0]}` differs between `{side.label}` and the checkout, so "
            f"`{extensions[0]}`, which was built there, does not fit both sides. Set "
            "`build` under [tool.benchduet] to the command that builds it in place."
        )
