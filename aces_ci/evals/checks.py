"""Reads one check. Mistakes raise `ValueError`, and the caller adds where."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from aces_ci.evals.case import Check
from aces_ci.evals.check_types import (
    FORBIDDING_TYPES,
    PATH_KEYS,
    PLACES,
    SPELLINGS,
    TEXT_KEYS,
    VALUE_KEYS,
    describe_check,
    known_type,
    normal,
)
from aces_ci.evals.fairness import Fairness, SkillDependence
from aces_ci.evals.fields import Fields, as_list, as_whole_number, first_text, flag_field, is_number, text_field
from aces_ci.evals.polarity import confirm_fields, confirm_type, is_denial
from aces_ci.evals.tools import kind_of
from aces_ci.evals.typed_checks import compile_pattern, with_inputs
from aces_ci.files import Files
from aces_ci.settings import matches

PROSE_TYPES = ("prose", "semantic", "llm", "llm_rubric", "llm_judge", "rubric", "judge", "qualitative", "prompt")
OPPOSITES = {"contains_any": "not_contains", "contains": "not_contains", "regex": "not_regex"}


class ReadCheck(NamedTuple):
    check: Check
    warning: str | None = None


@dataclass(frozen=True)
class CheckReader:
    """Reads the checks of one case."""

    fairness: Fairness
    inputs: Files
    declared_tools: Collection[str]
    workdir: str
    prompt: str

    @cached_property
    def given(self) -> str:
        """The paths of the case's inputs, in lower case."""
        return " ".join(self.inputs).lower()

    def read(self, written: Any) -> ReadCheck:
        if isinstance(written, str) and written.strip():
            return ReadCheck(self._prose(written, None))
        if not isinstance(written, dict):
            raise ValueError("write it as a sentence, or as an object with `text` or `type`")
        override = flag_field(written, "fair")
        spelled = _type_as_spelled(written)
        sentence = first_text(written, *TEXT_KEYS)
        if not sentence and written.get("check") != spelled:
            sentence = first_text(written, "check")
        check_type = known_type(spelled)
        if not check_type:
            return self._read_sentence(written, spelled, sentence, override)
        try:
            return ReadCheck(self._typed(written, check_type, spelled, sentence, override))
        except ValueError as error:
            if not _can_be_judged(written, check_type, sentence):
                raise
            text = sentence if " " in sentence.strip() else f"{spelled}: {sentence}"
            return ReadCheck(self._prose(text, override), f"{error}. Until then the judge decides it from its text")

    def _read_sentence(self, written: Fields, spelled: str, sentence: str, override: bool | None) -> ReadCheck:
        unknown_type = bool(spelled) and normal(spelled) not in PROSE_TYPES
        if unknown_type and not sentence:
            raise ValueError(f"'{spelled}' is not a type of check. Use `text`, or one of: {', '.join(SPELLINGS)}")
        sentence = sentence or first_text(written, "value", "name")
        if not sentence:
            raise ValueError("it has no `text` and no `type`. In YAML, quote a sentence that holds a colon")
        if flag_field(written, "negate"):
            return ReadCheck(self._prose(f"Does not do this: {sentence}", override))
        confirm_fields(written, sentence)
        warning = None
        if unknown_type:
            confirm_type(spelled, sentence)
            if not written.keys().isdisjoint((*VALUE_KEYS, *PATH_KEYS)):
                warning = f"'{spelled}' is not a type of check, so the judge decides it from its text"
        return ReadCheck(self._prose(sentence, override), warning)

    def _prose(self, text: str, override: bool | None) -> Check:
        dependence = self.fairness.dependence(text, self.given, self.prompt)
        # An author who calls a sentence fair says that it is about the outcome, whatever its words suggest.
        if override and dependence == "needs_skill":
            dependence = "outcome"
        return _classified(text, "prose", {}, dependence, override)

    def _typed(self, written: Fields, check_type: str, spelled: str, sentence: str, override: bool | None) -> Check:
        check_type = _with_modifiers(check_type, written)
        flags = _flags(written, spelled)
        if check_type == "tool-order":
            arguments = {key: self._call(written.get(key)) for key in ("before", "after")}
        elif check_type.startswith("tool-"):
            arguments = self._tool_arguments(check_type, written, flags)
        elif check_type.startswith("file_"):
            arguments = self._file_arguments(spelled, written)
        else:
            arguments = self._text_arguments(check_type, spelled, written, flags) | _place_and_count(
                check_type, written
            )
        text = sentence or describe_check(check_type, arguments)
        if written.get("workspace") is True and "path" in arguments:
            arguments = with_inputs(Check("", check_type, arguments), self.inputs)
        elif check_type == "file_not_exists":
            arguments = self._asking_for_deletion(arguments)
        if check_type not in FORBIDDING_TYPES:
            confirm_fields(written, read=_keys_of_value(written, arguments))
        return _classified(text, check_type, arguments, self._dependence(check_type, arguments), override)

    def _asking_for_deletion(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Has a check that forbids an input read the whole workspace, since it can only mean that the input must go."""
        path = arguments["path"]
        at_any_depth = arguments | {"path": path if "/" in path else f"**/{path}"}
        widened = with_inputs(Check("", "file_not_exists", at_any_depth), self.inputs)
        return widened if widened["inputs"] else arguments

    def _path(self, written: Fields) -> str:
        return first_text(written, *PATH_KEYS).removeprefix(f"{self.workdir}/")

    def _file_arguments(self, spelled: str, written: Fields) -> Fields:
        path = self._path(written) or first_text(written, "value", "pattern")
        if not path:
            raise ValueError(f"`{spelled}` needs a `path`")
        return {"path": _as_glob(path)}

    def _text_arguments(self, check_type: str, spelled: str, written: Fields, flags: str) -> Fields:
        path = self._path(written)
        if not path and spelled.startswith("file"):
            raise ValueError(f"`{spelled}` needs a `path`")
        value = written.get(_value_key(written))
        values = [_literal(item) for item in as_list(value) or [None]]
        if check_type.endswith("regex"):
            for pattern in values:
                compile_pattern(pattern, flags)
        arguments: Fields = {"values": values}
        if path:
            arguments["path"] = _as_glob(path)
        if flags:
            arguments["flags"] = flags
        return arguments

    def _tool_arguments(self, check_type: str, written: Fields, flags: str) -> Fields:
        if check_type == "tool-call-count" and not first_text(written, "tool", "name"):
            return _bounds(written)
        tool = self._call(written)
        if check_type == "tool-call-count":
            return tool | _bounds(written)
        if check_type == "tool-called":
            has_bounds = "min" in written or "max" in written
            return tool | {"min": 1} | (_bounds(written) if has_bounds else {})
        if check_type == "tool-not-called":
            return tool | {"max": 0}
        return tool | _argument_sought(check_type, written, flags)

    def _call(self, written: Any) -> Fields:
        """Reads which calls count: a tool's name, or an object with that and perhaps a pattern for its arguments."""
        fields = written if isinstance(written, dict) else {"tool": written}
        name = first_text(fields, "tool", "name")
        if not name:
            raise ValueError("a check on calls needs the tool's `name`")
        call: Fields = {"name": name, "declared": name in self.declared_tools}
        if pattern := text_field(fields, "input_match"):
            compile_pattern(pattern)
            call["input_match"] = pattern
        return call

    def _dependence(self, check_type: str, arguments: Fields) -> SkillDependence:
        if check_type == "tool-order":
            both = [self._tool_dependence(call | {"min": 1}) for call in arguments.values()]
            return "needs_skill" if "needs_skill" in both else "outcome"
        if check_type.startswith("tool-"):
            return self._tool_dependence(arguments)
        return self._text_dependence(check_type, arguments)

    def _text_dependence(self, check_type: str, arguments: Fields) -> SkillDependence:
        if "path" in arguments or "in" in arguments or check_type in FORBIDDING_TYPES:
            return "outcome"
        own = [self.fairness.names_own_part(value, self.given) for value in arguments["values"]]
        needs_skill = all(own) if check_type == "contains_any" else any(own)
        return "needs_skill" if needs_skill else "outcome"

    def _tool_dependence(self, arguments: Fields) -> SkillDependence:
        if arguments.get("declared"):
            return "outcome"
        loads = kind_of(arguments.get("name", "")) == "load"
        sought = str(arguments.get("value", arguments.get("input_match", "")))
        if not loads and not self.fairness.names_own_part(sought, self.given):
            return "outcome"
        return "needs_skill" if "value" in arguments or arguments.get("min") else "avoids_skill"


def _classified(
    text: str, check_type: str, arguments: Fields, dependence: SkillDependence, override: bool | None
) -> Check:
    fair = dependence != "needs_skill" if override is None else override
    return Check(text, check_type, arguments, fair, override, about_skill=not fair or dependence != "outcome")


def _type_as_spelled(written: Fields) -> str:
    if spelled := first_text(written, "type"):
        return spelled
    # `check` holds the type in some suites, and the sentence in others.
    check = first_text(written, "check")
    names_type = known_type(check) or (check.isidentifier() and "assertion" in written)
    return check if names_type else ""


def _can_be_judged(written: Fields, check_type: str, sentence: str) -> bool:
    """Whether the sentence of a typed check says what should be true, so that the judge can stand in for code."""
    if not sentence:
        return False
    try:
        confirm_fields(written, sentence)
    except ValueError:
        return False
    if flag_field(written, "negate"):
        return is_denial(sentence)
    # A single word is shown to the judge with its type. A phrase may be the very text that is forbidden.
    return check_type not in FORBIDDING_TYPES or is_denial(sentence) or " " not in sentence.strip()


def _with_modifiers(check_type: str, written: Fields) -> str:
    if check_type == "contains" and "any" in (written.get("mode"), written.get("match")):
        check_type = "contains_any"
    if check_type == "tool-called" and written.get("max") == 0:
        check_type = "tool-not-called"
    if not flag_field(written, "negate"):
        return check_type
    if check_type not in OPPOSITES:
        raise ValueError("`negate` goes only with sentences, `contains` and `regex`. Use the opposite type")
    return OPPOSITES[check_type]


def _flags(written: Fields, spelled: str) -> str:
    flags = str(written.get("flags") or "")
    if "icontains" in spelled or flag_field(written, "ignore_case") or flag_field(written, "case_sensitive") is False:
        flags += "i"
    return flags


def _place_and_count(check_type: str, written: Fields) -> Fields:
    """Reads what a check on text may add: where it looks, and how many times its pattern is to match."""
    arguments: Fields = {}
    if written.get("in") not in (None, "answer", "output", "response"):
        if str(written["in"]) not in PLACES or first_text(written, *PATH_KEYS):
            raise ValueError(f"`in` must be one of {', '.join(PLACES)}, and does not go with a `path`")
        arguments["in"] = written["in"]
    if "times" in written:
        arguments["times"] = as_whole_number(written["times"])
        if check_type != "regex" or arguments["times"] is None:
            raise ValueError("`times` goes only with `regex`, and must be a whole number")
    return arguments


def _as_glob(path: str) -> str:
    try:
        matches([path], "")
    except ValueError:
        raise ValueError(f"'{path}' is not a valid glob. Write it as in .gitignore, with forward slashes") from None
    return path


def _value_key(written: Fields) -> str:
    return next((key for key in VALUE_KEYS if written.get(key) is not None), "value")


def _keys_of_value(written: Fields, arguments: Fields) -> list[str]:
    """Lists the keys that hold what a check looks for, where "no" is a text like any other."""
    if "values" in arguments:
        return [_value_key(written), *filter(known_type, written)]
    return ["value"] if "value" in arguments else []


def _bounds(written: Fields) -> Fields:
    bounds = {key: as_whole_number(written[key]) for key in ("min", "max") if written.get(key) is not None}
    if not bounds or None in bounds.values():
        raise ValueError("a count of calls needs a whole number in `min` or `max`")
    return bounds


def _argument_sought(check_type: str, written: Fields, flags: str) -> Fields:
    key = "pattern" if check_type == "tool-arg-matches" else "value"
    if not first_text(written, "path") or key not in written:
        raise ValueError(f"`{check_type}` needs the argument's `path` and a `{key}`")
    value = written[key] if check_type == "tool-arg-equals" else _literal(written[key])
    if check_type == "tool-arg-matches":
        compile_pattern(value, flags)
    return {"path": written["path"], "value": value, "flags": flags}


def _literal(value: Any) -> str:
    if is_number(value) or (isinstance(value, str) and value):
        return str(value)
    raise ValueError("it needs a `value` to look for, as text in quotes")
