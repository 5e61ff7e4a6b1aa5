"""Reads a PDF: each page's text, and pictures of the first pages."""

from typing import Any

import pypdfium2
from pypdfium2.raw import FLAT_NORMALDISPLAY, FPDF_ERR_FORMAT, FPDF_PAGEOBJ_IMAGE

from aces_ci.documents.extract import MAX_IMAGES, Damaged, Extract
from aces_ci.documents.pictures import LONGEST_SIDE, as_jpeg


def read(content: bytes) -> Extract:
    pages = _pages(_opened(content))
    texts = [page.get_textpage().get_text_bounded().replace("\r\n", "\n") for page in pages]
    scans = sum(not text.strip() and _has_image(page) for page, text in zip(pages, texts, strict=True))
    return Extract(
        text="\n".join(f"## Page {number}\n{text}" for number, text in enumerate(texts, 1)),
        layout=[f"Pages: {len(pages)}. Only the first {MAX_IMAGES} can be shown as images."],
        images=[_picture_of(page) for page in pages[:MAX_IMAGES]],
        is_partial=scans > len(pages) / 2,  # A few pages without text are a cover or figures.
    )


def _opened(content: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_FORMAT or not content:  # One that needs a password is whole.
            raise Damaged from None
        raise
    document.init_forms()
    return document


def _pages(document: Any) -> list[Any]:
    """Gives the pages, with what is filled into a form made part of their text."""
    if document.formenv:
        for page in document:
            page.flatten(FLAT_NORMALDISPLAY)
            page.close()  # The change shows only once it is loaded again.
    return list(document)


def _has_image(page: Any) -> bool:
    return any(page.get_objects(filter=[FPDF_PAGEOBJ_IMAGE]))


def _picture_of(page: Any) -> bytes:
    return as_jpeg(page.render(scale=LONGEST_SIDE / max(page.get_size())).to_pil())
