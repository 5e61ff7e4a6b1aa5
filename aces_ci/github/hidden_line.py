"""The ledger as the hidden first line of a comment or a check run's text."""

import base64
import json
import re
import zlib

from aces_ci.gate.shortening import ever_shorter
from aces_ci.record import Record
from aces_ci.results.ledger import Ledger

FORMAT = 1
MOST_UNPACKED_BYTES = 20_000_000


class DamagedLedger(ValueError):
    pass


class LaterLedger(ValueError):
    """A newer release wrote it, so it must be neither guessed at nor overwritten."""


class _Header(Record):
    format: int = 1
    """0.1.0 wrote no number."""


def marker(key: str) -> str:
    return f"<!-- aces-ci {key} "


def write_line(ledger: Ledger, key: str, most_bytes: int) -> str:
    """Gives the fullest form of the ledger that fits. Base64 keeps the text of skills from ending the HTML comment."""
    for form in ever_shorter(ledger):
        stored = {"format": FORMAT, **form.model_dump(mode="json", exclude_defaults=True)}
        packed = zlib.compress(json.dumps(stored, separators=(",", ":")).encode(), 9)
        line = f"{marker(key)}{base64.b64encode(packed).decode()} -->"
        if len(line) <= most_bytes:
            break
    return line


def read_line(text: str, key: str) -> Ledger:
    """Reads the ledger at the very start of the text."""
    found = re.match(rf"{re.escape(marker(key))}(?P<packed>\S+) -->", text)
    if not found:
        raise DamagedLedger
    try:
        stored = zlib.decompressobj().decompress(base64.b64decode(found["packed"]), MOST_UNPACKED_BYTES)
        written_in = _Header.model_validate_json(stored).format
        if written_in <= FORMAT:
            return Ledger.model_validate_json(stored)
    except (zlib.error, ValueError):
        raise DamagedLedger from None
    raise LaterLedger(f"has format {written_in}, and this version of aces-ci reads up to {FORMAT}; update the action")
