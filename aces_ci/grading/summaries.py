"""The scores that sum up a grade, and how a check that was not decided is kept out of them in every arm."""

from collections.abc import Iterable

from aces_ci.evals.case import Case
from aces_ci.grading.behavior_check import behavior_check
from aces_ci.grading.earning import counts_in_task
from aces_ci.grading.scores import summary_of
from aces_ci.results.trial import METRICS, Grade, Score

ORDER = (*METRICS, "composite", "outcome", "task", "control")
UNDECIDED_ELSEWHERE = "Not decided, because another arm's file could not be shown in this round."


def with_summaries(case: Case, grade: Grade) -> Grade:
    """Sets every score that depends on the checks."""
    scores: dict[str, Score | None] = {name: grade.scores.get(name) for name in ORDER}
    scores["behavior_check"] = behavior_check(grade.checks)
    scores["composite"] = summary_of({name: scores[name] for name in METRICS})
    scores["outcome"] = summary_of({name: scores[name] for name in ("accuracy", "goal_accuracy")})
    scores["task"] = _task(case, grade)
    if case.activation == "forbidden":
        scores["control"] = summary_of({"task": scores["task"], "left alone": scores["skill_execution"]})
    scores |= {name: score for name, score in grade.scores.items() if name not in ORDER}
    return grade.model_copy(update={"scores": {name: score for name, score in scores.items() if score}})


def on_common_checks(case: Case, grade: Grade, same_round: Iterable[Grade]) -> Grade:
    """Leaves out each check that any arm could not decide in this round. A mean over other checks would be no pair."""
    undecided = {check.text for other in same_round for check in other.checks if check.passed is None}
    dropped = {check.text for check in grade.checks if check.text in undecided and check.passed is not None}
    if not dropped:
        return grade
    change = {"passed": None, "reason": UNDECIDED_ELSEWHERE}
    checks = [check.model_copy(update=change) if check.text in dropped else check for check in grade.checks]
    return with_summaries(case, grade.model_copy(update={"checks": checks}))


def _task(case: Case, grade: Grade) -> Score | None:
    """Returns the mean of what both arms can earn."""
    parts: dict[str, Score | None] = {name: Score(value=value) for name, value in grade.task_parts.items()}
    fair = [result for check, result in zip(case.checks, grade.checks, strict=False) if counts_in_task(check)]
    return summary_of(parts | {"fair checks": behavior_check(fair)})
