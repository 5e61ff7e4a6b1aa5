"""Markdown as GitHub's own parser reads it."""

import re
from xml.etree import ElementTree

import cmarkgfm


def on_github(text):
    html = cmarkgfm.github_flavored_markdown_to_html(text, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<body>{html.replace('<br>', '<br/>')}</body>")


def prose(element):
    """The text that GitHub searches for mentions and references after parsing."""
    if element.tag != "code":
        yield element.text or ""
        for child in element:
            yield from prose(child)
            yield child.tail or ""


def live_on_github(page):
    return [found for text in prose(page) for found in re.findall(r"@\w|#\d|GH-\d|:tada:|\$\D", text)]


def rows(table):
    return [[" ".join(" ".join(cell.itertext()).split()) for cell in row] for row in table.iter("tr")]
