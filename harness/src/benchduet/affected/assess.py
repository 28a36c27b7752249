"""What the difference between two versions can reach, by one record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from benchduet.affected.differences import Differences
from benchduet.affected.paths import Places, is_test_module
from benchduet.affected.sources import Everything, Sources
from benchduet.affected.spread import Spread
from benchduet.config import Settings
from benchduet.diff.outline import code_differs
from benchduet.git import Repository
from benchduet.model import Reach

Alike = Callable[[bytes, bytes], bool]
"""Whether two versions of a `pyproject.toml` come to the same run."""


@dataclass(frozen=True, kw_only=True)
class Impact:
    everything: str | None = None
    """Why any benchmark may be reached."""
    rows: frozenset[str] = frozenset()
    code: bool = False
    """Code differs that a benchmark without a sure record could run."""
    suite: bool = False
    """The suite differs, so it may hold other benchmarks."""
    loaded: frozenset[str] = frozenset()
    """Files that only the newer version imports."""


def assess(
    repository: Repository,
    old: str,
    new: str | None,
    reach: Reach,
    settings: Settings,
    suite_paths: Sequence[str],
    alike: Alike,
) -> Impact:
    before, after = (Sources(repository, commit, reach.files) for commit in (old, new))
    places = Places(before, after, settings, suite_paths)
    spread = Spread(reach, before)
    edits = Differences(before, after, spread)
    changed = repository.changed_files(old, new) if old != new else []
    for path in [path for path in changed if PurePosixPath(path).name == "pyproject.toml"]:
        first, second = before.text(path), after.text(path)
        if first and second and not settings.install and alike(first, second):
            changed.remove(path)
    try:
        for path in changed:
            if not path.endswith(".py") or f"{path}::<data>" in reach.functions:
                places.check_data(path)
        python = [
            path
            for path in changed
            if path.endswith(".py") and code_differs(before.text(path), after.text(path))
        ]
        for path in python:
            places.check_build(path)
            if places.configures_suite(path):
                raise Everything(f"`{path}` changed, which configures the suite")
        code = [path for path in python if places.may_be_loaded(path)]
        for path in code:
            is_tests = places.in_suite(path) and (
                is_test_module(path) or b"benchmark" in (after.text(path) or b"")
            )
            if is_tests:
                spread.file(path)
                name = PurePosixPath(path).name
                spread.rows.update(id for id in reach.rows if f"/{name}::" in f"/{id}")
            if before.text(path) is None and is_tests:
                edits.load(path)
            elif before.text(path) is None:
                edits.appeared(path)
            if path in before.loaded:
                edits.changed(path)
            else:
                spread.file(path)  # A record of both sides shows who runs it on the head.
        imported = before.loaded | edits.newly_loaded
        for path in changed:
            added_or_removed = (before.text(path) is None) != (after.text(path) is None)
            if added_or_removed and not (path.endswith(".py") and path in imported):
                places.check_listing(path)
    except Everything as reason:
        return Impact(everything=str(reason), code=True, suite=True)
    except RecursionError:
        return Impact(everything="the change is too deep to follow", code=True, suite=True)
    # What is not recorded may read any file that ships with the code.
    touched = bool(code) or any(places.is_packaged(path) for path in changed if path[-3:] != ".py")
    return Impact(
        rows=frozenset(spread.rows | (reach.doubts.keys() if touched else set())),
        code=touched,
        suite=any(places.in_suite(path) for path in code),
        loaded=frozenset(edits.newly_loaded),
    )
