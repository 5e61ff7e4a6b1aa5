"""Why a skill did not win a case, and what to edit."""

from collections import Counter

from aces_ci.evals.case import Case
from aces_ci.grading.skill_execution import NEVER_RAN, UNMENDED
from aces_ci.results.report import Diagnosis
from aces_ci.results.trial import Grade
from aces_ci.skills.skill import Bundle

TIE = 1e-9
QUOTE_LIMIT = 160


def diagnose(case: Case, skill: Bundle, pairs: list[tuple[Grade, Grade]]) -> Diagnosis | None:
    """None where the skill wins, or ties with nothing left to gain. The with-skill grade comes first."""
    metric = "control" if case.activation == "forbidden" else "task"
    pairs = [pair for pair in pairs if all(metric in grade.scores for grade in pair)]
    own = [grade for grade, _ in pairs]
    deltas = [grade.scores[metric].value - other.scores[metric].value for grade, other in pairs]
    wins, losses = sum(delta > TIE for delta in deltas), sum(delta < -TIE for delta in deltas)
    has_choice = all(grade.loaded_skills is not None for grade in own)
    used = sum(_used(case, skill, grade) for grade in own) if has_choice else len(own)
    request = f'"{_brief(case.prompt)}"'
    if case.activation == "forbidden":
        if used and (has_choice or losses > wins):
            how = f"was used in {used} of {len(own)} trials" if has_choice else "made the answer worse"
            return Diagnosis(
                kind="false_trigger",
                detail=f"The skill {how} for a request that it should leave alone.",
                advice=f"Narrow `description` in SKILL.md, and say that it is not for requests like {request}.",
            )
        return _unstable("The skill was not the cause: the agent's own results vary here.") if losses > wins else None
    if sum(deltas) > TIE or all(grade.scores[metric].value == 1 for grade in own):
        return None
    if not used:
        instead = Counter(name for grade in own for name in grade.loaded_skills or ()).most_common(1)
        rival = f" It chose {instead[0][0]} instead." if instead else ""
        return Diagnosis(
            kind="never_found",
            detail=f"The agent loaded the skill in none of {len(own)} trials.{rival}",
            advice=f"Agents choose by `description` in SKILL.md. Say there that it is for requests like {request}"
            + (f", and how it differs from {instead[0][0]}." if instead else "."),
        )
    if used < len(own):
        return Diagnosis(
            kind="unstable",
            detail=f"The agent loaded the skill in only {used} of {len(own)} trials.",
            advice=f"Make `description` in SKILL.md name requests like {request} outright.",
        )
    if wins and losses:
        return _unstable(f"The skill won {wins} and lost {losses} of {len(pairs)} pairs.")
    return _misused(case, *pairs[deltas.index(min(deltas))], lost=bool(losses))


def _used(case: Case, skill: Bundle, grade: Grade) -> bool:
    # A negative control also counts a script that was run without loading the skill.
    execution = grade.scores.get("skill_execution")
    triggered = case.activation == "forbidden" and execution is not None and execution.value == 0
    return triggered or skill.name in (grade.loaded_skills or ())


def _unstable(detail: str) -> Diagnosis:
    advice = "Compare a winning trial with a losing one, then tighten the step or the check that they read differently."
    return Diagnosis(kind="unstable", detail=detail, advice=advice)


def _misused(case: Case, grade: Grade, baseline: Grade, *, lost: bool) -> Diagnosis:
    def evidence(metric: str) -> list[str]:
        return grade.scores[metric].evidence if metric in grade.scores else []

    passed_without = {check.text for check in baseline.checks if check.passed}
    failed = [check for check in grade.checks if check.fair and not check.passed]
    failed.sort(key=lambda check: check.text not in passed_without)
    missteps = [line for line in evidence("skill_execution") if line.startswith((NEVER_RAN, UNMENDED))]
    verdicts = [line for line in evidence("goal_accuracy") + evidence("accuracy") if ": no." in line]
    symptoms = [*missteps, *(f'Failed "{_brief(check.text)}": {check.reason}' for check in failed), *verdicts]
    if any(line.startswith(NEVER_RAN) for line in missteps):
        advice = f"Put the exact command for {case.expected_script} early in SKILL.md, and say that it must be run."
    elif any(line.startswith(UNMENDED) for line in missteps):
        advice = "A command failed for good. Fix it or its script, or say in SKILL.md what to do when it fails."
    elif lost:
        advice = "The baseline did better, so look in SKILL.md for an instruction or fact that is wrong or out of date."
    else:
        advice = "Neither arm solves this. Add what is missing to SKILL.md, or correct the case."
    result = "worse than" if lost else "no better than"
    return Diagnosis(
        kind="misused" if lost or missteps else "unsolved",
        detail=" ".join([f"With the skill the agent did {result} without.", *symptoms[:2]]),
        advice=advice,
    )


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= QUOTE_LIMIT else f"{line[:QUOTE_LIMIT]}..."
