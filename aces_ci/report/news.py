"""Whether a report has anything for which a pull request's readers should be notified."""

from aces_ci.report import states, wording
from aces_ci.results.report import Report, SkillReport


def has_news(report: Report) -> bool:
    """Looks for a block, a live result, a waiver, a new warning, or a skill that a live run would measure."""
    return report.blocks or awaits_a_live_run(report) or any(map(_has_a_result, report.skills))


def awaits_a_live_run(report: Report) -> bool:
    skills = [skill for skill in report.skills if skill.kind == "skill"]
    return any(skill.verdict == "scans_only" and not states.is_unnoticeable(skill) for skill in skills)


def _has_a_result(skill: SkillReport) -> bool:
    return bool(skill.live or skill.waived_by or wording.to_fix(skill))
