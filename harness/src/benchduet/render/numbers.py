"""A row's numbers on both sides, in one form, so that no printer needs to tell them apart.

A new kind of number is a function here, listed in `numbers_of`, and its kinds in `findings.KINDS`.
"""

import math
from dataclasses import dataclass, replace

from benchduet.model import FINDINGS, Evidence, JudgedMetric, Memory, Row, Verdict
from benchduet.render import changes, units

# benchduet's own metrics. Where one cause moves several, the first that moved heads the finding.
_COMPILING = ("graph breaks", "recompilations", "graphs", "compile time")
_LEAK = "leaked memory"
_STARTUP = ("import time", "set-up time", "set-up memory", "first call")
BUILT_IN = (*_COMPILING, _LEAK, *_STARTUP)


@dataclass(frozen=True, kw_only=True)
class Number:
    kind: str
    """`time`, `memory`, `metric`, `startup`, or `function` for the time inside an edited one."""
    name: str
    verdict: Verdict
    own: bool = False
    """The row's verdict is about this one."""
    built_in: bool = False
    """It is one of `BUILT_IN`, which a row has without asking."""
    advisory: bool = False
    """It does not count for the status."""
    evidence: tuple[Evidence, ...]

    values: tuple[float | None, float | None]
    """The base's and the head's."""
    ratio: float | None
    ends: tuple[float, float] | None = None
    """Of the ratio's 95% interval."""
    higher_is_better: bool = False
    distance: float
    """How far it moved, either way. It orders numbers of one kind."""

    base: str
    head: str
    change: str
    """As in `12% slower` or `up 12%`, or nothing."""
    interval: str = ""
    headline: str
    """The change where it stands alone, as in `queries up 12%`."""
    detail: str
    """What follows the headline."""
    caption: str
    """Of its chart. Backticks mark code."""
    hints: tuple[str, ...] = ()
    """Sentences under its chart."""

    @property
    def timed(self) -> bool:
        return self.kind == "time"

    @property
    def notable(self) -> bool:
        """Whether it is worth a line under its row. Most rows have the others, and they held."""
        if not (self.built_in or self.kind == "memory"):
            return True
        unsure = self.verdict is Verdict.INCONCLUSIVE and self.kind != "startup"
        return unsure or self.verdict in FINDINGS

    @property
    def cause(self) -> Evidence | None:
        """Its first evidence, if that names something."""
        first = self.evidence[0] if self.evidence else None
        return first if first and first.subject and first.kind != "none" else None

    @property
    def of_compiling(self) -> bool:
        """Whether a change in how its row is compiled would explain it."""
        if self.built_in:
            return self.name in (*_COMPILING, "first call")
        return bool(self.evidence) and self.evidence[0].kind == "compile"

    @property
    def metric(self) -> str | None:
        """What an address adds to the row's id to mean this number."""
        return None if self.own else self.name


def numbers_of(row: Row, startup_gate: bool = False) -> list[Number]:
    """First what the row's verdict is about, then its other numbers that are notable."""
    own, *others = all_numbers(row, startup_gate)
    return [own, *(it for it in others if it.notable)]


def all_numbers(row: Row, startup_gate: bool = False) -> list[Number]:
    found = [_metric(it, row) for it in row.metrics]
    if not row.untimed:
        found.insert(0, _time(row))
    if row.memory:
        found.append(_memory(row.memory, row))
    for it in row.startup:
        found.append(replace(_metric(it, row), kind="startup", advisory=not startup_gate))
    return [replace(found[0], own=True, verdict=row.verdict), *found[1:]]


def effect(row: Row) -> float:
    """How far its time moved, either way."""
    return abs(math.log(row.ratio)) if row.ratio and units.usable(row.ratio) else 0.0


def _time(row: Row) -> Number:
    base, head = (side.mean if side else None for side in (row.base, row.head))
    ratio = row.ratio if units.usable(row.ratio) else None
    change = changes.TIME.change(ratio) if ratio else ""
    amounts = changes.TIME.span(row.interval, ratio, worded=False)
    return Number(
        kind="time",
        name="time",
        verdict=row.verdict,
        evidence=row.evidence,
        values=(base, head),
        ratio=ratio,
        ends=row.interval,
        distance=effect(row),
        base=units.seconds(base),
        head=units.seconds(head),
        change=change,
        interval=changes.TIME.span(row.interval, ratio),
        headline=change,
        detail=amounts and f"95% interval {amounts}",
        caption="Time per call",
    )


def time_inside(row: Row) -> Number:
    """For a row that stands for an edited function."""
    it = _time(row)
    return replace(
        it,
        kind="function",
        own=True,
        headline=f"{it.change} in unit tests",
        detail=", ".join(filter(None, (f"{it.head}, was {it.base}", it.detail))),
        caption="Time inside it, in all those tests",
    )


def _memory(it: Memory, row: Row) -> Number:
    growth = abs(it.head - it.base)
    word = "more" if it.head > it.base else "less"
    parts = [
        f"{name}: {units.size(head)}, was {units.size(base)}."
        for name, (base, head) in it.parts.items()
        if len(it.parts) > 1 and (base or head)
    ]
    return Number(
        kind="memory",
        name="memory",
        verdict=it.verdict,
        evidence=row.evidence,
        values=(it.base, it.head),
        ratio=changes.ratio_of(it.base, it.head),
        distance=growth,
        base=units.size(it.base),
        head=units.size(it.head),
        change=changes.shift(it.base, it.head),
        headline=f"{units.size(growth)} {word} memory",
        detail=f"peak {units.size(it.head)}, was {units.size(it.base)}",
        caption="Peak memory in one call",
        hints=(
            *parts,
            "How far one call, outside the timing, raised the memory in use. "
            "What its set-up holds is not counted.",
        ),
    )


def _metric(it: JudgedMetric, row: Row) -> Number:
    verdicts = {it.verdict, row.verdict}
    has_base, has_head = Verdict.NEW not in verdicts, Verdict.REMOVED not in verdicts
    base = units.quantity(it.base, it.unit) if has_base else units.MISSING
    head = units.quantity(it.head, it.unit) if has_head else units.MISSING
    moved = has_base and has_head and it.head != it.base
    change = changes.shift(it.base, it.head) if moved else ""
    interval = changes.NUMBER.span(it.interval, changes.ratio_of(it.base, it.head))
    better = f"{'Higher' if it.better == 'higher' else 'Lower'} is better."
    number = Number(
        kind="metric",
        name=it.name,
        verdict=it.verdict,
        evidence=it.evidence or row.evidence,
        values=(it.base if has_base else None, it.head if has_head else None),
        ratio=it.ratio,
        ends=it.interval,
        higher_is_better=it.better == "higher",
        distance=abs(it.head - it.base) / (max(abs(it.head), abs(it.base)) or 1),
        base=base,
        head=head,
        change=change,
        interval=interval,
        headline=f"{it.name} {change or 'changed'}",
        detail=f"{head}, was {base}",
        caption=f"`{it.name}`",
        hints=(f"{better} The 95% interval is {interval}." if interval else better,),
    )
    # Any other unit is a user's text, which `change` must not hold: templates print it as it is.
    if it.name not in BUILT_IN or it.unit not in ("", "s", "B") or row.untimed:
        return number
    # These often start from zero, where there is no ratio, and the amount is what a user pays.
    growth = abs(it.head - it.base)
    amount = f"{'up' if it.head > it.base else 'down'} by {units.quantity(growth, it.unit)}"
    return replace(
        number,
        built_in=True,
        evidence=it.evidence,
        distance=growth,
        change=amount if moved and not changes.ratio_of(it.base, it.head) else change,
        headline=f"{it.name.capitalize()} {amount}{' a call' if it.name == _LEAK else ''}",
        caption=it.name.capitalize(),
    )
