"""Progress, as told to the terminal, the JSONL log and Python callers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    kind: Literal["notice", "scanned", "estimate", "round", "trial", "verdict"]
    message: str
    """May quote a skill or a model, so treat it as untrusted text."""
    skill: str | None = None
    data: dict[str, Any] = field(default_factory=dict)


Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener for callers who want no progress."""
