"""A side as it was named, before anything is copied or installed."""

from dataclasses import dataclass
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.model import Side


@dataclass(frozen=True)
class SideSpec:
    label: str
    commit: str | None = None
    working_tree: bool = False

    @property
    def in_git(self) -> bool:
        return self.working_tree or self.commit is not None

    def describe(self, repository: Repository | None) -> Side:
        if not (repository and self.in_git):
            return Side(label=self.label)
        try:
            commit = self.commit or repository.resolve("HEAD")
        except BenchduetError:  # No commit yet.
            return Side(label=self.label, dirty=True)
        dirty = self.working_tree and bool(repository.changed_files(commit, None))
        date = repository.commit_date(commit)
        return Side(label=self.label, commit=commit, dirty=dirty, committed=date)


def resolve_side(label: str, directory: Path) -> SideSpec:
    if label.startswith(("pip:", "python:")):
        return SideSpec(label)
    repository = Repository.open(directory)
    if label == ".":
        return SideSpec(label, working_tree=True)
    return SideSpec(label, commit=repository.resolve(label))


def changed_between(repository: Repository | None, base: SideSpec, head: SideSpec) -> list[str]:
    """Nothing, unless both are in git."""
    older, newer = (head, base) if base.working_tree else (base, head)
    if not (repository and older.commit and newer.in_git):
        return []
    return repository.changed_files(older.commit, newer.commit)
