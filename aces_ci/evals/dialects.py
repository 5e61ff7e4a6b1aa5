"""Reading one case, whichever tool it was written for. Mistakes raise `ValueError`, and the caller adds where."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json

from aces_ci.evals.case import Case, Check
from aces_ci.evals.checks import CheckReader, spread
from aces_ci.evals.documents import PROMPT_KEYS, TRIGGER_FILE, Entry, names_in
from aces_ci.evals.fairness import Fairness
from aces_ci.evals.inputs import InputReader, Inputs
from aces_ci.results.trial import Activation
from aces_ci.skills.skill import Skill

if TYPE_CHECKING:
    from aces_ci.llm.model import Tool

REFERENCE_KEYS = ("ground_truth", "expected_output", "reference", "expected_answer", "expected")
CHECK_KEYS = (
    *("expected_behavior", "assertions", "expectations", "checks", "expected_behaviors", "expected_behaviour"),
    *("rubric", "criteria", "tool_assertions"),
)
# Some authors list exact texts here and some list ideas, so the judge decides.
TOPIC_KEYS = tuple(f"{must}_{verb}" for must in ("must", "must_not") for verb in ("include", "mention", "have"))
# Other tools keep checks of their own kinds here too, so one that cannot be read does not stop the suite.
LOOSE_CHECK_KEYS = (
    *("expect", "assert", "graders", "scorers", "evaluation_criteria", "success_criteria", "pass_criteria"),
    *("must_contain", "must_not_contain", *TOPIC_KEYS),
)
FILE_KEYS = ("files", "input_files", "workspace_files")
SETUP_KEYS = ("setup", "environment", "agent_environment")
TRIGGER_KEYS = ("should_trigger", "expect_activation")
LABEL_KEYS = ("expected_activation", "expected_trigger", "should_activate")
YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False, "not": False}
TRIGGER_WORDS = {"trigger": True, "should_trigger": True, "no_trigger": False, "should_not_trigger": False}
ALTERNATE_KEYS = ("acceptable_skills", "acceptable_alternates")
CASE_KEYS = frozenset(
    {*PROMPT_KEYS, *REFERENCE_KEYS, *CHECK_KEYS, *LOOSE_CHECK_KEYS, *FILE_KEYS, *TRIGGER_KEYS, *ALTERNATE_KEYS}
    | {"id", "name", "expected_skill", "expected_script", "tools", "tool_choice", "params", "draft"}
    | {"bucket", "generated"}
)
HEADER_KEYS = frozenset({"$schema", "skill_name", "skill", "schema_version", "version", "defaults"})
EMPTY: tuple[Any, ...] = (None, "", [], {})
KINDS = {str: "text", bool: "true or false", dict: "an object", list: "a list"}


class CaseReader(NamedTuple):
    """Reads the cases of one suite."""

    skill: Skill
    names: frozenset[str]
    """What the suite calls the skill."""
    labels_name_skills: bool
    has_fixtures: bool
    any_lists_files: bool
    workdir: str
    fairness: Fairness
    inputs: InputReader

    def read(self, entry: Entry, case_id: str, warn: Callable[[str], None]) -> Case:
        fields = understood(entry)
        if self.labels_name_skills and isinstance(fields.get("expected_activation", False), str | None):
            fields.setdefault("expected_skill", fields.pop("expected_activation"))
        prompt = field(fields, str, *PROMPT_KEYS)
        if not prompt or not prompt.strip():
            raise ValueError("it has no prompt. Add `prompt` (or `question`) with what the user asks")
        defaults = field(entry.header, dict, "defaults") or {}
        written_tools = field(fields, list, "tools")
        offered = (field(defaults, list, "tools") or []) if written_tools is None else written_tools
        tools = tuple(_tool(tool) for tool in offered if not isinstance(tool, str))
        inputs = self._inputs(fields, posixpath.dirname(entry.file), prompt)
        given = " ".join(inputs.files).lower()
        reader = CheckReader(self.fairness, given, [tool.name for tool in tools], self.workdir, warn)
        checks = _checks(fields, reader)
        reference = _reference(fields)
        alternates = _alternates(fields)
        activation, expected_skill = self._activation(fields, alternates)
        ignored = tuple(key for key in fields if key not in CASE_KEYS or _outranked(key, fields))
        for key in ignored:
            if key in CASE_KEYS:
                warn(f"`{key}` is ignored, because the case has another spelling of it. Join the two")
            elif (meant := _meant(str(key))) and meant not in fields:
                warn(f"`{key}` is ignored. It looks like a misspelling of `{meant}`")
        return Case(
            id=case_id,
            prompt=prompt,
            reference=reference,
            reference_fair=not (reference and self.fairness.only_says_it_was_used(reference)),
            checks=tuple(checks),
            activation=activation,
            expected_skill=expected_skill,
            expected_script=field(fields, str, "expected_script") or None,
            acceptable_skills=alternates,
            inputs=inputs.files,
            withheld=tuple(dict.fromkeys(inputs.withheld)),
            missing=tuple(inputs.missing),
            tools=tools,
            tool_choice=_tool_choice(fields.get("tool_choice")),
            params=_params(defaults, "target") | (field(fields, dict, "params") or {}),
            judge_params=_params(defaults, "judge"),
            draft=bool(field(fields, bool, "draft")),
            authored=entry.fields,
            ignored_fields=ignored,
        )

    def _inputs(self, fields: dict[str, Any], beside: str, prompt: str) -> Inputs:
        setups = [fields[key] for key in SETUP_KEYS if isinstance(fields.get(key), dict)]
        written = [source[key] for source in (fields, *setups) for key in FILE_KEYS if key in source]
        if any(setup.get("copy_test_files") is True for setup in setups):
            here = posixpath.relpath(f"/{beside}", f"/{self.skill.location}")
            written.append([{"source": f"{here}/{name}", "path": name} for name in names_in(beside, self.skill)])
        listed: list[Any] = []
        for files in filter(None, written):
            by_path = isinstance(files, dict) and "path" not in files
            listed += [{"path": path, "content": text} for path, text in files.items()] if by_path else _as_list(files)
        # The paper's format gives `evals/files/` to a case that lists nothing; the others list what they need.
        if not written and ("question" in fields or not self.any_lists_files) and self.has_fixtures:
            return self.inputs.fixtures(prompt, self.workdir)
        if not listed:
            return Inputs()
        return self.inputs.for_case(listed, prompt, self.workdir, beside)

    def _activation(self, fields: dict[str, Any], alternates: tuple[str, ...]) -> tuple[Activation, str | None]:
        should_trigger, named = field(fields, bool, *TRIGGER_KEYS), field(fields, str, "expected_skill")
        other = named if named and named not in self.names else None
        if should_trigger is False:
            return "forbidden", other
        if should_trigger or (named and not other):
            return "expected", self.skill.name
        if "expected_skill" not in fields or self.names.intersection(alternates):
            return "unlabelled", other
        return "forbidden", other


def understood(entry: Entry) -> dict[str, Any]:
    """The case's fields, with camelCase, nesting and labels of activation turned into the keys that are read."""
    fields: dict[str, Any] = {}
    for key, value in entry.fields.items():
        snake = key if key.islower() else re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
        fields[snake if snake in CASE_KEYS and snake not in entry.fields else key] = value
    for key, inner in {"input": (*PROMPT_KEYS[:2], "files"), "expect": TRIGGER_KEYS, "expected": TRIGGER_KEYS}.items():
        if isinstance(value := fields.get(key), dict) and (lifted := [k for k in inner if k in value.keys() - fields]):
            fields |= {k: value[k] for k in lifted} | {key: {k: value[k] for k in value if k not in lifted}}
    # A label of activation is no reference: the judge would be asked whether the answer says "no_trigger".
    for key in [key for key in (*LABEL_KEYS, "expected_match", "expected", "expect") if key in fields]:
        word = "_".join(str(fields[key]).lower().replace("-", " ").split(maxsplit=3))
        is_label = key in LABEL_KEYS or TRIGGER_FILE.match(posixpath.basename(entry.file))
        if (triggers := TRIGGER_WORDS.get(word, YES_OR_NO.get(word) if is_label else None)) is not None:
            del fields[key]
            fields.setdefault("should_trigger", triggers)
        elif is_label and key == "expected" and re.fullmatch(r"[\w-]+", str(fields[key]), re.ASCII):
            fields.setdefault("expected_activation", fields.pop(key))
    return fields


def labels_name_skills(entries: list[Entry], names: frozenset[str]) -> bool:
    """Unless one label is this skill's name, a word such as `explicit` would be taken for another skill."""
    return any(str(understood(entry).get("expected_activation")) in names for entry in entries)


class Spelling(NamedTuple):
    prompt: str
    reference: str
    checks: str


def spelling(entries: list[Entry]) -> Spelling:
    """The keys that these cases use, for writing more like them."""

    # Writing to a key that holds an object or a label of activation would change what the author meant by it.
    taken = {key for e in entries for key, value in e.fields.items() if isinstance(value, dict)}
    taken |= {key for e in entries for key in e.fields.keys() - understood(e)}

    def used(keys: Sequence[str], default: str) -> str:
        keys = [key for key in keys if key not in taken]
        filled = (key for entry in entries for key in keys if entry.fields.get(key) not in EMPTY)
        present = (key for entry in entries for key in keys if key in entry.fields)
        return next(filled, None) or next(present, keys[0] if default in taken and keys else default)

    prompt = used(PROMPT_KEYS, "question")
    index = 0 if prompt == "question" else 1
    prose_keys = [key for key in CHECK_KEYS if key != "tool_assertions"]
    return Spelling(prompt, used(REFERENCE_KEYS, REFERENCE_KEYS[index]), used(prose_keys, CHECK_KEYS[index]))


def lists_files(entry: Entry) -> bool:
    """Whether the case picks its inputs from the repository."""
    return any(isinstance(item, str) for key in FILE_KEYS for item in _as_list(entry.fields.get(key)))


def names_for(skill: Skill, entries: list[Entry]) -> frozenset[str]:
    """A suite that only ever expects one skill is about that skill, though it has been renamed since."""
    names = {skill.name, skill.folder.name}
    names |= {name for e in entries for key in ("skill_name", "skill") if isinstance(name := e.header.get(key), str)}
    expected = {name for e in entries if isinstance(name := understood(e).get("expected_skill"), str) and name}
    return frozenset(names | expected if len(expected) == 1 else names)


def field(fields: dict[str, Any], kind: type, *keys: str) -> Any:
    """The value under the first spelling that is present."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            if not isinstance(value, kind):
                raise ValueError(f"`{key}` must be {KINDS[kind]}")
            return value
    return None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _checks(fields: dict[str, Any], reader: CheckReader) -> list[Check]:
    """Suites that serve two tools repeat their checks under both spellings."""
    seen: list[Any] = []
    checks = []
    for key in filter(fields.get, (*CHECK_KEYS, *LOOSE_CHECK_KEYS)):
        new = [one for one in _listed_under(key, fields[key]) if one not in seen]
        for number, written in enumerate(new, len(seen) + 1):
            try:
                checks.append(reader.read(written, number))
            except ValueError as error:
                if key in CHECK_KEYS:
                    raise ValueError(f"check {number}: {error}") from None
                reader.warn(f"check {number}, in `{key}`, is left out: {error}")
        seen += new
    return checks


def _listed_under(key: str, value: Any) -> list[Any]:
    if key in TOPIC_KEYS:
        demand = f"The answer {key.replace('_', ' ')}"
        return [f"{demand}: {one}" if type(one) in (str, int) else {key: one} for one in _as_list(value)]
    return spread([{key: value}] if key.startswith("must_") else value)


def _outranked(key: str, fields: dict[str, Any]) -> bool:
    """Whether a prompt or a reference is not read, because an earlier spelling says something else."""
    keys = next((keys for keys in (PROMPT_KEYS, REFERENCE_KEYS) if key in keys), ())
    values = [fields[name] for name in keys if fields.get(name) not in EMPTY]
    return fields[key] in values and fields[key] != values[0]


def _reference(fields: dict[str, Any]) -> str | None:
    value = next((fields[key] for key in REFERENCE_KEYS if fields.get(key) not in EMPTY), "")
    if not isinstance(value, str):
        value = to_json(value).decode()
    return value if value.strip() else None


def _alternates(fields: dict[str, Any]) -> tuple[str, ...]:
    names = []
    for item in _as_list(next((fields[key] for key in ALTERNATE_KEYS if fields.get(key)), [])):
        text = field(item, str, "name", "skill", "expected_skill") if isinstance(item, dict) else item
        if not isinstance(text, str):
            raise ValueError("`acceptable_skills` must be a list of skill names")
        names += text.replace(",", " ").split()
    return tuple(names)


def _tool(written: Any) -> "Tool":
    from aces_ci.llm.model import Tool

    function = written.get("function", written) if isinstance(written, dict) else None
    if not isinstance(function, dict) or not field(function, str, "name"):
        raise ValueError('write each of `tools` as {"type": "function", "function": {"name": "..."}}')
    parameters = field(function, dict, "parameters", "input_schema") or Tool("").parameters
    return Tool(function["name"], field(function, str, "description") or "", parameters)


def _tool_choice(written: Any) -> str | None:
    choice = _tool(written).name if isinstance(written, dict) else written
    if not isinstance(choice, str | None):
        raise ValueError("`tool_choice` must be auto, none, required, or a function")
    return choice


def _params(defaults: dict[str, Any], role: str) -> dict[str, Any]:
    return field(field(defaults, dict, role) or {}, dict, "params") or {}


@lru_cache(maxsize=256)
def _meant(key: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(key[:100], CASE_KEYS, n=1, cutoff=0.9)), None)
