"""Documents of any length, written by the usual libraries. Each ends with `LAST_WORDS`."""

import io
import random
import textwrap

import docx
import openpyxl
import pptx

from benchmarks.catalogs import PARAGRAPHS

LAST_WORDS = "Checked by 7431"
PARAGRAPHS_A_PAGE, ROWS_A_PAGE = 6, 50


def make_documents(pages):
    rng = random.Random(0)
    texts = [[" ".join(text.split()) for text in rng.sample(PARAGRAPHS, PARAGRAPHS_A_PAGE)] for _ in range(pages)]
    texts.append([LAST_WORDS])
    return {"docx": _word(texts), "xlsx": _workbook(pages), "pptx": _slides(texts), "pdf": _pdf(texts)}


def _word(pages):
    document = docx.Document()
    for number, paragraphs in enumerate(pages, 1):
        document.add_heading(f"Part {number}")
        for cell in document.add_table(rows=3, cols=3).rows[0].cells:
            cell.text = str(number)
        for paragraph in paragraphs:
            document.add_paragraph(paragraph)
    return _saved(document)


def _workbook(pages):
    workbook = openpyxl.Workbook()
    rows = pages * ROWS_A_PAGE
    for row in range(1, rows + 1):
        workbook.active.append([f"Item {row}", row % 17, 0.37, f"=B{row}*C{row}"])
    workbook.active.append([LAST_WORDS, None, None, f"=SUM(D1:D{rows})"])
    return _saved(workbook)


def _slides(pages):
    deck = pptx.Presentation()
    for number, paragraphs in enumerate(pages, 1):
        title, body = deck.slides.add_slide(deck.slide_layouts.get_by_name("Title and Content")).placeholders
        title.text = f"Part {number}"
        body.text = "\n".join(paragraphs)
    return _saved(deck)


def _pdf(pages):
    """Writes the objects by hand, since no library that we install sets text."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for paragraphs in pages:
        lines = [f"<{line.encode('ascii', 'ignore').hex()}>'" for line in textwrap.wrap(" ".join(paragraphs), 110)]
        stream = f"BT /F 9 Tf 11 TL 50 750 Td {' '.join(lines)} ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    text, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{index}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def _saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
