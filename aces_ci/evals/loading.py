"""From a skill to its suite."""

from collections.abc import Callable
from dataclasses import replace

from aces_ci.errors import UsageError
from aces_ci.evals.case import Case, Suite
from aces_ci.evals.dialects import CHECK_KEYS, HEADER_KEYS, CaseReader, labels_name_skills, lists_files, names_for
from aces_ci.evals.documents import (
    TRIGGER_FILE,
    TRIGGER_LISTS,
    Entry,
    has_suite,
    holds_cases,
    locate,
    names_in,
    read_entries,
    read_text,
    shown,
)
from aces_ci.evals.environment import Surroundings, TaskSource, read_toml
from aces_ci.evals.fairness import Fairness
from aces_ci.evals.inputs import InputReader
from aces_ci.settings import Settings
from aces_ci.skills.skill import Skill

MAX_CASES = 1_000


def load_suite(skill: Skill, settings: Settings) -> Suite | None:
    """None where the skill has no cases. Raises `UsageError`, with the file, the case and the fix, for a mistake."""
    if not has_suite(skill):
        return None
    folder, files = locate(skill)
    present = names_in(folder, skill)
    entries = [entry for file in files for entry in read_entries(file, skill)]
    name = shown(files[0] if len(files) == 1 else folder, skill)
    if len(entries) > MAX_CASES:
        raise UsageError(f"{name}: it has {len(entries):,} cases, and a suite may have {MAX_CASES:,}. Keep the best.")

    header = {key: value for entry in entries for key, value in entry.header.items() if key not in HEADER_KEYS}
    unread = [f"`{k}`" for k, v in header.items() if holds_cases(v) or (v and k in (*TRIGGER_LISTS, *CHECK_KEYS))]
    unread += [file for file in present if TRIGGER_FILE.fullmatch(file) and f"{folder}/{file}" not in files]
    advice = "Move what should count into the suite's cases."
    warnings = [f"{name}: nothing in {', '.join(unread)} is run or checked. {advice}"] if unread else []
    inputs = InputReader(skill, folder, files)
    surroundings = Surroundings(skill, folder, inputs, warnings.append)
    config = surroundings.config()
    environment = surroundings.environment(config)
    picks_files = any(map(lists_files, entries))
    names, fairness = names_for(skill, entries), Fairness(skill)
    by_name = labels_name_skills(entries, names)
    reader = CaseReader(skill, names, by_name, "files" in present, picks_files, environment.workdir, fairness, inputs)
    cases = [
        _read_case(reader, entry, case_id, warnings.append)
        for entry, case_id in zip(entries, case_ids(entries, skill), strict=True)
    ]
    source = config.harbor.task_source if config else "auto"
    cases = _with_harbor_tasks(cases, f"{folder}/harbor", source, skill, warnings.append)
    if not cases:
        return None
    return Suite(
        file=name,
        cases=tuple(cases),
        environment=environment,
        grader=surroundings.grader(config),
        settings=surroundings.settings(config, settings) if config else {},
        warnings=tuple(warnings),
        ignored_fields=tuple(header),
    )


def case_ids(entries: list[Entry], skill: Skill) -> list[str]:
    """A case with no id goes by its name, or else by its position."""
    written: dict[str, Entry] = {}
    for number, entry in enumerate(entries, 1):
        case_id = entry.fields.get("id")
        if isinstance(case_id, bool | list | dict):
            raise UsageError(f"{shown(entry.file, skill)}: case {number}: `id` must be text or a number.")
        if case_id not in (None, "") and written.setdefault(str(case_id), entry) is not entry:
            raise UsageError(f"{shown(entry.file, skill)}: case {case_id}: two cases have this id. Change one.")
    ids = []
    for number, entry in enumerate(entries, 1):
        case_id = entry.fields.get("id")
        if case_id in (None, ""):
            case_id = str(entry.fields.get("name") or number)
            while written.setdefault(case_id, entry) is not entry:
                case_id = f"{case_id}-{number}"
        ids.append(str(case_id))
    return ids


def _read_case(reader: CaseReader, entry: Entry, case_id: str, warn: Callable[[str], None]) -> Case:
    def at(message: object) -> str:
        return f"{shown(entry.file, reader.skill)}: case {case_id}: {message}."

    try:
        return reader.read(entry, case_id, lambda message: warn(at(message)))
    except ValueError as error:
        raise UsageError(at(error)) from None


def _with_harbor_tasks(
    cases: list[Case], folder: str, source: TaskSource, skill: Skill, warn: Callable[[str], None]
) -> list[Case]:
    written = {case.id: case for case in cases}
    tasks: dict[str, Case] = {}
    for name in names_in(folder, skill) if source != "evals_json" else ():
        task, file = f"{folder}/{name}", f"{folder}/{name}/task.toml"
        if "task.toml" not in names_in(task, skill):
            continue
        metadata = read_toml(file, skill).get("metadata")
        case_id = str(metadata.get("entry_id", name) if isinstance(metadata, dict) else name)
        if case_id in tasks:
            raise UsageError(f"{shown(file, skill)}: two tasks have the id {case_id}. Change one `entry_id`.")
        if source == "auto" and case_id in written:
            warn(f"{shown(task, skill)}: case {case_id} runs in its place. Set `harbor.task_source` to choose.")
            continue
        prompt = read_text(f"{task}/instruction.md", skill)
        case = written.get(case_id) or Case(case_id, prompt)
        tasks[case_id] = replace(case, prompt=prompt, harbor_task=skill.root / task, inputs={}, withheld=(), missing=())
    if source != "native_harbor":
        return [*cases, *tasks.values()]
    if not tasks:
        raise UsageError(f"{shown(folder, skill)}: `task_source: native_harbor` needs tasks here. Add one.")
    return list(tasks.values())


def eval_changes(before: Suite | None, after: Suite | None) -> list[str]:
    """How a change altered the skill's own exam, in sentences for its reviewer."""
    if before and not after:
        return [f"All evals were removed ({len(before.cases)} of them)."]
    remaining = {case.id: case for case in after.cases} if after else {}
    earlier = before.cases if before else ()
    # Matching on the prompt first keeps renumbered cases from all looking changed.
    successors = {}
    for same in (
        lambda a, b: (a.id, a.prompt) == (b.id, b.prompt),
        lambda a, b: a.prompt == b.prompt,
        lambda a, b: a.id == b.id,
    ):
        for old in earlier:
            if old.id not in successors and (new := next((c for c in remaining.values() if same(old, c)), None)):
                successors[old.id] = remaining.pop(new.id)
    changes = []
    for old in earlier:
        if not (new := successors.get(old.id)):
            changes.append(f"Case {old.id} was removed.")
            continue
        if aspects := [name for name, value in _aspects(old).items() if _aspects(new)[name] != value]:
            changes.append(f"Case {new.id} has changed: {', '.join(aspects)}.")
        changes += _override_changes(old, new)
    for case in remaining.values():
        changes += _override_changes(None, case)
    if before and after:
        parts = {"custom grader": before.grader != after.grader, "environment": before.environment != after.environment}
        parts["workspace or time limits"] = before.settings != after.settings
        changes += [f"The suite's {name} changed." for name, changed in parts.items() if changed]
    return changes


def _aspects(case: Case) -> dict[str, object]:
    return {
        "prompt": case.prompt,
        "reference": case.reference,
        "checks": [(check.text, check.type, check.arguments) for check in case.checks],
        "activation": (case.activation, case.expected_script, case.acceptable_skills),
        "inputs": case.inputs,
        "tools or parameters": (case.tools, case.tool_choice, case.params, case.judge_params),
        "draft mark": case.draft,
    }


def _override_changes(old: Case | None, new: Case) -> list[str]:
    was = {check.text: check.fair_override for check in old.checks} if old else {}
    words = {True: "is now marked fair", False: "is now marked unfair", None: "is no longer marked fair or unfair"}
    return [
        f'Case {new.id}: the check "{check.text}" {words[check.fair_override]}.'
        for check in new.checks
        if check.fair_override != was.get(check.text)
    ]
