"""Turns what the head's recorder saw into the report's record of reach."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from benchduet.model import Reach

Take = Mapping[str, Any]


def _all(takes: Iterable[Take], key: str) -> set[str]:
    return {entry for take in takes for entry in take.get(key, ())}


def build_reach(
    collection: Sequence[Take], rows: Mapping[str, Sequence[Take]], *, fingerprint: str
) -> Reach:
    """`rows` must hold only benchmarks that ran to their end: half a record would hide the rest."""
    takes = [*collection, *(take for own in rows.values() for take in own)]
    shared = _all(collection, "functions") | _all(takes, "shared")
    functions = sorted(shared | _all(takes, "functions"))
    position = {name: index for index, name in enumerate(functions)}
    general = _all(collection, "doubts") | _all(takes, "shared_doubts")
    doubts = {id: _all(own, "doubts") or general for id, own in rows.items() if own}
    return Reach(
        functions=tuple(functions),
        rows={
            id: tuple(sorted(position[name] for name in _all(own, "functions") - shared))
            for id, own in rows.items()
            if own
        },
        shared=tuple(sorted(position[name] for name in shared)),
        doubts={id: min(reasons) for id, reasons in doubts.items() if reasons},
        files=tuple(sorted(_all(takes, "files") | {f.rpartition("::")[0] for f in functions})),
        fingerprint=fingerprint,
    )
