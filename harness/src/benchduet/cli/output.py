"""The flags that say what becomes of a report, and the printing and saving that they ask for."""

import argparse
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from benchduet.cli.log import commands_stopped, say
from benchduet.compare.classic import as_classic
from benchduet.compare.gate import has_worsened, trips_gate
from benchduet.errors import BenchduetError
from benchduet.formats.report import encode_report, read_report, write_report
from benchduet.model import Report, Verdict
from benchduet.render.text import counted

FORMATS = ("terminal", "markdown", "json", "csv", "html")
_INTERRUPTED = 130
_LOG_WIDTH = 120
_WITHOUT_TEMPLATE = {"format": "terminal", "template": None}


def _percent(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a percentage of 0 or more. Write it as 5."
        )
    return number


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the report").add_argument
    add("--format", choices=FORMATS, default="terminal", help="what goes to standard output")
    add("--output", type=Path, metavar="FILE", help="write that to a file instead")
    add("--save", type=Path, metavar="FILE", help="also write the JSON report")
    add(
        "--threshold",
        type=_percent,
        metavar="PERCENT",
        help="the smallest change worth reporting (default: 5)",
    )
    add("--title", metavar="TEXT", help="default: Result of CPU Benchmark Tests, or GPU")
    add(
        "--style",
        choices=("default", "classic"),
        default="default",
        help="classic flags every change beyond the threshold, whatever the noise",
    )
    add("--template", type=Path, metavar="FILE", help="your own Jinja template")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if a benchmark failed, or worsened and is not accepted",
    )


def check_output(args: argparse.Namespace) -> None:
    """Finds now the mistakes that would otherwise show only after a long run."""
    for option, path in (("--save", args.save), ("--output", args.output)):
        if path is not None:
            _check_writable(option, Path(path))
    if args.save and args.output and args.format != "json" and _same(args.save, args.output):
        raise BenchduetError(f"--save and --output both name {args.save}. Give each its own file.")
    if args.template:
        if args.format in ("json", "csv"):
            raise BenchduetError(
                f"--template cannot change --format {args.format}. Use it with markdown or html."
            )
        from benchduet.render.markdown import check_markdown_template
        from benchduet.render.page import check_html_template

        check = check_html_template if args.format == "html" else check_markdown_template
        check(Path(args.template))


def load_reports(paths: Sequence[Path | str]) -> Report:
    from benchduet.compare.merge import merge_reports

    return merge_reports([read_report(Path(path)) for path in paths])


def deliver(report: Report, args: argparse.Namespace) -> int:
    """Saves and shows the report, and gives the exit code. A failed save still shows it."""
    if args.style == "classic":
        report = as_classic(report)
    try:
        if args.save:
            write_report(report, Path(args.save))
    finally:
        _show(report, args)
    if report.interrupted:
        return _INTERRUPTED
    if args.fail_on_regression and trips_gate(report):
        say(f"benchduet: --fail-on-regression: {_offences(report)}.")
        return 1
    return 0


def _offences(report: Report) -> str:
    failed = sum(row.verdict is Verdict.FAILED for row in report.benchmarks)
    worsened = sum(has_worsened(row) and not row.accepted for row in report.benchmarks)
    counts = (("worsened", worsened), ("failed", failed))
    found = [f"{counted(number, 'benchmark')} {word}" for word, number in counts if number]
    return " and ".join(found) or "the benchmarks could not be run"


def _render(report: Report, args: argparse.Namespace) -> str:
    template = Path(args.template) if args.template else None
    if args.format == "json":
        # The same document, in a spelling that GitHub Actions does not take for a command.
        return encode_report(report).replace("##[", "##\\u005b")
    if args.format == "csv":
        from benchduet.render.spreadsheet import render_csv

        return render_csv(report)
    if args.format == "html":
        from benchduet.render.page import render_html

        return render_html(report, template=template)
    columns = getattr(args, "columns", None)
    if args.format == "markdown" or template:
        from benchduet.render.markdown import render_markdown

        return render_markdown(report, style=args.style, template=template, columns=columns)
    from benchduet.render.terminal import render_terminal

    width = _LOG_WIDTH if args.output else shutil.get_terminal_size((_LOG_WIDTH, 24)).columns
    colour = not args.output and _wants_colour()
    return render_terminal(report, width=width, colour=colour, style=args.style, columns=columns)


def _wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return capable or os.environ.get("FORCE_COLOR", "") not in ("", "0")


def _show(report: Report, args: argparse.Namespace) -> None:
    try:
        text = _render(report, args)
    except BenchduetError:
        if args.template:  # A slip in a template must not cost the run.
            print_text(_render(report, argparse.Namespace(**vars(args) | _WITHOUT_TEMPLATE)))
        raise
    if not args.output:
        print_text(text)
        return
    try:
        Path(args.output).parent.mkdir(parents=True, exist_ok=True)
        Path(args.output).write_bytes(text.encode(errors="replace"))
    except OSError as error:
        print_text(text)
        raise BenchduetError(
            f"--output {args.output}: {error.strerror}. The text is on standard output instead."
        ) from error


def print_text(text: str) -> None:
    """To standard output, in UTF-8 whatever the locale: a comment is of no use mangled."""
    with commands_stopped(text):
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode(errors="replace"))
        else:
            sys.stdout.write(text)
        sys.stdout.flush()


def _same(first: Path | str, second: Path | str) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _check_writable(option: str, path: Path) -> None:
    try:
        if path.is_dir():
            raise BenchduetError(f"{option} {path} is a folder. Name a file.")
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    except OSError as error:
        raise BenchduetError(f"{option} {path}: {error.strerror}. Choose another place.") from error
    if nearest != path and not nearest.is_dir():
        raise BenchduetError(f"{option} {path}: {nearest} is not a folder. Choose another place.")
    if not os.access(nearest, os.W_OK):
        raise BenchduetError(f"{option} {path}: {nearest} is not writable. Choose another place.")
