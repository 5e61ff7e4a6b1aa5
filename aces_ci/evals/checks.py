"""Reading one check, in any of its spellings. Mistakes raise `ValueError`, and the caller adds where."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from aces_ci.evals.case import Check
from aces_ci.evals.fairness import Fairness, Kind
from aces_ci.evals.tools import kind_of
from aces_ci.evals.typed_checks import compile_pattern, quote

SPELLINGS = {
    "contains": "contains_phrase contains_all substring substring_all includes must_contain icontains icontains_all",
    "contains_any": "substring_any icontains_any",
    "not_contains": "not_contains_phrase not_icontains absent absent_substring excludes must_not_contain contains_none",
    "equals": "exact exact_match",
    "regex": "contains_pattern contains_regex matches regex_match",
    "not_regex": "not_contains_pattern absent_regex not_matches",
    "file_exists": "",
    "file_not_exists": "file_absent",
    "tool-called": "tool_used",
    "tool-not-called": "",
    "tool-call-count": "",
    "tool-arg-equals": "",
    "tool-arg-contains": "",
    "tool-arg-matches": "",
}
TYPES = {word: name for name, others in SPELLINGS.items() for word in (name.replace("-", "_"), *others.split())}
SUBJECTS = ("output", "response", "content", "file")
PROSE_TYPES = ("prose", "semantic", "llm", "llm_rubric", "llm_judge", "rubric", "judge", "qualitative", "prompt")
TEXT_KEYS = ("text", "assertion", "criterion", "description", "expectation", "criteria", "statement", "assert")
VALUE_KEYS = (
    *("value", "values", "pattern", "patterns", "regex", "phrase", "phrases"),
    *("substring", "substrings", "needle", "needles", "terms", "keywords", "expected"),
)
PATH_KEYS = ("path", "file", "target_file")
NOT_LABELS = (*TEXT_KEYS, *PATH_KEYS, "type", "check", "value", "name", "pass", "fail", "poor", "without_skill")
WORDING = {
    "contains": "contains",
    "contains_any": "contains one of",
    "not_contains": "does not contain",
    "equals": "is exactly",
    "regex": "matches",
    "not_regex": "does not match",
}


class CheckReader(NamedTuple):
    """Reads the checks of one case."""

    fairness: Fairness
    given: str
    """The paths of the case's inputs, in lower case."""
    declared_tools: Collection[str]
    workdir: str
    warn: Callable[[str], None]

    def read(self, written: Any, number: int) -> Check:
        if isinstance(written, str) and written.strip():
            return _classified(written, "prose", {}, self.fairness.kind(written, self.given), None)
        if not isinstance(written, dict):
            raise ValueError("write it as a sentence, or as an object with `text` or `type`")
        override = written.get("fair")
        if not isinstance(override, bool | None):
            raise ValueError("`fair` must be true or false, without quotes")
        spelled = _type_as_spelled(written)
        text = _text(written, TEXT_KEYS) or ("" if written.get("check") == spelled else _text(written, ("check",)))
        if type_ := _known_type(spelled):
            try:
                type_ = _modified(type_, written)
                arguments = self._arguments(type_, spelled, written)
            except ValueError as error:
                if not text:
                    raise
                self.warn(f"check {number}: {error}. Until then the judge decides it from its text")
                text = text if " " in text.strip() else f"{spelled}: {text}"
            else:
                kind = self._typed_kind(type_, arguments)
                return _classified(text or _describe(type_, arguments), type_, arguments, kind, override)
        elif spelled and _normal(spelled) not in PROSE_TYPES:
            if not text:
                raise ValueError(f"'{spelled}' is not a type of check. Use `text`, or one of: {', '.join(SPELLINGS)}")
            if any(key in written for key in (*VALUE_KEYS, *PATH_KEYS)):
                self.warn(f"check {number}: '{spelled}' is not a type of check, so the judge decides it from its text")
        text = text or _text(written, ("value", "name"))
        if not text:
            raise ValueError("it has no `text` and no `type`. In YAML, quote a sentence that holds a colon")
        return _classified(text, "prose", {}, self.fairness.kind(text, self.given), override)

    def _arguments(self, type_: str, spelled: str, written: dict[str, Any]) -> dict[str, Any]:
        flags = str(written.get("flags") or "")
        if "icontains" in spelled or written.get("ignore_case") is True or written.get("case_sensitive") is False:
            flags += "i"
        if type_.startswith("tool-"):
            return self._tool_arguments(type_, written, flags)
        value = next((written[key] for key in VALUE_KEYS if written.get(key) is not None), None)
        path = _text(written, PATH_KEYS).removeprefix(f"{self.workdir}/")
        if type_.startswith("file_"):
            path = path or _text(written, ("value", "pattern"))
        if not path and spelled.startswith("file"):
            raise ValueError(f"`{spelled}` needs a `path`")
        if type_.startswith("file_"):
            return {"path": path}
        values = [_literal(item) for item in (value if isinstance(value, list) and value else [value])]
        if type_.endswith("regex"):
            for pattern in values:
                compile_pattern(pattern, flags)
        return {"values": values} | ({"path": path} if path else {}) | ({"flags": flags} if flags else {})

    def _tool_arguments(self, type_: str, written: dict[str, Any], flags: str) -> dict[str, Any]:
        name = _text(written, ("tool", "name"))
        arguments: dict[str, Any] = {"name": name, "declared": name in self.declared_tools} if name else {}
        if type_ == "tool-call-count":
            bounds = {key: written[key] for key in ("min", "max") if written.get(key) is not None}
            if not bounds or any(type(bound) is not int for bound in bounds.values()):
                raise ValueError("`tool-call-count` needs a whole number in `min` or `max`")
            return arguments | bounds
        if not name:
            raise ValueError(f"`{type_}` needs the tool's `name`")
        if not type_.startswith("tool-arg"):
            return arguments | ({"min": 1} if type_ == "tool-called" else {"max": 0})
        key = "pattern" if type_ == "tool-arg-matches" else "value"
        if not _text(written, ("path",)) or key not in written:
            raise ValueError(f"`{type_}` needs the argument's `path` and a `{key}`")
        value = written[key] if type_ == "tool-arg-equals" else _literal(written[key])
        if type_ == "tool-arg-matches":
            compile_pattern(value, flags)
        return arguments | {"path": written["path"], "value": value, "flags": flags}

    def _typed_kind(self, type_: str, arguments: dict[str, Any]) -> Kind:
        if arguments.get("declared") or type_.startswith("file_") or ("values" in arguments and "path" in arguments):
            return "outcome"
        sought = [str(value) for value in arguments.get("values", [arguments.get("value", "")])]
        own = [self.fairness.names_own_part(value, self.given) for value in sought]
        if type_.startswith("tool-"):
            if kind_of(arguments.get("name", "")) != "load" and not any(own):
                return "outcome"
            return "needs_skill" if "value" in arguments or arguments.get("min") else "avoids_skill"
        if type_.startswith("not_"):
            return "outcome"
        return "needs_skill" if (all(own) if type_ == "contains_any" else any(own)) else "outcome"


def spread(field: Any) -> list[Any]:
    """The checks in one field of a case, with each short form spelled out."""
    # An object of labels holds several checks, unless the labels are grades, of which only one can be met.
    if isinstance(field, dict) and not any(key in NOT_LABELS or key.isdigit() for key in field):
        field = [check for label, value in field.items() for check in _labelled(label, value)]
    return [check for written in (field if isinstance(field, list) else [field]) for check in _spelled_out(written)]


def _labelled(label: str, value: Any) -> list[Any]:
    if value and _known_type(label) and not (isinstance(value, str) and " " in value):
        return [{label: value}]
    # The label stays: `avoid: jargon` must not become `jargon`.
    values = value if isinstance(value, list) else [value]
    return [f"{label}: {one}" if isinstance(one, str) else {label: one} for one in values]


def _spelled_out(written: Any) -> list[Any]:
    if not isinstance(written, dict) or "check" in written:
        return [written]
    if "type" not in written:
        short = [check for key, value in written.items() if _known_type(key) for check in _short_form(key, value)]
        return [{key: value for key, value in written.items() if key not in VALUE_KEYS} | c for c in short] or [written]
    if _normal(str(written["type"])) == "exit_success":
        return [{"type": "regex", "value": r"\S", "text": "Gives an answer"}]
    config = written["config"] if isinstance(written.get("config"), dict) else {}
    check = {"text": config.get("prompt")} | config | written
    # Bare, these two only say that a judge reads the rubric.
    return [] if check["type"] in ("prompt", "pairwise") and not _text(check, (*TEXT_KEYS, "value")) else [check]


def _short_form(type_: str, value: Any) -> list[dict[str, Any]]:
    """`{"contains": "a"}`, or `{"must_contain": ["a", {"regex": "b"}]}`, where each item is a check."""
    if not value:
        return []
    if _known_type(type_) == "contains_any":
        return [{"type": type_, "value": value}]
    pattern = {"contains": "regex", "not_contains": "not_regex"}.get(_known_type(type_) or "", type_)
    return [
        {"type": pattern if "regex" in item else type_} | item
        if isinstance(item, dict)
        else {"type": type_, "value": item}
        for item in (value if isinstance(value, list) else [value])
    ]


def _modified(type_: str, written: dict[str, Any]) -> str:
    if type_ == "contains" and "any" in (written.get("mode"), written.get("match")):
        type_ = "contains_any"
    if written.get("negate") is True:
        opposites = {"contains_any": "not_contains", "contains": "not_contains", "regex": "not_regex"}
        if type_ not in opposites:
            raise ValueError("`negate` goes only with `contains` and `regex`. Use the opposite type")
        return opposites[type_]
    return type_


def _classified(text: str, type_: str, arguments: dict[str, Any], kind: Kind, override: bool | None) -> Check:
    fair = kind != "needs_skill" if override is None else override
    # An author who calls a sentence fair says that it is about the outcome, whatever its words suggest.
    misread = override is True and kind == "needs_skill" and type_ == "prose"
    return Check(text, type_, arguments, fair, override, about_skill=not fair or (kind != "outcome" and not misread))


def _normal(spelled: str) -> str:
    return spelled.lower().replace("-", "_")


def _known_type(spelled: str) -> str | None:
    word = _normal(spelled)
    subject, _, rest = word.partition("_")
    return TYPES.get(word) or (_known_type(rest) if subject in SUBJECTS and rest.count("_") < 4 else None)


def _type_as_spelled(written: dict[str, Any]) -> str:
    """`check` holds the type in some suites, and the sentence in others."""
    if "type" not in written and "check" not in written:
        return ""
    check = _text(written, ("check",))
    names_type = check and (_known_type(check) or (check.isidentifier() and "assertion" in written))
    return _text(written, ("type",)) or (check if names_type else "")


def _text(written: dict[str, Any], keys: Collection[str]) -> str:
    for key in keys:
        if isinstance(value := written.get(key), str) and value.strip():
            return value
    return ""


def _literal(value: Any) -> str:
    if type(value) is int or (isinstance(value, str) and value):
        return str(value)
    # Read as a number, 1.10 would be looked for as 1.1.
    raise ValueError("it needs a `value` to look for, as text in quotes")


def _describe(type_: str, arguments: dict[str, Any]) -> str:
    if type_ in WORDING:
        return f"{arguments.get('path', 'The answer')} {WORDING[type_]} {quote(arguments['values'])}"
    if type_.startswith("file_"):
        return f"{arguments['path']} is {'' if type_ == 'file_exists' else 'not '}produced"
    tool = arguments.get("name", "Any tool")
    if "value" in arguments:
        verb = {"equals": "equal to", "contains": "containing", "matches": "matching"}[type_.rpartition("-")[2]]
        return f"{tool} is called with {arguments['path']} {verb} {quote([arguments['value']])}"
    if type_ == "tool-call-count":
        words = {"min": "at least", "max": "at most"}
        bounds = " and ".join(f"{words[key]} {arguments[key]}" for key in words if key in arguments)
        return f"{tool} is called {bounds} times"
    return f"{tool} is {'' if type_ == 'tool-called' else 'not '}called"
