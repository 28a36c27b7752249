"""The Jinja environment over the shipped templates."""

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from benchduet.resources import templates_folder


def environment() -> jinja2.Environment:
    """A fresh one, so callers may add filters. HTML templates escape what they print."""
    return ImmutableSandboxedEnvironment(
        loader=jinja2.FileSystemLoader(templates_folder()),
        autoescape=jinja2.select_autoescape(("html", "html.j2", "html.jinja")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
