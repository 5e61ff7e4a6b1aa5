"""Scans alone. This entry point imports nothing that only live runs need."""

import asyncio
from datetime import UTC, datetime

from aces_ci.gate.report import conclude_report
from aces_ci.gate.skill import EvalStatus, conclude_skill
from aces_ci.llm.client import Models, open_models
from aces_ci.llm.model import Model
from aces_ci.redaction import redacted
from aces_ci.results.report import Report, SkillReport
from aces_ci.scans.rubric import add_rubric
from aces_ci.scans.scanner import scan_skills
from aces_ci.settings import Settings
from aces_ci.skills.selection import Selection


def scan(selection: Selection, settings: Settings, judge: Model | None = None) -> Report:
    scanned = scan_skills(selection, settings)
    models = open_models(settings, judge=judge)

    async def review() -> list[SkillReport]:
        async with models:
            return await with_rubric(selection, scanned, models)

    skills = [conclude_skill(skill, EvalStatus()) for skill in asyncio.run(review())]
    return redacted(conclude_report(new_report(selection, skills, models)))


def new_report(selection: Selection, skills: list[SkillReport], models: Models) -> Report:
    """Makes a report that has no verdict yet."""
    return Report(
        skills=skills,
        commit=selection.commit,
        base=selection.base,
        notes=selection.notes,
        spent=models.budget.spent,
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )


async def with_rubric(selection: Selection, skills: list[SkillReport], models: Models) -> list[SkillReport]:
    from aces_ci.errors import CannotEvaluate

    settings, why_not = models._settings, None
    try:
        judge = models.judge() if settings.rubric else None
    except CannotEvaluate as error:
        judge, why_not = None, str(error)
    for skill in skills:
        if not judge and skill.status != "removed":
            skill.scores.rubric_not_run = why_not or "It is turned off."
    if judge:
        await add_rubric(selection, skills, settings, judge)
    return skills
