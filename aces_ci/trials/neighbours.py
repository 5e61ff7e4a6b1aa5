"""The other skills that every arm of a target sees: its support skills, and decoys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from aces_ci.errors import UsageError
from aces_ci.scans.overlap import most_similar
from aces_ci.settings import NeighbourSettings, matches
from aces_ci.skills.skill import Skill

WorkspaceMode = Literal["isolated", "group"]

DEFAULT_DECOYS = 4


@dataclass(frozen=True)
class Neighbourhood:
    mode: WorkspaceMode
    skills: list[Skill]


@dataclass(frozen=True)
class NeighbourFinder:
    """Its methods raise `UsageError` where a setting names a skill that does not exist."""

    path: str
    own: list[Skill]
    """The skills under test, in every version. The first is the one that decoys should resemble."""
    settings: NeighbourSettings
    catalog: Callable[[], list[Skill]]

    def as_configured(self) -> list[Neighbourhood]:
        support = self._named(self.settings.support, "support")
        found = []
        if self.settings.workspace_mode != "group":
            found.append(Neighbourhood("isolated", support))
        if self.settings.workspace_mode != "isolated":
            found.append(Neighbourhood("group", support + self._decoys(support, DEFAULT_DECOYS)))
        return found

    def of_sizes(self, sizes: list[int]) -> list[Neighbourhood]:
        """Gives one group for each size that the catalog can fill."""
        support = self._named(self.settings.support, "support")
        wanted = [max(0, size - len(support)) for size in sizes]
        decoys = self._decoys(support, max(wanted))
        possible = sorted({min(count, len(decoys)) for count in wanted})
        return [Neighbourhood("group", support + decoys[:count]) for count in possible]

    @cached_property
    def _others(self) -> list[Skill]:
        """Leaves out copies of the skill under other paths, which would hand it to the baseline."""
        names = {skill.name for skill in self.own}
        bodies = {skill.body.strip() for skill in self.own}
        loadable = (skill for skill in self.catalog() if not skill.problem)
        return [skill for skill in loadable if skill.name not in names and skill.body.strip() not in bodies]

    def _named(self, wanted: list[str], setting: str) -> list[Skill]:
        found: dict[str, Skill] = {}
        for name in wanted:
            named = [skill for skill in self._others if skill.name == name or matches([name], skill.path)]
            if not named:
                raise UsageError(f"{self.path}: `{setting}` names '{name}', and no other loadable skill matches it.")
            found |= {skill.name: skill for skill in named}
        return list(found.values())

    def _decoys(self, support: list[Skill], count: int) -> list[Skill]:
        taken = {skill.name for skill in support}
        if self.settings.decoys:
            return [skill for skill in self._named(self.settings.decoys, "decoys") if skill.name not in taken]
        # Harnesses keep skills by name, so only one of each name can be visible.
        by_name = {skill.name: skill for skill in self._others if skill.name not in taken}
        return most_similar(self.own[0], list(by_name.values()), count)
