"""Reads a presentation: each slide's text, tables, charts and speaker notes."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from aces_ci.documents.extract import Extract
from aces_ci.documents.office import check_package, pictures_in, table_row


def read(content: bytes) -> Extract:
    check_package(content, "ppt")
    lines = []
    layout = []
    for number, slide in enumerate(Presentation(BytesIO(content)).slides, 1):
        lines += [f"## Slide {number}", *_lines(slide.shapes)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            lines.append(f"Speaker notes: {notes.text}")
        pictures = sum(isinstance(shape, Picture) for shape in slide.shapes)
        layout.append(f"Slide {number}: layout {slide.slide_layout.name!r}, pictures: {pictures}")
    return Extract("\n".join(filter(None, lines)), layout, pictures_in(content))


def _lines(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _lines(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text.replace("\v", "\n")
        elif getattr(shape, "has_table", False):
            yield from (table_row(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart_lines(shape.chart)


def _chart_lines(chart: Any) -> Iterator[str]:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    for plot in chart.plots:
        yield f"Chart ({type(plot).__name__}): {title}"
        yield table_row(["", *plot.categories])
        for series in plot.series:
            yield table_row([series.name, *("" if value is None else f"{value:.15g}" for value in series.values)])
