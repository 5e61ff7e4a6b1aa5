"""Grades one outcome against its case. It never learns the arm."""

from collections.abc import Sequence

from aces_ci.errors import TrialLost
from aces_ci.evals.case import Case, GradingMode
from aces_ci.grading import accuracy, behavior_check, goal_accuracy
from aces_ci.grading.attempt import Attempt
from aces_ci.grading.earning import counts_in_task, passes_unanswered
from aces_ci.grading.evidence import blind_evidence, sighted_evidence
from aces_ci.grading.judge import BLIND, SIGHTED, Answer, Answers, put_questions
from aces_ci.grading.scores import mean_of, summary_of
from aces_ci.grading.security import security, security_events
from aces_ci.grading.skill_efficiency import skill_efficiency
from aces_ci.grading.skill_execution import left_alone, skill_execution
from aces_ci.llm.model import Model
from aces_ci.results.trial import METRICS, Grade, Score, TrialOutput, Usage
from aces_ci.skills.skill import Bundle


def needs_judge(case: Case, mode: GradingMode = "default") -> bool:
    return mode != "custom_only" and (_reference_is_judged(case) or any(c.type == "prose" for c in case.checks))


async def grade(
    case: Case,
    skill: Bundle,
    outcome: TrialOutput,
    judge: Model | None,
    *,
    mode: GradingMode = "default",
    neighbours: Sequence[str] = (),
    explicit_only: bool = False,
) -> Grade:
    """Raises `TrialLost` if the judge is unusable."""
    attempt = Attempt(case, skill, outcome, neighbours, explicit_only)
    activity = attempt.activity
    answers, usage = await _consult(attempt, judge) if needs_judge(case, mode) else ({}, Usage())
    checks = [] if mode == "custom_only" else behavior_check.check_results(attempt, answers)
    fair = [result for check, result in zip(case.checks, checks, strict=False) if counts_in_task(check)]
    events = security_events(attempt)
    scores = {
        "security": security(events),
        "skill_execution": skill_execution(attempt),
        "skill_efficiency": skill_efficiency(attempt),
        "accuracy": accuracy.accuracy(attempt, answers),
        "goal_accuracy": goal_accuracy.goal_accuracy(answers),
        "behavior_check": behavior_check.behavior_check(checks),
    }
    scores["composite"] = summary_of({name: scores[name] for name in METRICS})
    scores["outcome"] = summary_of({name: scores[name] for name in ("accuracy", "goal_accuracy")})
    scores["task"] = summary_of(
        {
            "accuracy": accuracy.judged_accuracy(answers) if case.reference_fair else None,
            "goal_accuracy": scores["goal_accuracy"] if case.reference_fair else None,
            "fair checks": behavior_check.behavior_check(fair),
            "custom": _custom(outcome.custom, mode),
        }
    )
    if case.activation == "forbidden":
        untouched = left_alone(attempt) if attempt.activation == "forbidden" else None
        scores["control"] = summary_of({"task": scores["task"], "left alone": untouched})
    scores |= {f"custom:{name}": score for name, score in outcome.custom.items()}
    return Grade(
        scores={name: score for name, score in scores.items() if score},
        checks=checks,
        loaded_skills=None if activity.inline or activity.guessed else list(attempt.loads),
        events=events,
        judge=judge.name if judge and answers else None,
        usage=usage,
    )


def _reference_is_judged(case: Case) -> bool:
    """Whether the judge is asked about the reference. Typed checks that say what success is leave it a description."""
    if not case.reference:
        return False
    counted = [check for check in case.checks if counts_in_task(check)]
    if not counted or any(check.type == "prose" for check in case.checks):
        return True
    # Checks that an empty answer would pass do not say what success is. A negative control has no lift to earn.
    return case.reference_fair and case.activation != "forbidden" and all(map(passes_unanswered, counted))


async def _consult(attempt: Attempt, judge: Model | None) -> tuple[Answers, Usage]:
    case = attempt.case
    if judge is None:
        raise TrialLost(f"Case {case.id} has a reference or prose checks, so it needs a judge.")
    on_reference = accuracy.QUESTIONS | goal_accuracy.QUESTIONS if _reference_is_judged(case) else {}
    blind = behavior_check.questions(attempt, sighted=False)
    sighted = behavior_check.questions(attempt, sighted=True)
    # A reference that only says that the skill was used cannot be judged with that hidden.
    blind, sighted = (on_reference | blind, sighted) if case.reference_fair else (blind, on_reference | sighted)
    answers: dict[str, Answer] = {}
    usage = Usage()
    for view, evidence, questions in ((BLIND, blind_evidence, blind), (SIGHTED, sighted_evidence, sighted)):
        if questions:
            given, spent = await put_questions(judge, view, evidence(attempt), questions, case.judge_params)
            answers |= given
            usage += spent
    return answers, usage


def _custom(scores: dict[str, Score], mode: GradingMode) -> Score | None:
    """A grader's `overall` counts in place of the defaults, or when it gives nothing else."""
    named = [score for name, score in scores.items() if name != "overall"]
    if mode == "custom_only" and not scores:
        raise TrialLost("The custom grader gave no score.")
    return scores["overall"] if "overall" in scores and (mode == "custom_only" or not named) else mean_of(named)
