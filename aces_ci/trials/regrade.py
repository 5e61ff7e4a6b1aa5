"""Grades a stored run again under today's cases and judge, with no agent run."""

import asyncio
from pathlib import Path

from aces_ci.errors import UsageError
from aces_ci.grading.grader import needs_judge
from aces_ci.llm.client import Models
from aces_ci.results.report import LiveResult, TrialSummary
from aces_ci.trials import archive
from aces_ci.trials.experiment import Exam, Experiment, exams_of
from aces_ci.trials.marking import mark
from aces_ci.trials.store import Store
from aces_ci.trials.subject import Subject

AT_ONCE = 24


async def regrade(subject: Subject, stored: LiveResult, folder: Path, models: Models, store: Store) -> Experiment:
    if subject.problem:
        raise UsageError(subject.problem)
    ran = {case.id: case for case in stored.cases}
    exams = exams_of(subject)
    same = [exam for exam in exams if exam.id in ran and ran[exam.id].prompt == exam.case.prompt]
    experiment = Experiment(subject, stored.agent, stored.model, stored.workspace, stored.neighbours, same)
    experiment.rounds = stored.rounds
    if any(needs_judge(exam.case, exam.mode) for exam in same):
        experiment.judge = models.judge(subject.settings)
    graded = {exam.id for exam in same}
    if unseen := [exam.id for exam in exams if exam.id not in graded and exam.version.can_earn(exam.case)]:
        experiment.rounds = 0
        experiment.stopped = f"The stored run has no trials of {', '.join(unseen)}. `aces-ci run` makes only those."
    elif not stored.rounds:
        experiment.stopped = " ".join(stored.reasons)
    if stored.change:
        experiment.notes.append("The comparison with the previous version is not graded again.")
    room = asyncio.Semaphore(subject.settings.concurrency or AT_ONCE)

    async def grade_again(exam: Exam, before: TrialSummary) -> None:
        async with room:
            trial = archive.load(folder, before.id) if before.id else None
            after = TrialSummary(arm=before.arm, round=before.round, lost=before.lost or "Its trajectory is missing.")
            if trial:
                after = await mark(experiment, exam, before.arm, before.round, trial, store, reused=True)
                if subject.settings.output:
                    archive.save(subject.settings.output, trial)
            exam.trials[before.arm, before.round] = after

    wanted = [(exam, trial) for exam in same for trial in ran[exam.id].trials if trial.round <= experiment.rounds]
    await asyncio.gather(*(grade_again(exam, trial) for exam, trial in wanted if trial.arm != "previous"))
    return experiment
