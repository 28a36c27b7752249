"""What `history show` prints."""

import io
from collections.abc import Sequence

import msgspec
from rich.console import Console
from rich.text import Text

from benchduet.history.alarms import Alarm
from benchduet.history.tracks import Change, Creep, History, Movement, NetChange
from benchduet.ids.canonical import needs_its_file
from benchduet.render import changes, units
from benchduet.render.text import counted, defuse, defuse_json, plain


def is_range(change: Change) -> bool:
    """Whether other commits may be to blame. The whole suite's steps, with no id, do not say."""
    return bool(change.before and change.after and (change.bisect or not change.id))


def place_of(change: Change) -> str:
    before, after = (change.before or "")[:7], (change.after or "")[:7]
    if is_range(change):
        return f"{before}..{after}"
    if change.commit:
        return change.commit[:7]
    return f"seen at {after}" if after else "no commit"


def events_of(history: History) -> list[list[Change]]:
    """The changes that share their commits and their explanation, largest first."""
    events: dict[object, list[Change]] = {}
    for change in history.changes:
        key = change.device, change.date, change.before, change.after, change.notes
        events.setdefault(key, []).append(change)
    return list(events.values())


def summary_of(history: History) -> str:
    benchmarks = {(track.device, track.series.id) for track in history.tracks}
    counts = f"{counted(len(benchmarks), 'benchmark')} in {counted(history.runs, 'run')}"
    steps = counted(len(history.changes), "step") if history.changes else "no steps"
    creep = f"{len(history.creep):,} crept" if history.creep else "no creep"
    whole = [counted(len(history.overall_changes), "step")] if history.overall_changes else []
    if history.overall_creep:
        whole.append("creep")
    if whole:
        return f"{counts}: {' and '.join(whole)} in the whole suite; one by one, {steps}, {creep}."
    return f"{counts}: {steps}, {creep}."


def dates_of(it: Creep | NetChange) -> str:
    return f"{it.since_date[:10]} to {it.date[:10]}"


def span_of(it: Creep | NetChange) -> str:
    commits = f" ({it.since[:7]}..{it.until[:7]})" if it.since and it.until else ""
    return dates_of(it) + commits


def doubt_of(it: NetChange) -> str:
    """As in `95% interval 3.1% to 4.9%`, or nothing."""
    amounts = changes.TIME.span(it.interval, it.ratio, worded=False)
    parts = ("" if it.clear else "within the noise", amounts and f"95% interval {amounts}")
    return ", ".join(filter(None, parts))


def size_of(it: Movement) -> str:
    """As in `12% slower`, or for a metric `up 12%`."""
    if it.old is None or it.new is None:
        return changes.TIME.change(it.ratio)
    return changes.shift(it.old, it.new) if it.old != it.new else "the same"


def figures_of(it: Movement) -> str:
    """As in `memory, 10.0 MiB to 13.0 MiB`; nothing for a time."""
    if it.old is None or it.new is None:
        return ""
    return f"{it.metric}, {units.quantity(it.old, it.unit)} to {units.quantity(it.new, it.unit)}"


def movement(it: Movement) -> str:
    """As in `12% slower`, or `up 30% in memory, 10.0 MiB to 13.0 MiB`."""
    return f"{size_of(it)} in {figures_of(it)}" if it.metric else size_of(it)


def evidence_of(alarm: Alarm) -> list[str]:
    """All that the store knows of the step, in sentences. Backticks mark code."""
    change = alarm.change
    wording = changes.NUMBER if change.metric else changes.TIME
    interval = wording.span(change.interval, change.ratio)
    measured = f"It was measured on `{alarm.machine}`"
    measured += f", with a 95% interval of {interval}." if interval else "."
    return [*change.evidence, measured, *change.notes, *alarm.objections]


def device_name(device: str) -> str:
    return "GPU" if device == "cuda" else "CPU"


def render_json(history: History, net: Sequence[NetChange] = ()) -> str:
    fields = ("runs", "latest", "changes", "creep", "overall_changes", "overall_creep", "notices")
    document = msgspec.json.encode(
        {name: getattr(history, name) for name in fields}
        | {
            "net_changes": [it for it in net if it.id],
            "overall_net_changes": [it for it in net if not it.id],
        }
    )
    return defuse_json(msgspec.json.format(document).decode()) + "\n"


def render_terminal(
    history: History, *, since: str = "", net: Sequence[NetChange] = (), colour: bool = False
) -> str:
    names = distinct_names(history)
    lines = []

    def row(item: Movement, *details: str) -> Text:
        tone = "red" if item.worse else "green"
        is_noise = isinstance(item, NetChange) and not item.clear
        size = (f"  {size_of(item):>12}", "dim" if is_noise else tone)
        tail = "".join(f"  {plain(it)}" for it in (figures_of(item), *details) if it)
        return Text.assemble(
            size, f"  {plain(names.get(item.id, item.id or item.name))}", (tail, "dim")
        )

    def notes(change: Change) -> list[Text]:
        return [Text(f"  {plain(note).replace('`', '')}", "yellow") for note in change.notes]

    if since:
        lines.append(Text(f"Net change since {plain(since)}", "bold"))
        for it in sorted(net, key=lambda it: bool(it.id)):
            lines.append(row(it, f"{device_name(it.device)}, {span_of(it)}", doubt_of(it)))
        if not net:
            lines.append(Text("  No later run can be compared with an earlier one."))
        lines.append(Text())
    if history.overall_changes or history.overall_creep:
        lines.append(Text("The whole suite, by its geometric mean", "bold"))
        for step in history.overall_changes:
            lines.append(
                row(step, f"{device_name(step.device)}, {step.date[:10]} ({place_of(step)})")
            )
            lines += notes(step)
        for creep in history.overall_creep:
            lines.append(row(creep, f"{device_name(creep.device)}, by creep, {span_of(creep)}"))
        lines.append(Text())
    for event in events_of(history):
        first = event[0]
        when = f"  {first.date[:10]}  {device_name(first.device)}"
        lines += [Text.assemble((plain(place_of(first)), "bold"), when), *map(row, event)]
        lines += notes(first)
        for purpose, command in (("find the commit", first.bisect), ("confirm it", first.confirm)):
            if command:
                lines.append(Text.assemble((f"  To {purpose}: ", "dim"), plain(command)))
        lines.append(Text())
    if history.creep:
        lines.append(Text("Creep, beyond any steps", "bold"))
        for creep in history.creep:
            lines.append(row(creep, f"{device_name(creep.device)}, {span_of(creep)}"))
        lines.append(Text())
    written = io.StringIO()
    console = Console(
        file=written, force_terminal=colour, color_system="standard" if colour else None
    )
    # Names and commands are never folded, so that they can be copied.
    console.print(Text("\n").join([*lines, Text(summary_of(history))]), soft_wrap=True)
    return defuse(written.getvalue())


def distinct_names(history: History) -> dict[str, str]:
    """Id to name, for the names that lead to one benchmark."""
    ids: dict[str, set[str]] = {}
    for track in history.tracks:
        ids.setdefault(track.series.name, set()).add(track.series.id)
    unique = ((id, name) for name, found in ids.items() if len(found) == 1 for id in found)
    return {id: name for id, name in unique if not needs_its_file(id, name)}
