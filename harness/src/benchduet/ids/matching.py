"""Finds each head benchmark's counterpart in the base. It never guesses among several."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from benchduet.ids.canonical import split_id, without_parameters
from benchduet.notices import Notice, remark, unmeasured

_Ids = dict[str, tuple[str, str]]
"""Ids that are still unmatched, each with its canonical file and test."""

_FOLDERS = 12  # Trailing parts of a path that are compared; a bound keeps the time linear.
_SHARED_TESTS = 3  # Unrelated files often share one or two names, such as `test_load`.


@dataclass(frozen=True, kw_only=True)
class Matching:
    pairs: dict[str, str]
    """Head id to base id, one to one."""
    notices: tuple[Notice, ...] = ()


def match_ids(base_ids: Iterable[str], head_ids: Iterable[str], *, moves: bool = True) -> Matching:
    """`moves` is false for runs of one commit, in which a file cannot have moved."""
    base = {id: split_id(id) for id in base_ids}
    head = {id: split_id(id) for id in head_ids}
    # A file that both sides have did not move.
    stayed = {path for path, _ in base.values()} & {path for path, _ in head.values()} - {""}
    pairs = {id: id for id in head if id in base}
    for id in pairs:
        del base[id], head[id]
    pairs |= _take(base, head, lambda path, test: (path, test))
    moved = _take_moved(base, head, stayed) | _take_renamed(base, head, stayed) if moves else {}
    pairs |= moved | _take_fileless(base, head)
    return Matching(pairs=pairs, notices=(*_moves(moved), *_doubts(base, head)))


def _take(base: _Ids, head: _Ids, key: Callable[[str, str], Hashable]) -> dict[str, str]:
    """Removes and pairs the ids that are alone with their key on both sides. None is no key."""

    def alone(ids: _Ids) -> dict[Hashable, str]:
        keys = {id: key(*parts) for id, parts in ids.items()}
        counts = Counter(keys.values())
        return {it: id for id, it in keys.items() if it is not None and counts[it] == 1}

    in_base = alone(base)
    pairs = {id: in_base[it] for it, id in alone(head).items() if it in in_base}
    for head_id, base_id in pairs.items():
        del base[base_id], head[head_id]
    return pairs


def _take_moved(base: _Ids, head: _Ids, stayed: set[str]) -> dict[str, str]:
    """The same test in a file of the same name. The longest common end of the path wins."""
    paths = {path for ids in (base, head) for path, _ in ids.values()} - stayed - {""}
    deepest = min(_FOLDERS, max((path.count("/") + 1 for path in paths), default=0))
    ends: dict[str, tuple[str, ...]] = {}
    pairs: dict[str, str] = {}
    for length in range(deepest, 0, -1):
        ends.update({path: tuple(path.rsplit("/", length)[-length:]) for path in paths})
        pairs |= _take(base, head, lambda path, test: (ends[path], test) if path in ends else None)
    return pairs


def _take_renamed(base: _Ids, head: _Ids, stayed: set[str]) -> dict[str, str]:
    """A file that went and one that came are one, if most of their tests are the same."""
    gone = {id: parts for id, parts in base.items() if parts[0] and parts[0] not in stayed}
    come = {id: parts for id, parts in head.items() if parts[0] and parts[0] not in stayed}
    sizes = Counter(path for ids in (gone, come) for path, _ in ids.values())
    by_files: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for head_id, base_id in _take(gone, come, lambda _, test: test).items():
        by_files[base[base_id][0], head[head_id][0]][head_id] = base_id
    pairs: dict[str, str] = {}
    for (old, new), shared in by_files.items():
        functions = {without_parameters(head[id][1]) for id in shared}
        telling = len(functions) >= _SHARED_TESTS or _subject(old) == _subject(new)
        if telling and 2 * len(shared) > min(sizes[old], sizes[new]):
            pairs |= shared
    for head_id, base_id in pairs.items():
        del base[base_id], head[head_id]
    return pairs


def _subject(path: str) -> set[str]:
    """The same for `test_envs.py`, `bench_envs.py` and `test_envs_benchmark.py`."""
    words = set(PurePosixPath(path).stem.lower().split("_"))
    return words - {"test", "tests", "bench", "benchmark", "benchmarks", "perf", "performance"}


def _take_fileless(base: _Ids, head: _Ids) -> dict[str, str]:
    """pytest leaves the file out of an id when it lies outside the root folder."""
    bare = {test for ids in (base, head) for path, test in ids.values() if not path}
    return _take(base, head, lambda _, test: test if test in bare else None)


def _moves(moved: dict[str, str]) -> list[Notice]:
    if not moved:
        return []
    head_id, base_id = next(iter(moved.items()))
    text = (
        f"Benchmarks matched across a change of path: {len(moved)}, such as from "
        f"`{split_id(base_id)[0]}` to `{split_id(head_id)[0]}`."
    )
    return [remark(text)]


def _doubts(base: _Ids, head: _Ids) -> list[Notice]:
    in_base = {test: id for id, (_, test) in base.items()}
    alike = [(in_base[test], id) for id, (_, test) in head.items() if test in in_base]
    if not alike:
        return []
    text = (
        f"Benchmarks that may be the same but were not matched, as that is ambiguous: "
        f"{len(alike)}, such as `{alike[0][0]}` and `{alike[0][1]}`. They count as removed and "
        "new. Give them ids that are unique and the same in every run."
    )
    return [unmeasured(text)]
