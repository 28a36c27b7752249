"""Which changes are one finding."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from benchduet.ids.canonical import without_parameters
from benchduet.model import Acceptance, Row, Verdict
from benchduet.render.numbers import BUILT_IN, Number, effect

# A variant moved with another if it moved at least this share as far.
_TOGETHER = 0.5
# The id of the row that stands for the whole project, and holds its start-up.
PROJECT = ""


class Entry(NamedTuple):
    """One number of one row."""

    row: Row
    number: Number

    @property
    def accepted(self) -> Acceptance | None:
        counts = self.number.verdict is Verdict.WORSENED and not self.number.advisory
        return self.row.accepted if counts else None


def function_of(name: str) -> str:
    """A name or an id without its parameters."""
    return without_parameters(name) or name


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return list(groups.values())


def by_cause(entries: list[Entry]) -> list[list[Entry]]:
    """Rows whose evidence has one subject, and variants of a test that moved together."""
    groups: list[list[Entry]] = []
    explained: set[int] = set()
    of_cause: dict[Hashable, int] = {}
    of_test: dict[Hashable, tuple[int, float]] = {}
    for entry in sorted(entries, key=lambda it: (it.row.accepted is not None, -effect(it.row))):
        row = entry.row
        cause = entry.number.cause and entry.number.cause.subject
        test = function_of(row.id), row.accepted
        index = of_cause.get((cause, row.accepted))
        if index is None and test in of_test:
            sibling, furthest = of_test[test]
            # Two variants with different causes did not move together, however alike they look.
            if effect(row) >= furthest * _TOGETHER and not (cause and sibling in explained):
                index = sibling
        if index is None:
            index = len(groups)
            groups.append([])
        groups[index].append(entry)
        if test not in of_test or of_test[test][0] != index:
            of_test[test] = (index, effect(row))
        if cause:
            explained.add(index)
            of_cause[cause, row.accepted] = index
    return groups


def by_direction(entries: list[Entry]) -> list[list[Entry]]:
    rises = [it for it in entries if (it.row.ratio or 1) > 1]
    falls = [it for it in entries if not (it.row.ratio or 1) > 1]
    return by_cause(rises) + by_cause(falls)


def by_test(entries: list[Entry]) -> list[list[Entry]]:
    ranked = sorted(entries, key=lambda it: it.number.distance, reverse=True)
    return grouped(ranked, lambda it: (function_of(it.row.id), it.number.name, it.row.accepted))


def by_notes(entries: list[Entry]) -> list[list[Entry]]:
    return grouped(entries, lambda it: it.row.notes)


def by_notes_or_test(entries: list[Entry]) -> list[list[Entry]]:
    return grouped(entries, lambda it: it.row.notes or function_of(it.row.id))


def links_of(entry: Entry) -> list[Hashable]:
    """What an entry has in common with others of its cause, the surest first."""
    row, number = entry
    links: list[Hashable] = []
    # In either direction: a graph break can leave less to compile, and that is no good news.
    if number.of_compiling:
        links.append(("compiling", row.id))
    if cause := number.cause:
        links.append(("cause", cause.subject, cause.file, number.verdict, entry.accepted))
    return links


def add_built_in(entries: list[Entry], by_link: dict[Hashable, list[Entry]]) -> list[list[Entry]]:
    """Adds each to the group of its cause, and returns the groups that are new.

    One that names no cause goes with a variant of its test, else with the others that name none.
    """
    new = []
    for entry in sorted(entries, key=_precedence):
        row, number = entry
        unexplained = (number.name, number.verdict, entry.accepted)
        variants = (function_of(row.id), *unexplained)
        links = links_of(entry)
        wanted = links if number.cause else [*links, variants, unexplained]
        group = next((by_link[link] for link in wanted if link in by_link), [])
        if not group:
            new.append(group)
            by_link |= dict.fromkeys(wanted, group)
        group.append(entry)
        for link in (*links, variants):
            by_link.setdefault(link, group)
    return new


def _precedence(entry: Entry) -> tuple[int, bool, float]:
    return BUILT_IN.index(entry.number.name), not entry.number.cause, -entry.number.distance
