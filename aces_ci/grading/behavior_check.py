"""`behavior_check`: the share of a case's checks that pass."""

import json
from collections.abc import Sequence

from aces_ci.evals.case import Case, Check
from aces_ci.evals.typed_checks import decide_check
from aces_ci.grading.attempt import Attempt
from aces_ci.grading.judge import Answers
from aces_ci.redaction import redact
from aces_ci.results.trial import CheckResult, Score
from aces_ci.scans.secrets import mask


def questions(case: Case, *, sighted: bool) -> dict[str, str]:
    """The prose checks that need to see the skill, or the ones that must not."""
    return {
        f"check_{number}": f"Does this hold? {json.dumps(mask(redact(check.text)), ensure_ascii=False)}"
        for number, check in enumerate(case.checks, 1)
        if check.type == "prose" and sighted == (check.about_skill or not check.fair)
    }


def check_results(attempt: Attempt, answers: Answers) -> list[CheckResult]:
    def result(number: int, check: Check) -> CheckResult:
        if check.type != "prose":
            return decide_check(check, attempt.outcome)
        answer = answers[f"check_{number}"]
        return CheckResult(text=check.text, passed=answer.yes, fair=check.fair, reason=answer.reason)

    return [result(number, check) for number, check in enumerate(attempt.case.checks, 1)]


def behavior_check(results: Sequence[CheckResult]) -> Score | None:
    if not results:
        return None
    passed = sum(result.passed for result in results)
    return Score(value=passed / len(results), evidence=[f"{passed} of {len(results)} checks passed."])
