"""The child process that reads one document: base64 on stdin, and a `ProducedFile` on stdout."""

import os
import resource
import sys
from base64 import b64decode
from contextlib import suppress
from importlib import import_module

from aces_ci.documents.extract import MAX_CHARACTERS, Damaged, Extract
from aces_ci.results.trial import ProducedFile

MAX_LAYOUT_CHARACTERS = 3_000
CAPS = {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 20, resource.RLIMIT_FSIZE: 0, resource.RLIMIT_CORE: 0}
READERS = {"xlsx": "workbook", "xlsm": "workbook", "docx": "word", "pptx": "slides", "pdf": "pdf"}


def main(suffix: str) -> None:
    # A thread for each core would use up the memory on a large machine.
    os.environ.update(OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    # This comes before the caps, so that the libraries' bytecode can be kept for the next file.
    reader = import_module(f"aces_ci.documents.{READERS.get(suffix, 'pictures')}")
    _limit_this_process()
    content = b64decode(sys.stdin.buffer.read())
    try:
        file = _as_file(reader.read(content), len(content))
    except Damaged:
        file = ProducedFile(size=len(content), damaged=True)
    sys.stdout.buffer.write(file.model_dump_json().encode())


def _limit_this_process() -> None:
    sys.dont_write_bytecode = True
    for limit, most in CAPS.items():
        with suppress(ValueError):  # It is lower already, or macOS does not take it.
            resource.setrlimit(limit, (most, most))


def _as_file(extract: Extract, size: int) -> ProducedFile:
    text = extract.text
    return ProducedFile(
        size=size,
        text=None if text is None else _storable(text[:MAX_CHARACTERS]),
        left_out=extract.is_partial or len(text or "") > MAX_CHARACTERS,
        layout=_storable("\n".join(extract.layout)[:MAX_LAYOUT_CHARACTERS]),
        images=extract.images,
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
