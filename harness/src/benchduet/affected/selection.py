"""Chooses the benchmarks that a change can reach, from stored records. In doubt, it measures."""

import gc
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePosixPath

from benchduet.affected.differences import Differences
from benchduet.affected.impact import ImpactAnalysis
from benchduet.affected.paths import PathRules, is_test_module
from benchduet.affected.sources import AffectsAll, Sources
from benchduet.config import Settings
from benchduet.diff.outline import code_differs
from benchduet.git import Repository
from benchduet.ids.canonical import without_parameters
from benchduet.model import Reach, RecordedRun, merge_reach
from benchduet.notes import Note, NoteCode

# Runs made with --affected each hold a few rows. Looking further back costs more than it saves.
_RUNS_READ = 200
_COMMITS_USED = 12

SameManifest = Callable[[bytes, bytes], bool]
"""Whether two versions of a `pyproject.toml` come to the same run."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    nothing: bool = False
    """No benchmark, recorded or not, can be affected, so no worker need start."""
    known: tuple[str, ...] = ()
    skipped: Mapping[str, Note] = field(default_factory=dict)
    """Any other benchmark must be measured, known or not."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Impact:
    """What the difference between two versions can reach, by one record."""

    everything: str | None = None
    """Why any benchmark may be reached."""
    rows: frozenset[str] = frozenset()
    code: bool = False
    """Something differs that a benchmark without a sure record could run or read."""
    suite: bool = False
    """The suite differs, so it may hold other benchmarks."""
    newly_loaded: frozenset[str] = frozenset()
    """Files that only the newer version imports."""


def find_affected(
    repository: Repository,
    *,
    base: str,
    head: str | None,
    runs: Iterable[RecordedRun],
    holds: Callable[[Reach], bool],
    settings: Settings,
    suite_paths: Sequence[str],
    same_manifest: SameManifest = operator.eq,
    check_time: Callable[[], None] = lambda: None,
) -> Selection:
    """`head` is `None` for the working tree. `runs` come newest first.

    `holds` says whether a record is of these settings and this environment.
    """
    stored = [run for run in islice(runs, _RUNS_READ) if run.commit and run.reach]
    alike = [run for run in stored if run.reach and holds(run.reach)]
    records = list(_records(repository, base, alike))
    if not records:
        return _everything(_why_no_record(stored, alike))

    assess = _Assessor(repository, settings, suite_paths, same_manifest, check_time).assess
    known: dict[str, None] = {}
    skipped: dict[str, Note] = {}
    stale: set[str] = set()
    nothing = True
    outdated: str | None = None
    for commit, reach in records:
        # The record says what each benchmark ran then. One that has changed since may run more.
        since = assess(commit, base, reach)
        loaded = replace(reach, files=(*reach.files, *since.newly_loaded))
        change = assess(base, head, loaded)
        if change.everything:
            return _everything(change.everything)
        nothing = nothing and not change.code
        outdated = outdated or since.everything
        for id in reach.rows:
            if id in known or (since.suite and not _still_defined(repository, base, id, reach)):
                continue
            known[id] = None
            if change.code and (since.everything or id in since.rows) and id not in change.rows:
                stale.add(id)
            elif id not in change.rows:
                skipped[id] = NoteCode.UNAFFECTED(commit=commit)

    skipped = {id: why for id, why in skipped.items() if not _is_command(id)}
    nothing = nothing and not settings.command
    notices = []
    if nothing:
        notices.append("The change touches no code or data that the benchmarks use.")
    elif stale := stale - {id for _, reach in records for id in reach.doubts}:
        cause = f" ({outdated})" if outdated else ""
        notices.append(
            f"`--affected` measures {len(stale)} more because commits since their stored run "
            f"reach them{cause}. Store a run of the base with `benchduet history add`."
        )
    return Selection(nothing=nothing, known=tuple(known), skipped=skipped, notices=tuple(notices))


def untouched(
    repository: Repository,
    base: str,
    head: str | None,
    reach: Reach,
    settings: Settings,
    suite_paths: Sequence[str],
    same_manifest: SameManifest = operator.eq,
    check_time: Callable[[], None] = lambda: None,
) -> frozenset[str]:
    """The rows that surely run and read nothing that the diff touches.

    `reach` is from this very run, as `reach_of_both` makes it. `head` is `None` for the working
    tree.
    """
    assessor = _Assessor(repository, settings, suite_paths, same_manifest, check_time)
    change = assessor.assess(base, head, reach)
    if change.everything:
        return frozenset()
    sure = reach.rows.keys() - reach.doubts.keys() - change.rows
    return frozenset(id for id in sure if not _is_command(id))


@contextmanager
def _without_collector() -> Iterator[None]:
    """Syntax trees are millions of objects that stay, and looking through them is slow."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@dataclass(frozen=True)
class _Assessor:
    repository: Repository
    settings: Settings
    suite_paths: Sequence[str]
    same_manifest: SameManifest
    check_time: Callable[[], None]

    @_without_collector()
    def assess(self, old: str, new: str | None, reach: Reach) -> _Impact:
        before, after = (
            Sources(self.repository, commit, reach.files, self.check_time) for commit in (old, new)
        )

        def is_same_to_a_run(path: str) -> bool:
            if PurePosixPath(path).name != "pyproject.toml" or self.settings.install:
                return False
            first, second = before.text(path), after.text(path)
            return bool(first and second and self.same_manifest(first, second))

        changed = self.repository.changed_files(old, new) if old != new else []
        changed = [path for path in changed if not is_same_to_a_run(path)]
        rules = PathRules(before, after, self.settings, self.suite_paths)
        try:
            return _follow(changed, before, after, reach, rules)
        except AffectsAll as reason:
            return _Impact(everything=str(reason), code=True, suite=True)
        except RecursionError:
            return _Impact(everything="the change is too deep to follow", code=True, suite=True)


def _follow(
    changed: Sequence[str], before: Sources, after: Sources, reach: Reach, rules: PathRules
) -> _Impact:
    """From the changed files to the rows that they reach. It may raise `AffectsAll`."""
    data = [it for it in changed if not it.endswith(".py") or f"{it}::<data>" in reach.functions]
    for path in data:
        rules.check_data(path)

    def differs(path: str) -> bool:
        return code_differs(before.text(path), after.text(path))

    edited = [path for path in changed if path.endswith(".py")]
    before.read_at_once(edited)
    after.read_at_once(edited)
    python = []
    for path in edited:
        try:  # Parsing comes last, since it takes longest.
            rules.check_python(path)
            python += [path] if rules.may_be_loaded(path) else []
        except AffectsAll:
            if differs(path):
                raise

    impact = ImpactAnalysis(reach, before)
    differences = Differences(before, after, impact)
    code = [*filter(differs, python)]
    for path in code:
        holds_benchmarks = rules.in_suite(path) and (
            is_test_module(path) or b"benchmark" in (after.text(path) or b"")
        )
        if holds_benchmarks:
            name = PurePosixPath(path).name
            impact.rows.update(id for id in reach.rows if f"/{name}::" in f"/{id}")
        # A record of both sides shows who runs a file that only the head loads.
        if holds_benchmarks or path not in before.loaded:
            impact.file_changed(path)
        if before.text(path) is None and holds_benchmarks:
            differences.load(path)
        elif before.text(path) is None:
            differences.appeared(path)
        if path in before.loaded:
            differences.changed(path)

    imported = {*before.python, *differences.newly_loaded}
    for path in changed:
        if path not in imported and (path in before.tree) != (path in after.tree):
            rules.check_listing(path)

    # Work that is not recorded may read any file that ships with the code.
    reaches_doubted = bool(code) or any(map(rules.is_packaged, data))
    return _Impact(
        rows=frozenset(impact.rows.union(reach.doubts if reaches_doubted else ())),
        code=reaches_doubted,
        suite=any(map(rules.in_suite, code)),
        newly_loaded=frozenset(differences.newly_loaded),
    )


def _is_command(id: str) -> bool:
    """Nothing records what a command reads."""
    return "pyproject.toml::" in id


def _everything(reason: str) -> Selection:
    return Selection(notices=(f"`--affected` leaves nothing out: {reason}.",))


def _why_no_record(stored: Sequence[RecordedRun], alike: Sequence[RecordedRun]) -> str:
    if alike:
        return (
            "no stored run is of the base or of an ancestor in this clone. Store one with "
            "`benchduet history add`, and fetch the whole history if the clone is shallow"
        )
    if stored:
        return "the stored runs had other settings, arguments or dependencies. Store a new one"
    return (
        "there is no earlier run of a commit. Run once without it, or use `benchduet history add`"
    )


def _records(
    repository: Repository, base: str, runs: Sequence[RecordedRun]
) -> Iterator[tuple[str, Reach]]:
    """One record for each commit that knows a benchmark which no nearer commit knows."""
    if not runs:
        return
    by_commit: dict[str, list[Reach]] = {}
    for run in runs:
        if run.commit and run.reach:
            by_commit.setdefault(run.commit, []).append(run.reach)
    ancestry = repository.text("rev-list", "--topo-order", "--max-count=20000", base, "--").split()
    seen: set[str] = set()
    used = 0
    for commit in ancestry:
        reach = merge_reach(by_commit.get(commit, ()))
        if reach and reach.rows.keys() - seen and used < _COMMITS_USED:
            seen.update(reach.rows)
            used += 1
            yield commit, reach


def _still_defined(repository: Repository, base: str, id: str, reach: Reach) -> bool:
    """False for a benchmark that was deleted after its run was stored."""
    name = without_parameters(id).rpartition("::")[2].rpartition(".")[2]
    own = [reach.functions[index].rpartition("::") for index in reach.rows[id]]
    files = [path for path, _, function in own if function.rpartition(".")[2] == name]
    return not files or any(name.encode() in (repository.read(base, p) or b"") for p in files)
