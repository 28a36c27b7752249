"""Turns what the head's recorder saw into the report's record of reach."""

from collections.abc import Mapping, Sequence

from benchduet.model import Reach
from benchduet.worker.messages import Trace


def build_reach(
    collection: Sequence[Trace],
    rows: Mapping[str, Trace],
    *,
    fingerprint: str,
    imports: dict[str, str] | None = None,
) -> Reach:
    """`rows` must hold only benchmarks that ran to their end: half a record would hide the rest."""
    traces = [*collection, *rows.values()]
    shared = set[str]().union(*(t.functions for t in collection), *(t.shared for t in traces))
    functions = sorted(shared.union(*(trace.functions for trace in traces)))
    position = {name: index for index, name in enumerate(functions)}
    general = set[str]().union(*(t.doubts for t in collection), *(t.shared_doubts for t in traces))
    files = {name.rpartition("::")[0] for name in functions}.union(*(t.files for t in traces))
    return Reach(
        functions=tuple(functions),
        rows={
            id: tuple(sorted(position[n] for n in t.functions - shared)) for id, t in rows.items()
        },
        shared=tuple(sorted(position[name] for name in shared)),
        doubts={id: min(t.doubts or general) for id, t in rows.items() if t.doubts or general},
        files=tuple(sorted(files)),
        imports=imports,
        fingerprint=fingerprint,
    )
