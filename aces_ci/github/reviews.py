"""The rubric's reviews travel in the ledger too, so that a lost cache neither pays for one again nor re-rolls it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aces_ci.files import write_atomically
from aces_ci.github.ledger import Ledger
from aces_ci.redaction import redact


@contextmanager
def lent(ledger: Ledger, cache_dir: Path) -> Iterator[None]:
    """Puts the ledger's reviews in the rubric's cache, and afterwards adds the new ones to the ledger."""
    folder = cache_dir / "rubric"
    with suppress(OSError):
        for key, review in ledger.reviews.items():
            write_atomically(folder / f"{key}.json", review)
    known = set(folder.glob("*.json"))
    yield
    for file in sorted(set(folder.glob("*.json")) - known):
        ledger.reviews[file.stem] = redact(file.read_text(encoding="utf-8"))
