"""Has the judge grade an empty answer, since no pattern knows every sentence that saying nothing would pass."""

from collections.abc import Collection

from aces_ci.evals.case import Case
from aces_ci.grading import behavior_check
from aces_ci.grading.earning import only_saying
from aces_ci.grading.judge import BLIND, put_questions
from aces_ci.grading.judge_view import blind_view
from aces_ci.grading.trial_facts import TrialFacts
from aces_ci.llm.model import Model
from aces_ci.record import digest
from aces_ci.results.trial import CheckResult, Grade, Usage
from aces_ci.skills.skill import Bundle

EARNS_NOTHING = "An empty answer passes it too, so it earns no lift by itself."


async def checks_passed(case: Case, skill: Bundle, judge: Model) -> tuple[list[int], Usage]:
    """Returns the numbers of the prose checks that an empty answer passes, and what asking cost."""
    trial = TrialFacts(case, skill, only_saying(""))
    questions = behavior_check.questions(trial, sighted=False)
    if not questions:
        return [], Usage()
    answers, usage = await put_questions(judge, BLIND, blind_view(trial), questions, case.judge_params)
    return [int(key.removeprefix("check_")) for key, answer in answers.items() if answer.yes], usage


def case_key(case: Case) -> str:
    """Digests what the judge is shown of a case."""
    return digest(case.prompt, case.turns, case.reference, case.checks, case.judge_params)


def with_checks_marked(given: Grade, numbers: Collection[int], usage: Usage) -> Grade:
    """Marks the checks that an empty answer passes, and adds what finding them cost."""
    checks = [_marked(result) if number in numbers else result for number, result in enumerate(given.checks, 1)]
    return given.model_copy(update={"checks": checks, "usage": given.usage + usage})


def _marked(result: CheckResult) -> CheckResult:
    if not result.passed:
        return result
    return result.model_copy(update={"passes_unanswered": True, "reason": f"{result.reason} {EARNS_NOTHING}"})
