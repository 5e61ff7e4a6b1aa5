"""Says why a skill did not win a case, and what to edit."""

from collections import Counter
from typing import NamedTuple

from aces_ci.evals.case import Case
from aces_ci.grading.earning import earned_task_scores
from aces_ci.grading.skill_execution import NEVER_RAN, UNMENDED
from aces_ci.results.report import Diagnosis
from aces_ci.results.trial import Grade
from aces_ci.skills.skill import Bundle

TIE = 1e-9
QUOTE_LIMIT = 160


class _Pair(NamedTuple):
    own: Grade
    baseline: Grade
    lift: float


def diagnose(case: Case, skill: Bundle, pairs: list[tuple[Grade, Grade]]) -> Diagnosis | None:
    """Returns None where the skill wins, or ties with nothing left to gain. The with-skill grade comes first."""
    if case.activation == "forbidden":
        return _diagnose_control(case, skill, _control_pairs(pairs))
    return _diagnose_task(case, skill, _task_pairs(case, pairs))


def _control_pairs(pairs: list[tuple[Grade, Grade]]) -> list[_Pair]:
    return [
        _Pair(own, baseline, own.scores["control"].value - baseline.scores["control"].value)
        for own, baseline in pairs
        if "control" in own.scores and "control" in baseline.scores
    ]


def _task_pairs(case: Case, pairs: list[tuple[Grade, Grade]]) -> list[_Pair]:
    graded = [(own, baseline) for own, baseline in pairs if "task" in own.scores and "task" in baseline.scores]
    earned = earned_task_scores(case, [own for own, _ in graded], [baseline for _, baseline in graded])
    return [
        _Pair(own, baseline, score - baseline.scores["task"].value)
        for (own, baseline), score in zip(graded, earned, strict=True)
    ]


def _diagnose_control(case: Case, skill: Bundle, pairs: list[_Pair]) -> Diagnosis | None:
    lost = _losses(pairs) > _wins(pairs)
    if not _had_choice(pairs):
        return _false_trigger(case, "made the answer worse") if lost else None
    if used := sum(_triggered(skill, pair.own) for pair in pairs):
        return _false_trigger(case, f"was used in {used} of {len(pairs)} trials")
    return _unstable("The skill was not the cause: the agent's own results vary here.") if lost else None


def _diagnose_task(case: Case, skill: Bundle, pairs: list[_Pair]) -> Diagnosis | None:
    if sum(pair.lift for pair in pairs) > TIE or all(pair.own.scores["task"].value == 1 for pair in pairs):
        return None
    if _had_choice(pairs) and (unfound := _unfound(case, skill, pairs)):
        return unfound
    wins = _wins(pairs)
    losses = _losses(pairs)
    if wins and losses:
        return _unstable(f"The skill won {wins} and lost {losses} of {len(pairs)} pairs.")
    return _misused(case, min(pairs, key=lambda pair: pair.lift))


def _wins(pairs: list[_Pair]) -> int:
    return sum(pair.lift > TIE for pair in pairs)


def _losses(pairs: list[_Pair]) -> int:
    return sum(pair.lift < -TIE for pair in pairs)


def _had_choice(pairs: list[_Pair]) -> bool:
    return all(pair.own.loaded_skills is not None for pair in pairs)


def _triggered(skill: Bundle, grade: Grade) -> bool:
    # A negative control also counts a script that was run without loading the skill.
    execution = grade.scores.get("skill_execution")
    return (execution is not None and execution.value == 0) or skill.name in (grade.loaded_skills or ())


def _false_trigger(case: Case, how: str) -> Diagnosis:
    return Diagnosis(
        kind="false_trigger",
        detail=f"The skill {how} for a request that it should leave alone.",
        advice=f"Narrow `description` in SKILL.md, and say that it is not for requests like {_quoted(case.prompt)}.",
    )


def _unfound(case: Case, skill: Bundle, pairs: list[_Pair]) -> Diagnosis | None:
    loads = [pair.own.loaded_skills or [] for pair in pairs]
    used = sum(skill.name in loaded for loaded in loads)
    if used == len(pairs):
        return None
    request = _quoted(case.prompt)
    if used:
        return Diagnosis(
            kind="unstable",
            detail=f"The agent loaded the skill in only {used} of {len(pairs)} trials.",
            advice=f"Make `description` in SKILL.md name requests like {request} outright.",
        )
    detail = f"The agent loaded the skill in none of {len(pairs)} trials."
    advice = f"Agents choose by `description` in SKILL.md. Say there that it is for requests like {request}"
    if rivals := Counter(name for loaded in loads for name in loaded):
        rival = max(rivals, key=rivals.__getitem__)
        detail += f" It chose {rival} instead."
        advice += f", and how it differs from {rival}"
    return Diagnosis(kind="never_found", detail=detail, advice=f"{advice}.")


def _unstable(detail: str) -> Diagnosis:
    advice = "Compare a winning trial with a losing one, then tighten the step or the check that they read differently."
    return Diagnosis(kind="unstable", detail=detail, advice=advice)


def _misused(case: Case, worst: _Pair) -> Diagnosis:
    lost = worst.lift < -TIE
    missteps = [line for line in _evidence(worst.own, "skill_execution") if line.startswith((NEVER_RAN, UNMENDED))]
    judged = _evidence(worst.own, "goal_accuracy") + _evidence(worst.own, "accuracy")
    symptoms = [*missteps, *_failed_checks(worst), *(line for line in judged if ": no." in line)]
    result = "worse than" if lost else "no better than"
    return Diagnosis(
        kind="misused" if lost or missteps else "unsolved",
        detail=" ".join([f"With the skill the agent did {result} without.", *symptoms[:2]]),
        advice=_advice(case, missteps, lost=lost),
    )


def _evidence(grade: Grade, metric: str) -> list[str]:
    return grade.scores[metric].evidence if metric in grade.scores else []


def _failed_checks(pair: _Pair) -> list[str]:
    """Describes the fair checks that failed, first those that the baseline passed."""
    passed_without = {check.text for check in pair.baseline.checks if check.passed}
    failed = [check for check in pair.own.checks if check.fair and check.passed is False]
    failed.sort(key=lambda check: check.text not in passed_without)
    return [f"Failed {_quoted(check.text)}: {check.reason}" for check in failed]


def _advice(case: Case, missteps: list[str], *, lost: bool) -> str:
    if any(line.startswith(NEVER_RAN) for line in missteps):
        return f"Put the exact command for {case.expected_script} early in SKILL.md, and say that it must be run."
    if missteps:
        return "A command failed for good. Fix it or its script, or say in SKILL.md what to do when it fails."
    if lost:
        return "The baseline did better, so look in SKILL.md for an instruction or fact that is wrong or out of date."
    return "Neither arm solves this. Add what is missing to SKILL.md, or correct the case."


def _quoted(text: str) -> str:
    """Gives the text on one line, in double quotes. Those inside it become single ones."""
    line = " ".join(text.split()).replace('"', "'")
    return f'"{line}"' if len(line) <= QUOTE_LIMIT else f'"{line[:QUOTE_LIMIT]}..."'
