"""Loads the report's templates, shipped or the user's, with their filters."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from benchduet.errors import BenchduetError
from benchduet.formats.decoding import as_text
from benchduet.model import FINDINGS
from benchduet.render import changes, escape, links, numbers, text, units
from benchduet.resources import templates_folder

_FILTERS: dict[str, Any] = {
    "change": changes.TIME.change,
    "comparisons": numbers.numbers_of,
    "counted": text.counted,
    "ops": units.ops,
    "place": links.place,
    "seconds": units.seconds,
    "quantity": units.quantity,
    "size": units.size,
    "span": changes.TIME.span,
    "sparkline": units.sparkline,
}
_MARKDOWN_FILTERS: dict[str, Any] = {
    "bare_name": escape.bare_name,
    "cell": escape.cell,
    "code": escape.code,
    "fenced": escape.fenced,
    "prose": escape.prose,
    "spans": escape.spans,
    "unbroken": escape.unbroken,
}
_GUIDE = "docs/reports.md lists what a template is given."


@cache
def markdown_environment() -> jinja2.Environment:
    return _escaping(escape.automatic, _FILTERS | _MARKDOWN_FILTERS)


@cache
def html_environment() -> jinja2.Environment:
    return _escaping(_printable, _FILTERS | {"encoded": links.encoded, "spans": _html_spans})


def _escaping(finalize: Callable[[object], object], filters: dict[str, Any]) -> jinja2.Environment:
    made = ImmutableSandboxedEnvironment(
        loader=jinja2.FileSystemLoader(templates_folder()),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters.update(filters)
    made.tests["flagged"] = lambda it: it.verdict in FINDINGS
    return made


def _printable(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(text.plain, value.split("\n")))
    return "" if value is None else value


def _html_spans(words: text.Sentence | str) -> Markup:
    written = []
    for span in text.sentence(words):
        line = text.plain(span.text)
        pieces = [(line, True)] if span.code else text.split_code(line)
        html = Markup().join(
            Markup("<code>{}</code>").format(piece) if is_code else piece
            for piece, is_code in pieces
        )
        if span.strong:
            html = Markup("<b>{}</b>").format(html)
        written.append(Markup('<a href="{}">{}</a>').format(span.url, html) if span.url else html)
    return Markup().join(written)


def script_data(data: object) -> Markup:
    """JSON with no `<` to end the element that holds it, and no `#` for `defuse` to alter."""
    document = msgspec.json.encode(data).decode()
    return Markup(document.replace("<", "\\u003c").replace("#", "\\u0023"))


def load(made: jinja2.Environment, shipped: str, own: Path | None) -> jinja2.Template:
    if own is None:
        return made.get_template(shipped)
    try:
        source = as_text(own.read_bytes(), f"--template {own}")
        program = made.compile(source, name=own.name, filename=str(own))
    except OSError as error:
        raise BenchduetError(f"--template {own}: {error.strerror}. Name a Jinja file.") from error
    except jinja2.TemplateSyntaxError as error:
        cause = str(error.message).rstrip(".")
        raise BenchduetError(f"--template {own}, line {error.lineno}: {cause}. {_GUIDE}") from error
    return made.template_class.from_code(made, program, made.make_globals(None))


def check(made: jinja2.Environment, own: Path, given: Iterable[str]) -> None:
    """Finds what can be found without a report: bad syntax, and names that are never given."""
    load(made, "", own)
    tree = made.parse(as_text(own.read_bytes(), str(own)))
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    assigned |= {macro.name for macro in tree.find_all(nodes.Macro)}
    unknown = meta.find_undeclared_variables(tree) - assigned - set(given)
    for name in tree.find_all(nodes.Name):
        if name.name in unknown:
            raise BenchduetError(
                f"--template {own}, line {name.lineno}: {name.name!r} is undefined. {_GUIDE}"
            )


def fill(template: jinja2.Template, given: Mapping[str, object], own: Path | None) -> str:
    try:
        return template.render(given)
    except Exception as error:  # A user's template can raise anything that Python can.
        if own is None:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(own)]
        where = f", line {lines[-1]}" if lines else ""
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise BenchduetError(f"--template {own}{where}: {cause}. {_GUIDE}") from error
