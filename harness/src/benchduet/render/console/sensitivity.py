"""A calibration as a terminal table, Markdown, JSON or CSV."""

import dataclasses
import json
import textwrap

from rich.cells import cell_len

from benchduet.judge.calibration import Calibration, Sensitivity
from benchduet.render import escape
from benchduet.render.console.spreadsheet import csv_table
from benchduet.render.text import defuse, defuse_json, plain
from benchduet.render.units import MISSING

_HEADINGS = ("Smallest change", "Noise", "Threshold", "Pairs", "False alarms")


def as_json(calibration: Calibration) -> str:
    return (
        defuse_json(json.dumps(dataclasses.asdict(calibration), indent=2, allow_nan=False)) + "\n"
    )


def as_csv(calibration: Calibration) -> str:
    header = (field.name for field in dataclasses.fields(Sensitivity))
    return csv_table(header, map(dataclasses.astuple, calibration.benchmarks))


def as_markdown(calibration: Calibration) -> str:
    lines = [f"### Calibration of {escape.code(calibration.side)}", ""]
    lines += [f"- {escape.prose(sentence)}" for sentence in calibration.summary]
    lines += ["", f"| Name | {' | '.join(_HEADINGS)} | Advice |"]
    lines.append(f"|---|{'--:|' * len(_HEADINGS)}---|")
    for label, row in _labelled(calibration):
        advice = " ".join(escape.cell(sentence) for sentence in row.advice)
        cells = [str(escape.cell(escape.code(label))), *_figures(row), advice]
        lines.append(f"| {' | '.join(cells)} |")
    return defuse("\n".join(lines) + "\n")


def as_terminal(calibration: Calibration, width: int) -> str:
    """The noisiest benchmarks and the summary come last, so that they stay in view."""
    rows = _labelled(calibration)[::-1]
    rest = sum(len(heading) + 2 for heading in _HEADINGS)
    room = min(max([4, *(cell_len(plain(label)) for label, _ in rows)]), max(width - rest, 12))

    def line(name: str, cells: tuple[str, ...]) -> str:
        spare = room - cell_len(name)
        start = name + (" " * spare if spare >= 0 else "\n" + " " * room)
        return start + "".join(c.rjust(len(h) + 2) for c, h in zip(cells, _HEADINGS, strict=True))

    def wrapped(sentence: str, first: str = "") -> str:
        return textwrap.fill(
            plain(sentence),
            max(width, 40),
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_long_words=False,
        )

    lines = [line("Name", _HEADINGS), "─" * (room + rest)]
    for label, row in rows:
        lines.append(line(plain(label), _figures(row)))
        lines += [wrapped(sentence, "  ! ") for sentence in row.advice]
    lines += ["", wrapped(f"`{calibration.side}` against itself:")]
    lines += [wrapped(sentence, "- ") for sentence in calibration.summary]
    return defuse("\n".join(lines) + "\n")


def _labelled(calibration: Calibration) -> list[tuple[str, Sensitivity]]:
    """The noisiest first, by name where that is unique."""
    rows = sorted(calibration.benchmarks, key=lambda row: -(row.detectable or float("inf")))
    unique = len({row.name for row in rows}) == len(rows)
    return [(row.name if unique else row.id, row) for row in rows]


def _figures(row: Sensitivity) -> tuple[str, ...]:
    sizes = (MISSING if size is None else f"{size:.1f}%" for size in (row.detectable, row.noise))
    return (*sizes, f"{row.threshold:g}%", str(row.pairs), str(row.false_alarms))
