"""Turns what the head's recorder saw into the report's record of reach."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchduet.model import Reach, merge_reach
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


def reach_of_both(base: Reach, head: Reach) -> Reach:
    """What the rows that both sides traced ran on either, with either side's doubts.

    Its Python files are the base's alone, so that a module which only the head imports is still
    seen to be newly imported.
    """
    both = merge_reach([base, replace(head, fingerprint=base.fingerprint)])
    assert both
    data = (path for path in head.files if not path.endswith(".py"))
    return replace(
        both,
        rows={id: ran for id, ran in both.rows.items() if id in base.rows and id in head.rows},
        doubts=base.doubts | head.doubts,
        files=tuple(sorted({*base.files, *data})),
    )
