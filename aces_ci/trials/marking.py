"""Grades a trial, asking the judge only what it has not already answered about that trial."""

import time
from dataclasses import replace

from aces_ci.errors import TrialLost
from aces_ci.grading.grader import grade
from aces_ci.llm.client import identity
from aces_ci.llm.model import Model, Reply, Request
from aces_ci.record import digest
from aces_ci.results.report import TrialSummary
from aces_ci.results.trial import Arm, Trial, Usage
from aces_ci.trials.experiment import Exam, Experiment
from aces_ci.trials.store import Store


class RememberingJudge:
    """Replies are kept per trial. Sharing them between equal trajectories would hide the judge's own noise."""

    def __init__(self, judge: Model, experiment: Experiment, trial: Trial, store: Store) -> None:
        self.name = judge.name
        self.new_replies: dict[str, str] = {}
        self._judge = judge
        self._experiment = experiment
        self._trial = trial
        self._store = store

    async def complete(self, request: Request) -> Reply:
        request = replace(request, params=self._experiment.settings.judge_params | request.params)
        key = f"judge:{self._trial.id}:{digest(identity(self._judge), request)}"
        if (text := self._store.get(key)) is not None:
            return Reply(text, usage=Usage())
        reply = await self._judge.complete(request)
        self._experiment.spent += reply.usage
        self.new_replies[key] = reply.text
        return reply


async def mark(
    experiment: Experiment, exam: Exam, arm: Arm, round_number: int, trial: Trial, store: Store, reused: bool
) -> TrialSummary:
    outcome, skill = trial.outcome, experiment.graded_as(exam, arm)
    summary = TrialSummary(
        arm=arm,
        round=round_number,
        id=trial.id,
        ending=outcome.ending,
        blocked_hosts=outcome.blocked_hosts,
        reused=reused,
        age_seconds=max(0, round(time.time() - trial.finished_at)) if reused else 0,
        seconds=outcome.seconds,
        usage=outcome.usage,
    )
    others = [member.skill.name for member in experiment.target.members if member is not exam.version and exam.current]
    judge = RememberingJudge(experiment.judge, experiment, trial, store) if experiment.judge else None
    try:
        summary.grade = await grade(
            exam.case,
            skill.bundle,
            outcome,
            judge,
            mode=exam.mode,
            neighbours=experiment.neighbours + others,
            explicit_only=skill.explicit_only,
        )
    except TrialLost as error:
        summary.lost = str(error)
    else:
        # Only replies that led to a grade are kept, so that a bad minute of the judge's is not for ever.
        if judge and judge.new_replies:
            store.put(judge.new_replies)
    return summary
