"""Tells the cases that `generate` wrote from those that a person has edited since."""

from typing import Any

from aces_ci.evals.case import Case
from aces_ci.evals.fields import without
from aces_ci.record import digest


def fingerprint(value: Any) -> str:
    """Marks a text in a case's `generated` list. Once a person edits the text it no longer matches, and is theirs."""
    return digest(value)[:8]


def is_generated(case: Case) -> bool:
    """Whether the reference and every check bear a mark, and no marked text has been changed or removed."""
    marks = case.authored.get("generated")
    # `refine` marks what it adds to a person's case too, and only `generate` gives a bucket.
    if not marks or not isinstance(marks, list) or "bucket" not in case.authored:
        return False
    if case.draft:
        return marks == [fingerprint(without(case.authored, "generated"))]
    answers = [check.text for check in case.checks]
    if case.reference:
        answers.append(case.reference)
    needed = set(map(fingerprint, answers))
    possible = needed | set(map(fingerprint, (case.prompt, case.reference or "", *case.turns, *case.setup)))
    return needed <= set(map(str, marks)) <= possible
