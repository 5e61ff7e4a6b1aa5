"""Findings gathered by rule, across skills."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest

from aces_ci.results.report import SEVERITIES, Finding, Severity, SkillReport


@dataclass(frozen=True)
class RuleGroup:
    rule: str
    severity: Severity
    by_skill: dict[str, list[Finding]]
    """By the skill's path."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.by_skill.values() for finding in findings]

    def sample(self, most: int) -> list[Finding]:
        """Takes a finding from each skill in turn, so that one skill cannot hide the others."""
        in_turns = [finding for turn in zip_longest(*self.by_skill.values()) for finding in turn if finding]
        return sorted(in_turns[:most], key=lambda finding: (finding.file, finding.line))


def by_rule(skills: list[SkillReport], chosen: Callable[[SkillReport], Iterable[Finding]]) -> list[RuleGroup]:
    """Groups each skill's chosen findings. The worst severity comes first, and within it the commonest rule."""
    found: dict[tuple[str, Severity], dict[str, list[Finding]]] = {}
    for skill in skills:
        for finding in chosen(skill):
            by_skill = found.setdefault((finding.rule, finding.severity), {})
            by_skill.setdefault(skill.path, []).append(finding)
    groups = [RuleGroup(rule, severity, by_skill) for (rule, severity), by_skill in found.items()]
    return sorted(groups, key=lambda group: (SEVERITIES.index(group.severity), -len(group.findings), group.rule))
