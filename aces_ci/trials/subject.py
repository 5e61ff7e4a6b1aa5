"""What a live run is about: a skill or a set of them, with its suites, settings and neighbours."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from aces_ci.errors import UsageError
from aces_ci.evals.case import Case, Suite
from aces_ci.evals.loading import load_suite
from aces_ci.gate.blocking import Standing
from aces_ci.record import digest
from aces_ci.results.report import LiveResult
from aces_ci.settings import Settings, matches
from aces_ci.skills.selection import Selected, Selection
from aces_ci.skills.skill import Skill

Workspace = Literal["isolated", "group"]

DEFAULT_DECOYS = 4
VERDICT_SETTINGS = (
    *("agent", "model", "judge", "base_url", "judge_base_url", "model_params", "judge_params", "agent_versions"),
    *(
        "agent_command",
        "environment",
        "environment_options",
        "lift_threshold",
        "max_rounds",
        "gate",
        "max_turns",
        "trial_timeout",
    ),
    *("image", "network", "secrets", "workspace_mode"),
)


@dataclass(frozen=True)
class Version:
    skill: Skill
    suite: Suite | None = None
    problem: str | None = None
    """Why the skill or its suite cannot be used."""
    digest: str = ""
    """Empty for a skill that is past the limits."""

    @classmethod
    def read(cls, skill: Skill, settings: Settings) -> "Version":
        version = cls(skill)
        try:
            version = replace(version, digest=skill.digest)
            loaded = replace(version, suite=load_suite(skill, settings))
            loaded.own_settings(settings)
            version = loaded
        except UsageError as error:
            return replace(version, problem=str(error))
        if problem := skill.problem:
            return replace(version, problem=f"{skill.path}/SKILL.md:{problem.line}: {problem.message}")
        return version

    def own_settings(self, trusted: Settings) -> Settings:
        return trusted.with_own(self.suite.settings, self.suite.file) if self.suite else trusted

    def can_earn(self, case: Case) -> bool:
        """Whether both arms have something to earn in this case."""
        return case.gradable or (not case.draft and bool(self.suite and self.suite.grader))

    @property
    def measurable(self) -> bool:
        cases = self.suite.cases if self.suite else ()
        return any(self.can_earn(case) and case.activation != "forbidden" for case in cases)

    @property
    def exam_digest(self) -> str:
        """Inputs and graders may lie outside the skill's folder, where its own digest does not reach."""
        if not self.suite:
            return ""
        cases = [(case.id, case.authored, case.inputs) for case in self.suite.cases]
        return digest(cases, self.suite.environment, self.suite.grader)


@dataclass(frozen=True)
class Subject:
    path: str
    members: tuple[Version, ...]
    """One, unless a plugin or a set of skills is measured as a whole."""
    trusted_settings: Settings
    catalog: Callable[[], list[Skill]]
    previous: Version | None = None
    visible_counts: tuple[int, ...] = ()
    """For a stress run: how many skills the agent sees, in each of its workspaces."""

    @classmethod
    def of(cls, selected: Selected, settings: Settings, catalog: Callable[[], list[Skill]]) -> "Subject":
        path = selected.skill.path
        # A move does not shed the settings that the base commit has for the skill.
        settings = settings.for_skill(path, moved_from=selected.previous.path if selected.previous else None)
        version = Version.read(selected.skill, settings)
        previous = Version.read(selected.previous, settings) if selected.previous else None
        return cls(path, (version,), settings, catalog, previous)

    @cached_property
    def settings(self) -> Settings:
        """With the suite's own `config.yml`."""
        alone = len(self.members) == 1
        return self.members[0].own_settings(self.trusted_settings) if alone else self.trusted_settings

    @property
    def as_before(self) -> "Subject":
        """The previous version, under its own suite's settings."""
        return replace(self, members=(self.previous,), previous=self.members[0]) if self.previous else self

    @property
    def problem(self) -> str | None:
        return next((member.problem for member in self.members if member.problem), None)

    @property
    def measurable(self) -> bool:
        return any(member.measurable for member in self.members)

    @property
    def name(self) -> str:
        return self.members[0].skill.name if len(self.members) == 1 else f"{len(self.members)} skills together"

    @property
    def runs(self) -> bool:
        """Whether a live run concerns it. A suite that cannot be read does, and ends in an error."""
        standing = self.standing
        return self.settings.live and (standing.has_suite or bool(self.problem)) and not standing.lost_its_evals

    @property
    def standing(self) -> Standing:
        had_evals = bool(self.previous and self.previous.measurable)
        return Standing(
            has_evals=self.measurable or bool(self.problem),
            has_suite=any(member.suite for member in self.members),
            lost_its_evals=had_evals and not self.measurable,
            problem=self.problem,
            opted_out=None if self.settings.live else self.settings.reason,
            require_live=self.settings.require_live,
        )

    @property
    def digest(self) -> str:
        digests = [member.digest for member in self.members]
        return digests[0] if len(digests) == 1 else digest(digests)

    def unable(self, why: str) -> list[LiveResult]:
        """The result of a live run that could not start."""
        agent, model = (", ".join(names) for names in (self.settings.agent, self.settings.model))
        return [LiveResult(agent=agent, model=model or "no model", verdict="error", blocks=True, reasons=[why])]

    @cached_property
    def workspaces(self) -> list[tuple[Workspace, list[Skill]]]:
        """The neighbours that every arm sees. Raises `UsageError` for one that does not exist."""
        support = self._named(self.settings.support, "support")
        if self.visible_counts:
            sizes = [max(0, count - len(self.members) - len(support)) for count in self.visible_counts]
            decoys = self._decoys(support, max(sizes))
            return [("group", support + decoys[:size]) for size in sorted({min(size, len(decoys)) for size in sizes})]
        mode = self.settings.workspace_mode
        isolated: list[tuple[Workspace, list[Skill]]] = [("isolated", support)] if mode != "group" else []
        return isolated + ([("group", support + self._decoys(support, DEFAULT_DECOYS))] if mode != "isolated" else [])

    @cached_property
    def setup(self) -> str:
        """A digest of all that decides a live verdict, apart from the skill's own files."""
        try:
            neighbours = [[skill.digest for skill in skills] for _, skills in self.workspaces]
        except UsageError:
            neighbours = []
        return digest(
            self.settings.model_dump(include=set(VERDICT_SETTINGS)),
            [member.exam_digest for member in self.members],
            neighbours,
            self.previous and self.previous.digest,
        )

    def _others(self) -> list[Skill]:
        """A copy of the skill under another path would hand it to the baseline."""
        own = [version.skill for version in (*self.members, self.previous) if version]
        names, bodies = {skill.name for skill in own}, {skill.body.strip() for skill in own}
        return [s for s in self.catalog() if not s.problem and s.name not in names and s.body.strip() not in bodies]

    def _named(self, wanted: list[str], setting: str) -> list[Skill]:
        found: dict[str, Skill] = {}
        for name in wanted:
            named = [skill for skill in self._others() if skill.name == name or matches([name], skill.path)]
            if not named:
                raise UsageError(f"{self.path}: `{setting}` names '{name}', and no other loadable skill matches it.")
            found |= {skill.name: skill for skill in named}
        return list(found.values())

    def _decoys(self, support: list[Skill], count: int) -> list[Skill]:
        from aces_ci.scans.overlap import most_similar

        taken = {skill.name for skill in support}
        if self.settings.decoys:
            return [skill for skill in self._named(self.settings.decoys, "decoys") if skill.name not in taken]
        # Harnesses keep skills by name, so only one of each name can be visible.
        candidates = list({skill.name: skill for skill in self._others() if skill.name not in taken}.values())
        return most_similar(self.members[0].skill, candidates, count)


def subjects_of(selection: Selection, settings: Settings, together: bool = False) -> list[Subject]:
    """With `together`, the skills are one subject: all present or all absent, on all their cases."""
    subjects = [Subject.of(one, settings, selection.catalog) for one in selection.skills if one.status != "removed"]
    if not together or len(subjects) == 1:
        return subjects
    path = Path(os.path.relpath(os.path.commonpath([one.skill.folder for one in selection.skills]))).as_posix()
    members = tuple(subject.members[0] for subject in subjects)
    return [Subject(path, members, settings.for_skill(path), selection.catalog)]
