"""Reads a Word document: paragraphs and tables in order, then headers, footers and comments."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from docx import Document
from docx.oxml.ns import qn

from aces_ci.documents.extract import Extract
from aces_ci.documents.office import check_package, pictures_in, table_row

QUOTE_LENGTH = 60
WRITTEN = ".//w:t | .//w:r/w:tab | .//w:br | .//w:noBreakHyphen"
"""Unlike the library's own `text`, this takes in tracked insertions and text boxes."""


def read(content: bytes) -> Extract:
    check_package(content, "word")
    document = Document(BytesIO(content))
    lines = [*_lines(document.element.body), *_margins(document)]
    lines += [f"Comment: {comment.text}" for comment in document.comments]
    layout = [*_tracked_changes(document.element), *_styles(document)]
    return Extract("\n".join(lines), layout, pictures_in(content))


def _lines(container: Any) -> Iterator[str]:
    for element in container:
        if element.tag == qn("w:tr"):
            yield table_row(" ".join(_lines(cell)) for cell in element.tc_lst)
        elif element.tag != qn("w:p"):
            yield from _lines(element)
        elif text := "".join(map(str, element.xpath(WRITTEN))):
            yield text


def _margins(document: Any) -> list[str]:
    lines = []
    for section in document.sections:
        lines += [f"Header: {line}" for line in _lines(section.header.part.element)]
        lines += [f"Footer: {line}" for line in _lines(section.footer.part.element)]
    return list(dict.fromkeys(lines))


def _tracked_changes(root: Any) -> Iterator[str]:
    for change, query in (("insertion", "//w:ins//w:t/text()"), ("deletion", "//w:delText/text()")):
        for text in root.xpath(query):
            yield f"Tracked {change}: {text}"


def _styles(document: Any) -> Iterator[str]:
    for paragraph in document.element.body.p_lst:
        if paragraph.style and paragraph.text:
            yield f"Style {paragraph.style}: {paragraph.text[:QUOTE_LENGTH]}"
