"""Writing cases for a skill, in the paper's four buckets."""

import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from pydantic import Field

from aces_ci.authoring.editing import Edit, fingerprint
from aces_ci.authoring.guidance import Guidance, read_guidance
from aces_ci.errors import UsageError
from aces_ci.evals.dialects import field, names_for, spelling, understood
from aces_ci.evals.documents import FOLDER_FILES, PROMPT_KEYS, Entry, Location, case_list, locate, parse, read_entries
from aces_ci.evals.fairness import Fairness
from aces_ci.evals.loading import case_ids
from aces_ci.llm.model import Model
from aces_ci.llm.structured import TEXT, ask, quoted, shortened, strict
from aces_ci.record import Record
from aces_ci.settings import Settings
from aces_ci.skills.layout import SUITE_SUFFIXES
from aces_ci.skills.skill import SKILL_FILE, Skill

BUCKETS = {
    "explicit": "a request that names the skill",
    "implicit": "a request for what the skill does, without its name or the wording of its description",
    "contextual": "a request that needs the skill, inside a longer, realistic situation with unrelated detail",
    "negative": "a near miss that the skill should stay out of, such as a neighbouring skill's job",
}
CASES_PER_CALL = 8
SYSTEM = """You write test cases for an Agent Skill. Each case is run twice, by an agent that has the skill and by one \
that does not, and the two results are graded alike. A good case shows whether the skill improves the result.

For each case give:
- prompt: what a real user would type. It is complete, needs no follow-up and no network, and does not give away \
the answer. Where it needs data, put small text files in `files` and name them by path in the prompt.
- reference: what a correct result contains. Use only facts from the skill or from your files.
- checks: two to four statements about the result, each plainly true or false. An agent that had never heard of the \
skill must be able to pass them by doing the job well. Never ask that the skill or its files be read, cited or run, \
and spell out a rule instead of pointing to it.
- behaviours: the numbers of the author's behaviours that apply to this case, if any are listed.
- files: objects with a relative `path` and a `content`; often none.

Make the cases differ from each other and from the existing ones, and favour what an agent is likely to get wrong \
without the skill. Reply with one JSON object that has a key for each case asked for."""


CASE_SCHEMA = strict(
    prompt=TEXT,
    reference=TEXT,
    checks={"type": "array", "items": TEXT},
    behaviours={"type": "array", "items": {"type": "integer"}},
    files={"type": "array", "items": strict(path=TEXT, content=TEXT)},
)


class Input(Record):
    path: str = Field(pattern=r"^(\./)?(\.?\w[\w. -]*/)*\.?\w[\w. -]*$", max_length=200)
    content: str


class Written(Record):
    prompt: str = Field(pattern=r"\S")
    reference: str
    checks: list[str]
    behaviours: list[int] = []
    files: list[Input] = []


@dataclass(frozen=True)
class Slot:
    bucket: str
    question: str | None = None
    """The author's own, which is used word for word."""


async def generate(
    skill: Skill, settings: Settings, wanted: int, model: Model | None, neighbours: Sequence[Skill]
) -> tuple[Edit, int]:
    """Brings the suite up to `wanted` cases, with drafts if there is no model. Also returns how many it adds."""
    edit, entries, at = _destination(skill, settings)
    guidance, keys = read_guidance(skill), spelling(entries)
    drafts = [entry for entry in entries if model and _is_untouched_draft(entry.fields)]
    kept = [entry for entry in entries if entry not in drafts]
    prompts = [field(understood(entry), str, *PROMPT_KEYS) for entry in kept]
    slots = _slots(guidance, kept, prompts, max(wanted - len(kept), len(drafts)))
    cases = await _write_cases(skill, slots, guidance, prompts, model, neighbours) if model else _skeleton(slots)

    used = {number for slot, case in cases if slot.bucket != "negative" for number in case.behaviours}
    taken = set(case_ids(kept, skill))
    # Beside a second name, the one that the suite has for a renamed skill would make its cases negative controls.
    names, expected = names_for(skill, kept), (str(understood(entry).get("expected_skill")) for entry in kept)
    own_name = next((name for name in expected if name in names), skill.name)
    places = [entry.location for entry in drafts] + [(*at, len(entries) + index) for index in range(len(cases))]
    for (slot, case), place in zip(cases, places, strict=False):
        negative = slot.bucket == "negative"
        # A behaviour that the model placed nowhere goes everywhere: the author's word is never dropped.
        authors = [text for n, text in enumerate(guidance.behaviours, 1) if n in case.behaviours or n not in used]
        case_id = next(name for number in count(1) if (name := f"{slot.bucket}-{number}") not in taken)
        taken.add(case_id)
        fields: dict[str, Any] = {
            "id": case_id,
            "bucket": slot.bucket,
            keys.prompt: case.prompt,
            "expected_skill": None if negative else own_name,
            keys.reference: case.reference,
            keys.checks: list(dict.fromkeys(([] if negative else authors) + case.checks)),
            "files": [file.model_dump() for file in case.files],
        }
        if model:
            fields["generated"] = [fingerprint(text) for text in (case.reference, *case.checks) if text not in authors]
        else:
            fields["draft"] = True
            fields["generated"] = [fingerprint(fields)]
        edit.put(place, fields)
    return edit, len(cases)


def _destination(skill: Skill, settings: Settings) -> tuple[Edit, list[Entry], Location]:
    """The file that cases are added to, the cases in it, and where its list is."""
    folder, files = locate(skill)
    if settings.evals and not skill.outside_suite and not files:
        folder = posixpath.normpath(settings.evals.replace("{name}", skill.folder.name))
    file = folder if folder.endswith(SUITE_SUFFIXES) else f"{folder}/evals.json"
    if files and not (files[0] == skill.outside_suite or posixpath.basename(files[0]).lower() in FOLDER_FILES):
        raise UsageError(f"{skill.path}: a new evals.json would hide the present cases. Gather them in one first.")
    edit = Edit(files[0] if files else file, skill)
    if parse(edit.text, edit.name) is None:
        as_json = json.dumps({"skill_name": skill.name, "evals": []}, indent=2, ensure_ascii=False)
        start = as_json if edit.name.lower().endswith(".json") else "evals:"
        edit.text = f"{edit.text.rstrip()}\n{start}\n".lstrip()
    at = case_list(parse(edit.text, edit.name))
    entries = read_entries(files[0], skill) if files else []
    if at is None:
        raise UsageError(f'{edit.name}: there is no list to add cases to. Put what it holds in {{"evals": [...]}}.')
    return edit, entries, at


def _is_untouched_draft(fields: dict[str, Any]) -> bool:
    return fields.get("generated") == [fingerprint({key: value for key, value in fields.items() if key != "generated"})]


def _slots(guidance: Guidance, kept: list[Entry], prompts: list[str], room: int) -> list[Slot]:
    """The author's questions come first, whatever the room. The emptiest bucket gets each place that is left."""
    asked = {question: negative for question, negative in guidance.questions.items() if question not in prompts}
    slots = [Slot("negative" if negative else "author", question) for question, negative in asked.items()]
    filled = [entry.fields.get("bucket") for entry in kept]
    for _ in range(room - len(slots)):
        buckets = filled + [slot.bucket for slot in slots]
        # Where only one place is left it goes to a negative control, which authors seldom write.
        last = len(slots) == room - 1 and "negative" not in buckets and len(buckets) > 2
        slots.append(Slot("negative" if last else min(BUCKETS, key=buckets.count)))
    return slots


def _skeleton(slots: list[Slot]) -> list[tuple[Slot, Written]]:
    reference, check = "TODO: what a correct result contains", "TODO: something that is true of a good result"
    return [
        (slot, Written(prompt=slot.question or f"TODO: {BUCKETS[slot.bucket]}", reference=reference, checks=[check]))
        for slot in slots
    ]


async def _write_cases(
    skill: Skill, slots: list[Slot], guidance: Guidance, existing: list[str], model: Model, neighbours: Sequence[Skill]
) -> list[tuple[Slot, Written]]:
    fairness, cases = Fairness(skill), []
    prompts = list(existing)
    for start in range(0, len(slots), CASES_PER_CALL):
        batch = {f"case_{number}": slot for number, slot in enumerate(slots[start : start + CASES_PER_CALL], start + 1)}

        def read(reply: Any, batch: dict[str, Slot] = batch) -> list[tuple[Slot, Written]]:
            return [(slot, _accepted(reply.get(key), key, slot, skill, fairness)) for key, slot in batch.items()]

        request = _request(skill, batch, guidance, prompts, neighbours)
        written, _ = await ask(model, SYSTEM, request, strict(**dict.fromkeys(batch, CASE_SCHEMA)), read)
        for slot, case in written:
            if slot.question or case.prompt not in [*prompts, *guidance.questions]:
                prompts.append(case.prompt)
                cases.append((slot, case))
    return cases


def _request(
    skill: Skill, batch: dict[str, Slot], guidance: Guidance, prompts: list[str], neighbours: Sequence[Skill]
) -> str:
    others = {path: file for path, file in skill.bundle.files.items() if path != SKILL_FILE}
    pages = [
        f"--- {path}\n{file.content.decode(errors='replace')}" for path, file in others.items() if path.endswith(".md")
    ]
    material = {
        "skill": shortened(skill.text, 40_000),
        "skill_files": shortened("\n".join(others), 3_000),
        "skill_references": shortened("\n".join(shortened(page, 6_000) for page in pages), 30_000),
        "neighbouring_skills": "\n".join(
            f"- {other.name}: {shortened(other.description, 600)}" for other in neighbours
        ),
        "existing_prompts": shortened("\n".join(f"- {shortened(prompt, 300)}" for prompt in prompts), 10_000),
    }
    asked = [
        f"- {key}: the author's prompt, unchanged: {json.dumps(slot.question, ensure_ascii=False)}"
        + " The skill should stay out of it." * (slot.bucket == "negative")
        if slot.question
        else f"- {key}: {BUCKETS[slot.bucket]}"
        for key, slot in batch.items()
    ]
    behaviours = "".join(f"\n{number}. {text}" for number, text in enumerate(guidance.behaviours, 1))
    return (
        quoted({name: text for name, text in material.items() if text})
        + "\n\nWrite these cases:\n"
        + "\n".join(asked)
        + (f"\n\nThe author's behaviours:{behaviours}" if behaviours else "")
        + guidance.instruction
    )


def _accepted(reply: Any, key: str, slot: Slot, skill: Skill, fairness: Fairness) -> Written:
    """Keeps only what a baseline could pass. Raises `ValueError` to have the model try again."""
    if not isinstance(reply, dict):
        raise ValueError(f"{key} is missing")
    case = Written.model_validate(reply | ({"prompt": slot.question} if slot.question else {}))
    given = " ".join(file.path for file in case.files).lower()
    case.checks = [check for check in case.checks if check.strip() and fairness.kind(check, given) == "outcome"]
    if not case.checks and (not case.reference.strip() or fairness.only_says_it_was_used(case.reference)):
        raise ValueError(f"{key} has no check that an agent without the skill could pass")
    if slot.bucket != "explicit" and not slot.question and "-" in skill.name and skill.name in case.prompt:
        raise ValueError(f"the prompt of {key} must not name the skill")
    return case
