"""Applies a skill's settings to what the rules saw."""

import posixpath

from aces_ci.results.report import Finding
from aces_ci.scans.rules import RULES, RawFinding, severity_of
from aces_ci.settings import matches
from aces_ci.skills.skill import Skill


def to_finding(raw: RawFinding, skill: Skill, *, new: bool) -> Finding | None:
    """Gives the finding as it is reported, or None where the rule is off."""
    severity = severity_of(raw.rule, skill.settings)
    if not severity:
        return None
    return Finding(
        rule=raw.rule,
        severity=severity,
        file=_reported_path(raw, skill),
        line=raw.line,
        message=raw.message,
        fix=raw.fix or RULES[raw.rule].fix,
        new=new,
        suppressed=_suppression(raw, skill),
    )


def in_force(raw: RawFinding, skill: Skill) -> bool:
    """Tells whether the finding's rule is on and no suppression covers it."""
    return bool(severity_of(raw.rule, skill.settings)) and not _suppression(raw, skill)


def _suppression(raw: RawFinding, skill: Skill) -> str | None:
    """Gives the reason for accepting it. `files` may be written from the repository's root or the skill's folder."""
    for one in skill.settings.suppress:
        if one.rule != raw.rule:
            continue
        from_root = skill.settings.path_from_file(_reported_path(raw, skill))
        if matches(one.files, from_root) or matches(one.files, raw.file):
            return one.reason
    return None


def _reported_path(raw: RawFinding, skill: Skill) -> str:
    return posixpath.normpath(posixpath.join(skill.path, raw.file))
