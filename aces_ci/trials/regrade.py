"""Grades a stored run again under today's cases and judge, with no agent run."""

import asyncio
from pathlib import Path

from aces_ci.errors import UsageError
from aces_ci.gate.report import conclude_report
from aces_ci.gate.skill import conclude_skill
from aces_ci.grading.grader import needs_judge
from aces_ci.llm.client import DEFAULT_CALLS_AT_ONCE, Models, open_models
from aces_ci.redaction import redacted
from aces_ci.results.report import LiveResult, Report, TrialSummary
from aces_ci.settings import Settings
from aces_ci.trials import archive
from aces_ci.trials.experiment import BASE_MARK, Exam, Experiment, exams_of
from aces_ci.trials.marking import mark
from aces_ci.trials.store import Store
from aces_ci.trials.summary import summarise
from aces_ci.trials.target import Target


async def grade_again(stored: Report, folder: Path, targets: list[Target], settings: Settings) -> Report:
    """Grades a stored run's trials under today's cases and judge. Skills that had none keep their verdicts."""
    by_path, skills = {target.path: target for target in targets}, []
    async with open_models(settings) as models:
        with Store(settings.cache_dir) as store:
            for skill in stored.skills:
                if target := by_path.get(skill.path):
                    live = await regrade(target, skill.live, folder, models, store)
                    skill = conclude_skill(skill.model_copy(update={"live": live}), target.eval_status)
                skills.append(skill)
    return redacted(conclude_report(stored.model_copy(update={"skills": skills, "spent": models.budget.spent})))


async def regrade(
    target: Target, stored: list[LiveResult], folder: Path, models: Models, store: Store
) -> list[LiveResult]:
    if target.problem:
        raise UsageError(target.problem)
    results = summarise([await _replay(target, each, folder, models, store) for each in stored])
    for before, result in zip(stored, results, strict=True):
        result.change = before.change if result.lift else None
        lift = before.lift.get(before.gate_metric)
        # The base commit is not at hand, so a failure that may rest on its cases stands.
        sat_base_cases = before.change or any(case.id.endswith(BASE_MARK) for case in before.cases)
        if before.verdict == "fail" and sat_base_cases and lift and lift.high >= before.threshold and result.lift:
            result.verdict, result.blocks, result.reasons = "fail", True, before.reasons
    return results


async def _replay(target: Target, stored: LiveResult, folder: Path, models: Models, store: Store) -> Experiment:
    ran = {case.id: case for case in stored.cases}
    exams = exams_of(target)
    same = [exam for exam in exams if exam.id in ran and ran[exam.id].given in (exam.given, "")]
    experiment = Experiment(target, stored.agent, stored.model, stored.workspace, stored.neighbours, same)
    experiment.rounds = stored.rounds
    if any(needs_judge(exam.case, exam.mode) for exam in same):
        experiment.judge = models.judge(target.settings)
    graded = {exam.id for exam in same}
    if unseen := [exam.id for exam in exams if exam.id not in graded and exam.version.can_earn(exam.case)]:
        experiment.rounds = 0
        experiment.stopped = (
            f"These cases are new, or what they are given changed: {', '.join(unseen)}. Use `aces-ci run`."
        )
    elif not stored.rounds:
        experiment.stopped = " ".join(stored.reasons)
    if stored.change:
        experiment.notes.append("The comparison with the previous version is not graded again.")
    room = asyncio.Semaphore(target.settings.concurrency or DEFAULT_CALLS_AT_ONCE)

    async def grade_again(exam: Exam, before: TrialSummary) -> None:
        async with room:
            trial = archive.load(folder, before.id) if before.id else None
            after = TrialSummary(arm=before.arm, round=before.round, lost=before.lost or "Its trajectory is missing.")
            if trial:
                after = await mark(experiment, exam, before.arm, before.round, trial, store, reused=True)
                if target.settings.output:
                    archive.save(target.settings.output, trial)
            exam.trials[before.arm, before.round] = after

    wanted = [(exam, trial) for exam in same for trial in ran[exam.id].trials if trial.round <= experiment.rounds]
    await asyncio.gather(*(grade_again(exam, trial) for exam, trial in wanted if trial.arm != "previous"))
    return experiment
