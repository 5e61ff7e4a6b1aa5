"""The rubric's reviews travel in the ledger too, so that a lost cache neither pays for one again nor re-rolls it."""

from contextlib import suppress
from pathlib import Path

from aces_ci.files import write_atomically
from aces_ci.redaction import redact

FOLDER = "rubric"


def restore(reviews: dict[str, str], cache_dir: Path) -> set[Path]:
    """Puts reviews in the rubric's cache, and lists all that it then holds."""
    with suppress(OSError):
        for key, review in reviews.items():
            write_atomically(cache_dir / FOLDER / f"{key}.json", review)
    return _cached(cache_dir)


def added_to(known: set[Path], cache_dir: Path) -> dict[str, str]:
    """Reads the reviews that have come since `restore`."""
    return {file.stem: redact(file.read_text(encoding="utf-8")) for file in sorted(_cached(cache_dir) - known)}


def _cached(cache_dir: Path) -> set[Path]:
    return set((cache_dir / FOLDER).glob("*.json"))
