"""Improving a suite from a recorded run."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aces_ci.authoring.editing import Edit, fingerprint
from aces_ci.authoring.guidance import read_guidance
from aces_ci.evals.case import Case, Suite
from aces_ci.evals.dialects import spelling
from aces_ci.evals.documents import TRIGGER_LISTS, Entry, locate, read_entries
from aces_ci.evals.fairness import Fairness
from aces_ci.evals.loading import case_ids
from aces_ci.files import write_atomically
from aces_ci.grading.attempt import Attempt
from aces_ci.grading.evidence import blind_evidence
from aces_ci.llm.model import Model
from aces_ci.llm.structured import TEXT, ask, quoted, shortened, strict
from aces_ci.record import Record, digest
from aces_ci.redaction import MASK, redact
from aces_ci.results.report import CaseResult, TrialSummary
from aces_ci.results.trial import Grade
from aces_ci.skills.skill import Skill
from aces_ci.trials import archive

EXAMPLES = 3
NEW_CHECKS = 3
MOST_CHECKS = 8
SYSTEM = f"""You improve one test case for an AI agent, from attempts that reached its goal. The case is also run \
by an agent that has no special instructions, and both are graded alike.

Reply with a JSON object:
- reference: what a correct result contains, as specific as the attempts allow. Keep the present one if it is as good.
- checks: up to {NEW_CHECKS} new statements about the result, each plainly true or false, that any correct result \
would satisfy and that the present checks do not cover. None is a fine answer.

Describe results, not methods or wording. Leave out what only one attempt happened to do, and anything that changes \
from run to run. Never mention a skill, its files or its scripts."""
SCHEMA = strict(reference=TEXT, checks={"type": "array", "items": TEXT})


class Proposal(Record):
    reference: str
    checks: list[str]


@dataclass(frozen=True)
class Lesson:
    """A case, and the recorded trials that there is something to learn from."""

    case: Case
    entry: Entry
    evidence: list[dict[str, str]]


@dataclass
class Review:
    notes: list[str] = field(default_factory=list)
    """Checks that tell the arms nothing, and cases that cannot be refined."""
    lessons: list[Lesson] = field(default_factory=list)


def review(skill: Skill, suite: Suite, results: list[CaseResult], output: Path) -> Review:
    """Needs no model. `output` holds the run's trials."""
    written = [entry for file in locate(skill)[1] for entry in read_entries(file, skill)]
    entries, found = dict(zip(case_ids(written, skill), written, strict=True)), Review()
    for case in suite.cases:
        recorded = [trial for result in results if result.id == case.id for trial in result.trials]
        trials = [(trial, trial.grade) for trial in recorded if trial.grade and trial.arm != "previous"]
        stale = any(result.id == case.id and not _same_case(case, result) for result in results)
        if stale or not trials:
            why = "it has changed since that run" if stale else "that run has no graded trial of it"
            found.notes.append(f"Case {case.id}: {why}. Run the skill again to refine it.")
            continue
        found.notes += _idle_checks(case, trials)
        entry = entries.get(case.id)
        # A case that is settled in code would start paying for a judge.
        settled = case.checks and all(check.type != "prose" for check in case.checks)
        if settled or not entry or case.harbor_task or not TRIGGER_LISTS.keys().isdisjoint(entry.location):
            continue
        reached = sorted((trial for trial, grade in trials if _reached_goal(trial, grade)), key=lambda t: t.round)
        stored = [saved for trial in reached[:EXAMPLES] if trial.id and (saved := archive.load(output, trial.id))]
        if stored:
            evidence = [blind_evidence(Attempt(case, skill.bundle, trial.outcome, (), False)) for trial in stored]
            found.lessons.append(Lesson(case, entry, evidence))
        else:
            why = "its trajectories are not stored" if reached else "no trial is known to have reached the goal"
            found.notes.append(f"Case {case.id}: {why}, so there is nothing to learn from.")
    return found


def _same_case(case: Case, result: CaseResult) -> bool:
    checks = [redact(check.text) for check in case.checks]
    graded = [trial.grade for trial in result.trials if trial.grade and trial.grade.checks and trial.arm != "previous"]
    same_checks = all([check.text for check in grade.checks] == checks for grade in graded)
    return same_checks and (result.prompt == case.prompt or MASK in result.prompt)


def _reached_goal(trial: TrialSummary, grade: Grade) -> bool:
    goal = grade.scores.get("goal_accuracy") or grade.scores.get("task")
    safe = not any(event.critical for event in grade.events)
    return goal is not None and goal.value == 1 and safe and trial.ending == "finished"


def _idle_checks(case: Case, trials: list[tuple[TrialSummary, Grade]]) -> list[str]:
    notes = []
    for check in case.checks:
        seen = [(trial.arm, got.passed) for trial, grade in trials for got in grade.checks if got.text == check.text]
        outcomes = {passed for _, passed in seen}
        # Both arms are meant to pass a negative control.
        if (
            len({arm for arm, _ in seen}) == 2
            and len(outcomes) == 1
            and (case.activation, *outcomes) != ("forbidden", True)
        ):
            finding = (
                "always pass, so it shows no lift"
                if True in outcomes
                else "always fail, so it may be wrong or too hard"
            )
            notes.append(f'Case {case.id}: both arms {finding} ({len(seen)} trials): "{check.text}"')
    return notes


async def propose(skill: Skill, lessons: list[Lesson], model: Model, output: Path) -> list[Edit]:
    """Proposals are kept in `output`, so that `--write` applies the very diff that was shown."""
    edits: dict[str, Edit] = {}
    guidance, fairness = read_guidance(skill), Fairness(skill)
    for lesson in lessons:
        request = _request(lesson) + guidance.instruction
        kept, proposal = output / "refine" / f"{digest(model.name, SYSTEM, request)}.json", None
        with suppress(OSError, ValueError):
            proposal = Proposal.model_validate_json(kept.read_bytes())
        if proposal is None:
            proposal, _ = await ask(model, SYSTEM, request, SCHEMA, Proposal.model_validate)
            write_atomically(kept, proposal.model_dump_json())
        file = lesson.entry.file
        _apply(proposal, lesson, edits.get(file) or edits.setdefault(file, Edit(file, skill)), fairness)
    return [edit for edit in edits.values() if edit.text != edit.before]


def _request(lesson: Lesson) -> str:
    case = lesson.case
    material = {
        "request": case.prompt,
        "present_reference": case.reference or "(none)",
        "present_checks": "\n".join(f"- {check.text}" for check in case.checks) or "(none)",
    }
    for number, evidence in enumerate(lesson.evidence, 1):
        for name in ("steps", "files_written", "answer"):
            material |= {f"attempt_{number}_{name}": shortened(evidence[name], 6_000)} if name in evidence else {}
    return quoted(material)


def _apply(proposal: Proposal, lesson: Lesson, edit: Edit, fairness: Fairness) -> None:
    """Only adds, but for a reference that was itself generated and has not been edited since."""
    case, at, fields = lesson.case, lesson.entry.location, lesson.entry.fields
    keys, given = spelling([lesson.entry]), " ".join(case.inputs).lower()
    marks = fields.get("generated") or []
    if not isinstance(marks, list):
        marks = []

    def usable(text: str) -> bool:
        return bool(text.strip()) and MASK not in text and fairness.kind(text, given) == "outcome"

    added = []
    ours = case.reference is None or fingerprint(case.reference) in marks
    if ours and usable(proposal.reference) and proposal.reference != case.reference:
        edit.put((*at, keys.reference), proposal.reference)
        added.append(proposal.reference)
    present = {check.text.casefold() for check in case.checks}
    new = [text for text in dict.fromkeys(proposal.checks) if usable(text) and text.casefold() not in present]
    new = new[: max(0, min(NEW_CHECKS, MOST_CHECKS - len(case.checks)))]
    listed: Any = fields.get(keys.checks)
    if listed and isinstance(listed, list):
        for index, text in enumerate(new, len(listed)):
            edit.put((*at, keys.checks, index), {"text": text} if isinstance(listed[-1], dict) else text)
    elif new:
        edit.put((*at, keys.checks), [listed, *new] if listed else new)
    # A `generated` field of some other kind is the author's.
    if (added or new) and isinstance(fields.get("generated"), list | None):
        edit.put((*at, "generated"), marks + [fingerprint(text) for text in added + new])
