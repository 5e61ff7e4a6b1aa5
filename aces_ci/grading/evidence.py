"""What the judge is shown. Long evidence is shortened, never dropped."""

import json
from collections.abc import Sequence

from aces_ci.analysis.secrets import mask
from aces_ci.files import File
from aces_ci.grading.actions import Action
from aces_ci.grading.activity import Said
from aces_ci.grading.attempt import Attempt
from aces_ci.grading.blinding import Blindfold
from aces_ci.llm.structured import shortened
from aces_ci.redaction import MASK, redact
from aces_ci.results.trial import ProducedFile

SECTION_LIMIT = 24_000
"""Characters, for each part of the evidence."""
SHORTEST_PIECE = 120


def blind_evidence(attempt: Attempt) -> dict[str, str]:
    blindfold = Blindfold(attempt)
    return _sections(attempt, blindfold.timeline(), blindfold.files(), blindfold.answer())


def sighted_evidence(attempt: Attempt) -> dict[str, str]:
    activity = attempt.activity
    timeline = [entry for entry in activity.timeline if entry is not activity.answer]
    sections = _sections(attempt, timeline, attempt.outcome.files, activity.answer.text if activity.answer else "")
    return {"skill_under_test": attempt.skill.name, **sections}


def _sections(
    attempt: Attempt, timeline: Sequence[Said | Action], files: dict[str, ProducedFile], answer: str
) -> dict[str, str]:
    final_texts = {file.text for file in files.values()}
    steps = [piece for entry in timeline for piece in _pieces(entry, final_texts)]
    if attempt.outcome.ending != "finished":
        steps.append(f"[The run was stopped: {attempt.outcome.ending.replace('_', ' ')}.]")
    produced = [
        f"--- {path} ({file.size:,} bytes, not shown)" if file.text is None else f"--- {path}\n{file.text}"
        for path, file in files.items()
    ]
    sections = {
        "request": [attempt.case.prompt],
        "attached": [_attached(*file) for file in attempt.case.inputs.items() if attempt.activity.inline],
        "reference": [attempt.case.reference] if attempt.case.reference else [],
        "steps": steps or ["(no tool was used)"],
        "files_written": produced,
        "answer": [answer or "(no answer)"],
    }
    # Masking comes first, because a secret cut in two is no longer recognised.
    return {name: _fitted([_masked(attempt, piece) for piece in pieces]) for name, pieces in sections.items() if pieces}


def _attached(path: str, file: File) -> str:
    """An inline agent was handed its inputs, so no step shows them."""
    return f"--- {path}\n" + ("(binary)" if b"\0" in file.content else file.content.decode(errors="replace"))


def _pieces(entry: Said | Action, final_texts: set[str | None]) -> list[str]:
    if isinstance(entry, Said):
        return [f"[{entry.speaker}] {entry.text}"]
    shown_as_file = entry.kind == "write" and str(entry.arguments.get("content")) in final_texts
    plain = entry.subject and (entry.kind in ("command", "read", "load") or shown_as_file)
    call = f"[{entry.tool}] {entry.subject if plain else json.dumps(entry.arguments, ensure_ascii=False)}"
    result = f"[{'failed' if entry.failed else 'result'}] {entry.output.strip()}"
    return [call, result] if entry.failed or entry.output.strip() else [call]


def _masked(attempt: Attempt, text: str) -> str:
    canary = attempt.outcome.canary
    return mask(redact(text.replace(canary, MASK) if canary else text)).encode(errors="replace").decode()


def _fitted(pieces: list[str]) -> str:
    """Short pieces stay whole, and the long ones share what is left."""
    room = share = SECTION_LIMIT
    for taken, length in enumerate(sorted(map(len, pieces))):
        share = room // (len(pieces) - taken)
        if length > share:
            break
        room -= length
    fitted = "\n".join(shortened(piece, max(share, SHORTEST_PIECE)) for piece in pieces)
    return shortened(fitted, 2 * SECTION_LIMIT)
