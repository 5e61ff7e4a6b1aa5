"""What a reader takes out of one file."""

from dataclasses import dataclass, field

MAX_CHARACTERS = 500_000
MAX_IMAGES = 4


class Damaged(Exception):
    """The file is not of the kind that its name says."""


@dataclass(frozen=True)
class Extract:
    text: str | None
    layout: list[str]
    images: list[bytes] = field(default_factory=list)
    is_partial: bool = False
    """`text` lacks something: scanned pages, or the result of a formula."""
