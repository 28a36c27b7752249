"""Reads a comment as GitHub's parser does."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


@dataclass
class Parsed:
    tags: list = field(default_factory=list)
    links: list = field(default_factory=list)
    """Those that leave the page."""
    comments: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    """The text of each cell of each table row, headings included."""
    prose: list = field(default_factory=list)
    """Runs of text outside code, where GitHub looks for mentions, references and math."""
    text: str = ""


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found, self._open = Parsed(), set()

    def handle_starttag(self, tag, attrs):
        self.found.tags.append(tag)
        self._open.add(tag)
        links = [value for name, value in attrs if name in ("href", "src")]
        self.found.links += [it for it in links if not re.fullmatch(r"#\w+=[\w%.~&=-]*", it)]
        if tag == "tr":
            self.found.rows.append([])
        if tag in ("td", "th"):
            self.found.rows[-1].append("")

    def handle_endtag(self, tag):
        self._open.discard(tag)

    def handle_comment(self, data):
        self.found.comments.append(data)

    def handle_data(self, data):
        self.found.text += data
        if "code" not in self._open:
            self.found.prose.append(data)
        if self._open & {"td", "th"}:
            self.found.rows[-1][-1] += data


def parse_html(text):
    reader = _Reader()
    reader.feed(text)
    reader.close()
    return reader.found


def parse(markdown):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return parse_html(cmarkgfm.github_flavored_markdown_to_html(markdown, options))


def math_cost(markdown):
    found = re.findall(r"\$[^$]+\$", "\n".join(parse(markdown).prose))
    return sum(expression.count("{") + 1 for expression in found)
