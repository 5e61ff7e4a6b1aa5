"""What xlsx, docx and pptx files share: each is a zip of XML parts and pictures."""

from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from aces_ci.documents import pictures
from aces_ci.documents.extract import MAX_IMAGES, Damaged

MAX_UNPACKED_BYTES = 200 * 2**20


def check_package(content: bytes, folder: str) -> None:
    """Raises `Damaged` unless it has well-formed parts in that folder. A later failure is the library's."""
    try:
        package = ZipFile(BytesIO(content))
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_BYTES:
            raise MemoryError
        parts = [name for name in package.namelist() if name.startswith(f"{folder}/") and name.endswith(".xml")]
        for name in ["[Content_Types].xml", *parts]:
            expat.ParserCreate().Parse(package.read(name), True)
    except (BadZipFile, KeyError, expat.ExpatError):
        raise Damaged from None
    if not parts:
        raise Damaged


def pictures_in(content: bytes) -> list[bytes]:
    package = ZipFile(BytesIO(content))
    images = []
    for name in [name for name in package.namelist() if "/media/" in name][:MAX_IMAGES]:
        with suppress(Damaged):  # a drawing or a film
            images += pictures.read(package.read(name)).images
    return images


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
