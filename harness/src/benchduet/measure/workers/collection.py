"""Finds out which benchmarks there are, and which of them both sides can run."""

from dataclasses import dataclass, field
from pathlib import Path

from benchduet.errors import NoBenchmarks, SideError
from benchduet.ids.canonical import without_parameters
from benchduet.ids.matching import match_ids
from benchduet.measure.workers.overlay import Overlay
from benchduet.measure.workers.pair import ROLES, Collected, Pair
from benchduet.model import Row, Verdict
from benchduet.notes import Note, NoteCode, with_notes
from benchduet.notices import Notice, listing, remark, unmeasured
from benchduet.sides.discovery import shows_benchmarks, what_is_looked_for
from benchduet.sides.environments.dependency_diff import advice_on
from benchduet.worker.messages import Item

_OFFER = "With `--tests`, your unit tests time the edited functions, and no benchmark is needed."


@dataclass
class CollectedSuite:
    overlay: Overlay
    shared: dict[str, Item] = field(default_factory=dict)
    """To be measured with the files as they now stand."""
    head_only: dict[str, Item] = field(default_factory=dict)
    """Found only in the head's own files, which the base cannot use."""
    settled: list[Row] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    edited: set[str] = field(default_factory=set)
    """Those of `shared` that the base has a version of its own of."""
    notes: dict[str, Note] = field(default_factory=dict)
    base_is_broken: bool = False


def collect(pair: Pair, record: bool) -> CollectedSuite:
    """Leaves the first pair of workers ready to measure."""
    pair.start(record=record)
    _number_random_ids(pair, record)
    own = dict(pair.collected)
    head = pair.launcher.sides["head"]
    errors = [own["head"].fatal or "", *own["head"].broken.values()]
    lacking = advice_on(errors, head.declared, frozenset(head.packages))
    if own["head"].fatal and not own["base"].items:
        raise SideError(
            f"pytest cannot collect the suite on the head: `{own['head'].fatal}`. "
            + (" ".join(lacking) or "Mend that, or the arguments given to pytest.")
        )
    whose = "each" if pair.launcher.suite.outside else pair.launcher.settings.benchmarks_from
    overlay = Overlay(pair, own, whose)
    unsettled = bool(overlay.whose)
    while unsettled:
        pair.stop()
        overlay.apply()
        pair.start(record=record)
        unsettled = overlay.retreat(own)

    collection = CollectedSuite(overlay, notices=[*map(remark, overlay.notices() + lacking)])
    if "head" in overlay.whose.values():
        collection.edited = own["base"].items.keys() & pair.collected["head"].items.keys()
    collection.notes = _compare_parameters(*(pair.collected[role].items for role in ROLES))
    for id, item in own["head"].items.items():
        (collection.shared if id in pair.collected["head"].items else collection.head_only)[id] = (
            item
        )
    _settle_the_rest(collection, own, pair)
    if not (own["head"].items or collection.settled):
        causes = [*own["head"].broken.items(), *own["head"].skipped.items()]
        why = f" {causes[0][0]}: {pair.launcher.portable(causes[0][1])}" if causes else ""
        scope, suite = pair.launcher.scope, pair.launcher.suite
        chosen = f" that matches -k {scope.keyword!r}" if scope.keyword else ""
        where = listing(list(suite.named or suite.targets)) or f"`{suite.root / suite.project}`"
        raise NoBenchmarks(
            f"The suite holds no benchmark{chosen}. benchduet looked in {where} for "
            f"{what_is_looked_for()}. Name a file or folder that has some, and check that it "
            f"imports.{why} {' '.join([*lacking, _OFFER])}"
        )
    if pair.collected["base"].fatal:
        collection.base_is_broken = bool(own["base"].fatal or own["base"].items)
        collection.notices.append(
            unmeasured(
                f"pytest cannot collect the suite on the base: `{pair.collected['base'].fatal}`."
            )
        )
    return collection


def _number_random_ids(pair: Pair, record: bool) -> None:
    """Where the sides disagree on a test's ids, another start shows if the head itself does."""
    base, head = (pair.collected[role].positions() for role in ROLES)
    only_base, only_head = ({a[id] for id in a.keys() - b} for a, b in ((base, head), (head, base)))
    if only_base.isdisjoint(only_head):
        return
    pair.start(record=record)
    varying = pair.launcher.discoveries.varying
    varying.update(at for id, at in head.items() if id not in pair.collected["head"].items)
    pair.collected = {role: it.numbered(varying) for role, it in pair.collected.items()}


def _compare_parameters(base: dict[str, Item], head: dict[str, Item]) -> dict[str, Note]:
    heads = {(without_parameters(id), item.parameters) for id, item in head.items()}
    differing = (
        id for id in base.keys() & head.keys() if base[id].parameters != head[id].parameters
    )
    return {
        id: NoteCode.SHIFTED()
        if (without_parameters(id), base[id].parameters) in heads
        else NoteCode.OTHER_PARAMETERS()
        for id in differing
    }


def _settle_the_rest(collection: CollectedSuite, own: dict[str, Collected], pair: Pair) -> None:
    """Rows for what only the base collected, and for modules that the head cannot import."""
    base, head = own["base"], own["head"]

    def add(id: str, name: str, verdict: Verdict, *notes: Note) -> None:
        row = Row(id=id, name=name, verdict=verdict, ran_on_base=verdict is not Verdict.FAILED)
        collection.settled.append(with_notes(row, notes))

    def broken(which: str, error: str) -> Note:
        return NoteCode.CANNOT_IMPORT(side="head", which=which, error=pair.launcher.portable(error))

    moved = set(match_ids(base.items, head.items).pairs.values())
    for id, item in base.items.items():
        if id in moved:
            continue
        if error := head.error_in(item.file):
            add(id, item.name, Verdict.FAILED, broken("its", error))
        elif reason := head.cause(head.skipped, item.file):
            add(
                id,
                item.name,
                Verdict.SKIPPED,
                NoteCode.MODULE_SKIPPED(reason=pair.launcher.portable(reason)),
            )
        else:
            add(id, item.name, Verdict.REMOVED)

    for file, error in head.broken.items():
        if any(Path(item.file).is_relative_to(file) for item in base.items.values()):
            continue
        name = pair.launcher.portable(file)
        text = pair.launcher.sides["head"].read(file)
        # A benchmark may reach the fixture through a helper, so a module's place counts too.
        holds = text is None or shows_benchmarks(text) or "conftest" in file or "bench" in file
        if holds:
            add(name, name, Verdict.FAILED, broken("this", error))
        else:
            said = f"The head cannot import `{name}`, which shows no benchmark: `{error}`."
            collection.notices.append(remark(pair.launcher.portable(said)))
    for file, error in base.broken.items():
        if any(Path(item.file).is_relative_to(file) for item in head.items.values()):
            said = f"The base cannot import its own `{file}`: `{error}`."
            if file in pair.collected["base"].broken:  # Else the head's version runs there.
                collection.notices.append(unmeasured(pair.launcher.portable(said)))
    both = sorted(pair.launcher.portable(file) for file in head.skipped if file in base.skipped)
    if both:
        collection.notices.append(remark(f"Both sides skip all of {listing(both)}."))
