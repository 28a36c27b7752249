"""The store: one file a run, named by its content.

A run's reach is ten times the size of its timings and rarely read, so it has a file of its own.
"""

import hashlib
import lzma
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.atomic import write_atomically
from benchduet.formats.dates import moment
from benchduet.history.records import EPOCH, STORE_VERSION, Run, shard_family
from benchduet.model import Reach, RecordedRun, merge_reach

_DECODER = msgspec.json.Decoder(Run)
# The first release did not store these, so they take no part in a run's name.
_LATER_FIELDS = (
    "evidence",
    "overall",
    "pairs",
    "pin",
    "spreads",
    "standard_errors",
    "threads",
    "unaffected",
    "variances",
)


class _Versioned(msgspec.Struct):
    store_version: int


@dataclass(frozen=True)
class Contents:
    runs: list[Run]
    """Oldest first, by date."""
    damaged: tuple[str, ...]
    """A sentence for each file that was passed over."""


def add_run(store: Path, run: Run, reach: Reach | None = None) -> bool:
    """Whether the run was new. Adding it again mends a damaged copy."""
    try:
        if reach:
            packed = _packed(reach)
            run = msgspec.structs.replace(run, reach=_digest(packed))
            if _read_reach(store, run) is None:
                write_atomically(store / "reach" / f"{run.reach}.json.xz", _compressed(packed))
        path = _path(store, run)
        if known := _stored_copy(path, run):
            # A result's numbers count only once a setting names them, which may be later.
            names = {it.name for it in known.metrics}
            if run.base or not (more := tuple(it for it in run.metrics if it.name not in names)):
                return False
            run = msgspec.structs.replace(known, metrics=known.metrics + more)
        write_atomically(path, _encoded(_fields(run)))
        if part := _times_alone(run):
            _path(store, part).unlink(missing_ok=True)
    except OSError as error:
        raise BenchduetError(
            f"Cannot write to the store {store}: {error.strerror}. "
            "Give --store a folder that you can write to."
        ) from error
    return True


def _path(store: Path, run: Run) -> Path:
    started, digest = moment(run.started) or EPOCH, _digest(_bare(run))
    name = f"{run.date:%Y%m%dT%H%M%S}-{started:%Y%m%dT%H%M%S}-{digest}.{run.device}.json"
    return store / "runs" / f"{run.date:%Y-%m}" / name


def _times_alone(run: Run) -> Run | None:
    """What a release that read only the times of a `data.js` stored, where that was less."""
    if not run.source or None not in run.seconds:
        return None
    times = {id: it for id, it in zip(run.ids, run.seconds, strict=True) if it}
    return msgspec.structs.replace(run, ids=tuple(times), seconds=tuple(times.values()), metrics=())


def _bare(run: Run) -> bytes:
    """A release that stored fewer fields must have given the same run the same name."""
    metrics = () if run.seconds else run.metrics
    fields = _fields(msgspec.structs.replace(run, metrics=metrics))
    return _encoded({name: value for name, value in fields.items() if name not in _LATER_FIELDS})


def _stored_copy(path: Path, run: Run) -> Run | None:
    try:
        known = _read(path)
    except ValueError:
        return None
    return known if _bare(known) == _bare(run) else None


def require_store(store: Path) -> None:
    """An empty folder is a store, as a new data branch is. A mistyped path is not."""
    if not store.is_dir():
        raise BenchduetError(
            f"There is no store at {store}. Name its folder with --store, or start one with "
            "`benchduet history add FILE`."
        )


def read_store(store: Path, device: str | None = None, last: int | None = None) -> Contents:
    """Every readable run, or the `last` few of a device."""
    runs, damaged = [], []
    known: dict[tuple[str, ...], tuple[str, ...]] = {}
    for path in _files(store, device)[-last if last else 0 :]:
        try:
            run = _read(path)
        except ValueError as error:
            damaged.append(f"{path} was passed over: {error}.")
        else:
            # Most runs list the same ids, which are most of a run's memory.
            runs.append(msgspec.structs.replace(run, ids=known.setdefault(run.ids, run.ids)))
    return Contents(runs, tuple(damaged))


def recorded_runs(store: Path, device: str) -> Iterator[RecordedRun]:
    """What the stored paired runs know, newest first. The shards of a run come as one."""
    for _, of_one_date in groupby(paired_runs(store, device), key=lambda run: run.date):
        families: dict[object, list[Run]] = {}
        for run in of_one_date:
            families.setdefault(shard_family(run) if run.shard else id(run), []).append(run)
        for family in families.values():
            durations = {
                id: seconds
                for run in reversed(family)
                for id, seconds in zip(run.ids, run.durations, strict=False)
                if seconds is not None
            }
            reaches = [reach for run in family if (reach := _read_reach(store, run))]
            yield RecordedRun(
                commit=family[0].commit,
                started=family[0].started,
                durations=durations,
                reach=reaches[0] if len(reaches) == 1 else merge_reach(reaches),
            )


def prune(store: Path, keep: int) -> None:
    """For the cache's own store: keeps the runs that were added last, and their records."""
    files = sorted(_files(store, None), key=lambda path: path.stat().st_mtime)
    for path in files[:-keep]:
        path.unlink(missing_ok=True)
    wanted = {f"{run.reach}.json.xz" for run in read_store(store).runs}
    for path in (store / "reach").glob("*.xz"):
        if path.name not in wanted:
            path.unlink(missing_ok=True)


def paired_runs(store: Path, device: str) -> Iterator[Run]:
    """Newest first."""
    for path in reversed(_files(store, device)):
        try:
            run = _read(path)
        except ValueError:
            continue  # `history show` names it; a run only loses a shortcut.
        if run.base:
            yield run


def _files(store: Path, device: str | None) -> list[Path]:
    other = {"cpu": ".cuda.json", "cuda": ".cpu.json"}.get(device or "", "/")
    found = (store / "runs").rglob("*.json")
    kept = (p for p in found if not p.name.startswith(".") and not p.name.endswith(other))
    return sorted(kept, key=lambda path: path.name)


def _read(path: Path) -> Run:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror})") from error
    try:
        try:
            run = _DECODER.decode(data)
            version = run.store_version
        except msgspec.ValidationError:
            version = msgspec.json.decode(data, type=_Versioned).store_version
            if version <= STORE_VERSION:
                raise
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged ({error}). Add that run again, or delete it") from error
    if version > STORE_VERSION:
        raise ValueError(f"it has store version {version}. Upgrade benchduet to read it")
    return run


def _read_reach(store: Path, run: Run) -> Reach | None:
    if not run.reach:
        return None
    try:
        packed = lzma.decompress((store / "reach" / f"{run.reach}.json.xz").read_bytes())
        reach = msgspec.json.decode(packed, type=Reach)
    except (OSError, ValueError, lzma.LZMAError, msgspec.DecodeError):
        return None
    rows = {id: tuple(accumulate(gaps)) for id, gaps in reach.rows.items()}
    return replace(reach, rows=rows, shared=tuple(accumulate(reach.shared)))


def _packed(reach: Reach) -> bytes:
    """JSON with each list of indices as gaps, which repeat far more than the indices do."""

    def gaps(indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(b - a for a, b in pairwise((0, *indices)))

    rows = {id: gaps(indices) for id, indices in reach.rows.items()}
    fields = msgspec.to_builtins(replace(reach, rows=rows, shared=gaps(reach.shared)))
    # A field that a record lacks must not change its name.
    return msgspec.json.encode({name: it for name, it in fields.items() if it is not None})


def _compressed(packed: bytes) -> bytes:
    # Text has no alignment, and a small dictionary keeps `add` quick.
    text = {"id": lzma.FILTER_LZMA2, "preset": 6, "pb": 0, "dict_size": 1 << 22, "nice_len": 273}
    return lzma.compress(packed, filters=[text])


def _fields(run: Run) -> dict[str, object]:
    fields = msgspec.to_builtins(run)
    return {name: _without_blanks(value) for name, value in fields.items()}


def _encoded(fields: dict[str, object]) -> bytes:
    return msgspec.json.encode(fields) + b"\n"


def _without_blanks(value: object) -> object:
    """A field that a later release adds to a side must not rename the runs that lack it."""
    if not isinstance(value, dict):
        return value
    kept = (key for key, item in value.items() if item is not False and item not in (None, {}, ()))
    return {key: _without_blanks(value[key]) for key in kept}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
