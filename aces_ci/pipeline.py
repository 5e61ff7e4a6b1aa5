"""The gate: selected skills -> scans -> paired trials -> verdicts -> one Report.

Each stage is imported when it is reached, so that a scan pays for nothing else.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.events import Event, Listener, ignore
from aces_ci.gate.blocking import Standing, conclude, conclude_skill
from aces_ci.llm.budget import Budget
from aces_ci.llm.endpoint import judge_endpoint
from aces_ci.process import preload
from aces_ci.redaction import redacted
from aces_ci.results.report import Report, SkillReport
from aces_ci.results.trial import Usage
from aces_ci.settings import Settings
from aces_ci.skills.selection import Selection

if TYPE_CHECKING:
    from aces_ci.llm.client import Models
    from aces_ci.llm.model import Model
    from aces_ci.trials.sharding import FinishedShard
    from aces_ci.trials.subject import Subject


@dataclass(frozen=True)
class Live:
    asked: bool = False
    refusal: str | None = None
    """Why a run that was asked for cannot happen here, and the remedy."""
    release: bool = False
    fresh: bool = False
    dry_run: bool = False
    model: Model | None = None
    """A caller's own, in place of the configured one."""
    judge: Model | None = None
    shard: str | None = None
    """Run only this share of the skills, such as `2/4`."""
    finished_shards: list[FinishedShard] | None = None
    """Take the live results from these, and run nothing."""


SCANS_ONLY = Live()
REQUESTS_OUT = 0.03
"""Seconds by which a round's first requests have been sent."""
Recall = Callable[[SkillReport], None]
"""Fills in what the ledger knows of a skill: `earlier`, `waived_by` and recorded `live` results."""


async def examine(
    selection: Selection,
    settings: Settings,
    *,
    live: Live = SCANS_ONLY,
    recall: Recall | None = None,
    on_event: Listener = ignore,
) -> Report:
    """The whole gate."""
    from aces_ci.trials.subject import subjects_of

    report = _scanned(selection, settings)
    subjects = _share(report, subjects_of(selection, settings), live)
    for skill, subject in _matched(report, subjects):
        on_event(Event("scanned", f"{len(skill.findings)} findings", skill.path))
        _identify(skill, subject)
        if recall:
            recall(skill)
    async with connected(settings, live) as (models, budget):
        if _wants_rubric(report, settings, live):
            await _add_rubric(report, selection, settings, models)
        if live.asked:
            await _add_live(report, subjects, settings, live, models, budget, on_event)
    return _concluded(report, subjects, budget, on_event)


async def evaluate(
    selection: Selection, subjects: list[Subject], settings: Settings, live: Live, on_event: Listener = ignore
) -> Report:
    """Paired trials alone, but for the keyless scans under `strict`."""
    if settings.strict and len(subjects) < len(selection.skills):
        raise UsageError("A set of skills has one result, so it is not scanned. Pass --no-strict, and run `scan`.")
    unscanned = [SkillReport(path=subject.path, name=subject.name) for subject in subjects]
    report = _scanned(selection, settings) if settings.strict else _new_report(selection, unscanned)
    subjects = _share(report, subjects, live)
    for skill, subject in _matched(report, subjects):
        _identify(skill, subject)
    async with connected(settings, live) as (models, budget):
        await _add_live(report, subjects, settings, live, models, budget, on_event)
    return _concluded(report, subjects, budget, on_event)


async def grade_again(stored: Report, folder: Path, subjects: list[Subject], settings: Settings) -> Report:
    """A stored run's trials, under today's cases and judge. Skills that had none keep their verdicts."""
    from aces_ci.trials.regrade import regrade
    from aces_ci.trials.store import Store

    report = stored.model_copy(update={"catalog": None}, deep=True)
    async with connected(settings) as (models, budget):
        with Store(settings.cache_dir) as store:
            for skill, subject in _matched(report, subjects):
                skill.live = await regrade(subject, skill.live, folder, models, store)
                conclude_skill(skill, subject.standing)
    conclude(report)
    return redacted(report.model_copy(update={"spent": budget.spent}))


def scan_only(selection: Selection, settings: Settings, judge: Model | None = None) -> Report:
    report, live = _scanned(selection, settings), Live(judge=judge)

    async def add_rubric() -> Budget:
        async with connected(settings, live) as (models, budget):
            await _add_rubric(report, selection, settings, models)
        return budget

    if not _wants_rubric(report, settings, live):
        return _concluded(report, [])
    import asyncio

    return _concluded(report, [], asyncio.run(add_rubric()))


@asynccontextmanager
async def connected(settings: Settings, live: Live = SCANS_ONLY) -> AsyncIterator[tuple[Models, Budget]]:
    from aces_ci.llm.client import Models

    budget = Budget(settings)
    async with Models(settings, budget, live.model, live.judge) as models:
        yield models, budget


def _scanned(selection: Selection, settings: Settings) -> Report:
    from aces_ci.scans.scanner import scan_skills

    return _new_report(selection, scan_skills(selection, settings))


def _new_report(selection: Selection, skills: list[SkillReport]) -> Report:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Report(skills=skills, commit=selection.commit, base=selection.base, notes=selection.notes, created_at=now)


def _matched(report: Report, subjects: list[Subject]) -> list[tuple[SkillReport, Subject]]:
    skills = {skill.path: skill for skill in report.skills if skill.status != "removed"}
    return [(skills[subject.path], subject) for subject in subjects]


def _share(report: Report, subjects: list[Subject], live: Live) -> list[Subject]:
    """Narrows a shard's report to its own skills."""
    if live.shard:
        from aces_ci.trials.sharding import share_of

        subjects, report.shard = share_of(subjects, live.shard)
        report.skills = [skill for skill, _ in _matched(report, subjects)]
        report.notes.append(f"This is shard {live.shard}. Only `merge` gives the verdict on the whole run.")
    return subjects


def _identify(skill: SkillReport, subject: Subject) -> None:
    from aces_ci.evals.loading import eval_changes

    skill.digest, skill.setup = subject.digest, subject.setup
    if subject.previous and not subject.problem:
        skill.eval_changes = eval_changes(subject.previous.suite, subject.members[0].suite)


def _wants_rubric(report: Report, settings: Settings, live: Live) -> bool:
    """If not, each skill says why."""
    why_not = (
        "It is turned off." if not settings.rubric else "This run is partial." if live.dry_run or live.shard else None
    )
    try:
        if not why_not and not (live.judge or live.model):
            judge_endpoint(settings)
    except CannotEvaluate as error:
        why_not = str(error)
    for skill in report.skills:
        skill.scores.rubric_not_run = None if skill.status == "removed" else why_not
    return not why_not and any(skill.status != "removed" for skill in report.skills)


async def _add_rubric(report: Report, selection: Selection, settings: Settings, models: Models) -> None:
    from aces_ci.scans.rubric import add_rubric

    await add_rubric(selection, report.skills, settings, models.judge())


async def _add_live(
    report: Report,
    subjects: list[Subject],
    settings: Settings,
    live: Live,
    models: Models,
    budget: Budget,
    on_event: Listener,
) -> None:
    due = [(s, subject) for s, subject in _matched(report, subjects) if subject.runs and not (s.live or s.waived_by)]
    if live.refusal or not due:
        results = {subject.path: subject.unable(live.refusal or "") for _, subject in due}
    elif live.finished_shards is not None:
        from aces_ci.trials.sharding import merged

        results = merged(subjects, live.finished_shards, settings.output)
        budget.charge(sum((shard.report.spent for shard in live.finished_shards), Usage()))
    else:
        from aces_ci.trials.live import measure

        def listen(event: Event) -> None:
            if live.dry_run and event.kind == "estimate":
                report.notes.append(f"`{event.skill}`: {event.message}")
            if event.kind == "round" and event.data["round"] == 1:
                _load_while_waiting(settings)
            on_event(event)

        modes = {"fresh": live.fresh, "release": live.release, "dry_run": live.dry_run}
        results = await measure([subject for _, subject in due], settings, models, budget, listen, **modes)
    for skill, _ in due:
        skill.live = results.get(skill.path, [])
    if live.dry_run:
        report.notes.append("This was a dry run: no trial was run, and nothing was spent.")


def _load_while_waiting(settings: Settings) -> None:
    """The statistics and the HTML report take as long to load as a round of a quick model."""
    import asyncio

    from aces_ci.report.folder import prepare_outputs

    outputs = [prepare_outputs] if settings.output else []
    asyncio.get_running_loop().call_later(REQUESTS_OUT, preload, "aces_ci.trials.summary", *outputs)


def _concluded(
    report: Report, subjects: list[Subject], budget: Budget | None = None, on_event: Listener = ignore
) -> Report:
    standings = {subject.path: subject.standing for subject in subjects}
    for skill in report.skills:
        conclude_skill(skill, standings.get(skill.path, Standing()))
        if skill.live:
            on_event(Event("verdict", skill.verdict, skill.path))
    conclude(report)
    if budget:
        report.spent = budget.spent
    return redacted(report)
