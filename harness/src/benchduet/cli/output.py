"""The flags that say what becomes of a report, and the printing and saving that they ask for."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchduet.cli.flags import add_threshold, check_writable
from benchduet.cli.log import INTERRUPTED, say, show, wants_colour, width_for
from benchduet.errors import BenchduetError
from benchduet.formats.report import encode_report, read_report, write_report
from benchduet.judge.gate import (
    all_worsened,
    compared_nothing,
    has_worsened,
    import_worsened,
    slower_functions,
    trips_gate,
)
from benchduet.judge.saved.classic import as_classic
from benchduet.model import Report, Verdict
from benchduet.render.console.spreadsheet import render_csv
from benchduet.render.pages.speedscope import render_speedscope
from benchduet.render.text import counted, defuse_json


@dataclass(frozen=True, kw_only=True)
class Output:
    format: str = "terminal"
    output: Path | None = None
    save: Path | None = None
    style: str | None = None
    template: Path | None = None
    columns: Sequence[str] | None = None
    fail_on_regression: bool = False


# Each imports its own renderer, since rich and Jinja are slow to load and few commands need both.
def _terminal(report: Report, options: Output) -> str:
    from benchduet.render.console.terminal import render_terminal

    if options.template:
        return _markdown(report, options)
    return render_terminal(
        report,
        width=width_for(options.output),
        colour=wants_colour(options.output),
        style=options.style or "default",
        columns=options.columns,
    )


def _markdown(report: Report, options: Output) -> str:
    from benchduet.render.comment.markdown import render_markdown

    style = options.style or "default"
    return render_markdown(report, style=style, template=options.template, columns=options.columns)


def _html(report: Report, options: Output) -> str:
    from benchduet.render.pages.page import render_html

    return render_html(report, template=options.template)


_FORMATS: dict[str, Callable[[Report, Output], str]] = {
    "terminal": _terminal,
    "markdown": _markdown,
    "json": lambda report, _: defuse_json(encode_report(report)),
    "csv": lambda report, _: render_csv(report),
    "html": _html,
    "speedscope": lambda report, _: render_speedscope(report.benchmarks),
}


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the report")
    add = group.add_argument
    add("--format", choices=_FORMATS, default="terminal", help="what goes to standard output")
    add("--output", type=Path, metavar="FILE", help="write that to a file instead")
    add("--save", type=Path, metavar="FILE", help="also write the JSON report")
    add_threshold(group)
    add_look_arguments(group)


def add_look_arguments(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--title", metavar="TEXT", help="default: Result of CPU Benchmark Tests, or GPU")
    add(
        "--style",
        choices=("default", "classic"),
        help="classic flags every change beyond the threshold, whatever the noise",
    )
    add("--template", type=Path, metavar="FILE", help="your own Jinja template")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if a benchmark failed, or worsened and is not accepted",
    )


def check_output(options: Output) -> None:
    """Finds now the mistakes that would otherwise show only after a long run."""
    check_writable("--save", options.save)
    check_writable("--output", options.output)
    same = options.save and options.output and options.save.resolve() == options.output.resolve()
    if same and options.format != "json":
        raise BenchduetError(
            f"--save and --output both name {options.save}. Give each its own file."
        )
    if options.template and options.format == "html":
        from benchduet.render.pages.page import check_html_template

        check_html_template(options.template)
    elif options.template and options.format in ("terminal", "markdown"):
        from benchduet.render.comment.markdown import check_markdown_template

        check_markdown_template(options.template)
    elif options.template:
        raise BenchduetError(
            f"--template cannot change --format {options.format}. Use it with markdown or html."
        )


def load_reports(paths: Sequence[Path]) -> Report:
    from benchduet.judge.merge import merge_reports

    return merge_reports([read_report(path) for path in paths])


def style_of(report: Report, asked: str | None) -> str:
    """A saved report keeps its own, unless another is asked for."""
    return asked or ("classic" if report.method == "classic" else "default")


def deliver(report: Report, options: Output) -> int:
    """Saves and shows the report, and gives the exit code. A failed save still shows it."""
    if options.style == "classic":
        report = as_classic(report)
    try:
        if options.save:
            write_report(report, options.save)
    finally:
        _show(report, options)
    if report.interrupted:
        say("benchduet: The run was interrupted, so its report is partial.")
        return INTERRUPTED
    if options.fail_on_regression and trips_gate(report):
        say(f"benchduet: --fail-on-regression: {_offences(report)}.")
        return 1
    return 0


def _offences(report: Report) -> str:
    failed = sum(row.verdict is Verdict.FAILED for row in report.benchmarks)
    unaccepted = (row for row in report.benchmarks if not row.accepted)
    worsened = sum(has_worsened(row, startup=report.startup_gate) for row in unaccepted)
    counts = (("worsened", worsened), ("failed", failed))
    found = [f"{counted(number, 'benchmark')} {word}" for word, number in counts if number]
    found += ["the suite as a whole worsened"] if all_worsened(report) else []
    found += ["the import got slower"] if import_worsened(report) else []
    if report.tests_gate and (slower := slower_functions(report)):
        found.append(f"{counted(slower, 'edited function')} worsened")
    found += ["the budget or an error left nothing compared"] if compared_nothing(report) else []
    return " and ".join(found) or "the benchmarks could not be run"


def _show(report: Report, options: Output) -> None:
    try:
        text = _FORMATS[options.format](report, options)
    except BenchduetError:
        if options.template:  # A slip in a template must not cost the run.
            show(_terminal(report, Output(style=options.style, columns=options.columns)))
        raise
    show(text, options.output)
