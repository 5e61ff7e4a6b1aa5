"""The skills that one run is about."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aces_ci.results.report import ChangeStatus
from aces_ci.skills.skill import Skill


class Selected(NamedTuple):
    skill: Skill
    """For a removed skill, its last version."""
    status: ChangeStatus | None = None
    """None where there is no base to compare with."""
    previous: Skill | None = None
    """The base commit's version. After a move its `path` is the old one."""


@dataclass(frozen=True)
class Selection:
    skills: list[Selected]
    catalog: Callable[[], list[Skill]]
    """Every skill in the repository, for overlap and decoys."""
    commit: str | None = None
    base: str | None = None
    notes: list[str] = field(default_factory=list)
