"""An agent's answer or file as HTML. Nothing in it can become a link, an image, or a tag of its own choosing."""

import csv
import io
from functools import cache
from pathlib import PurePosixPath

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup

from aces_ci.excerpts import shortened
from aces_ci.report.escape import visible

DELIMITERS = {".csv": ",", ".tsv": "\t"}
MOST_NESTING = 100


def from_markdown(text: str, longest: int) -> Markup:
    return Markup(_parser().render(visible(shortened(text, longest))))


def from_file(path: str, text: str, longest: int) -> Markup:
    """Renders Markdown, and tables that fit whole. Any other file is shown as it is."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in (".md", ".markdown"):
        return from_markdown(text, longest)
    if suffix in DELIMITERS and len(text) <= longest:
        return _table(visible(text), DELIMITERS[suffix])
    return _verbatim(visible(shortened(text, longest)))


def _verbatim(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text)


def _table(text: str, delimiter: str) -> Markup:
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))
    except csv.Error:
        return _verbatim(text)
    lines = [Markup().join(Markup("<td>{}</td>").format(cell) for cell in row) for row in rows]
    return Markup("<table>{}</table>").format(Markup().join(Markup("<tr>{}</tr>").format(line) for line in lines))


@cache
def _parser() -> MarkdownIt:
    """Starts from no syntax at all. Links, images, HTML and entities are left off, so they stay as written."""
    parser = MarkdownIt("zero", {"breaks": True, "maxNesting": MOST_NESTING})
    parser.enable(["heading", "list", "blockquote", "code", "fence", "hr", "table"])
    parser.enable(["newline", "escape", "backticks", "emphasis", "strikethrough"])
    parser.core.ruler.push("fit_the_page", _fit_the_page)
    return parser


def _fit_the_page(state: StateCore) -> None:
    """Puts headings below the page's own, and drops the cells' styles, which its policy forbids."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h6"
        token.attrs.pop("style", None)
