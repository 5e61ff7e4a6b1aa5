"""Checks that are decided in code, from the answer, the files produced and the tool calls."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from aces_ci.atif import ToolCall, Trajectory
from aces_ci.evals.case import Check
from aces_ci.evals.tools import BOOKKEEPING, COMMAND_KEYS, PATH_KEYS, SKILL_KEYS, kind_of
from aces_ci.results.trial import CheckResult, TrialOutput
from aces_ci.settings import matches

WHOLE_FILE_WRITERS = {"write", "write_file"}
SAME_ARGUMENT = (COMMAND_KEYS, PATH_KEYS, SKILL_KEYS)
SKILL_FOLDER = re.compile(r"skills/[^/\s]+/(?:SKILL\.md|references/)")


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str, flags: str = "") -> Any:
    """RE2 takes linear time, so no pattern can stall a run. Raises `ValueError` for one that it cannot read."""
    import re2

    options = re2.Options()
    options.log_errors = False
    # JavaScript and Python spell these two escapes differently.
    respelled = re.sub(
        r"\\(?:u([0-9a-fA-F]{4})|(Z)|.)", lambda m: rf"\x{{{m[1]}}}" if m[1] else r"\z" if m[2] else m[0], pattern
    )
    modes = "".join(mode for mode in "ims" if mode in flags)
    try:
        return re2.compile(f"(?{modes}){respelled}" if modes else respelled, options)
    except re2.error as error:
        if re.search(r"\(\?(?:<?[=!]|>|P=)|\\[1-9k]", pattern):
            raise ValueError(
                "the pattern needs lookaround or a backreference, which RE2 lacks. "
                "Split it into `regex` and `not_regex` checks"
            ) from None
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"the pattern is not a valid regular expression ({reason}). Correct it") from None


def decide_check(check: Check, outcome: TrialOutput) -> CheckResult:
    if check.type.startswith("tool-"):
        passed, reason = _decide_calls(check, outcome.trajectory)
    elif check.type.startswith("file_"):
        found = _files(check.arguments["path"], outcome)
        passed = bool(found) == (check.type == "file_exists")
        reason = f"Produced {', '.join(found[:5])}." if found else "No such file was created or changed."
    else:
        passed, reason = _decide_text(check, outcome)
    return CheckResult(text=check.text, passed=passed, fair=check.fair, reason=reason)


def _files(glob: str, outcome: TrialOutput) -> list[str]:
    glob = glob.removeprefix("./")
    return [path for path in outcome.files if matches([glob], path)]


def _decide_text(check: Check, outcome: TrialOutput) -> tuple[bool, str]:
    texts: dict[str, str | None] = {"The answer": outcome.trajectory.answer}
    if path := check.arguments.get("path"):
        texts = {name: outcome.files[name].text for name in _files(path, outcome)}
    results = [
        (False, f"{name} could not be read as text.") if text is None else _compare(check, name, text)
        for name, text in texts.items()
    ]
    if not results:
        return False, f"No file matching {path} was created or changed."
    # One file is enough to hold something, and none may hold what is forbidden.
    deciding = not check.type.startswith("not_")
    return next((result for result in results if result[0] == deciding), results[0])


def _compare(check: Check, name: str, text: str) -> tuple[bool, str]:
    values, flags = check.arguments["values"], check.arguments.get("flags", "")
    fold = str.casefold if "i" in flags else str
    if check.type.endswith("regex"):
        found = [value for value in values if compile_pattern(value, flags).search(text)]
    elif check.type == "equals":
        found = [value for value in values if fold(value.strip()) == fold(text.strip())]
    else:
        found = [value for value in values if fold(value) in fold(text)]
    has, lacks = ("contains", "does not contain") if "contains" in check.type else ("matches", "does not match")
    absent = [value for value in values if value not in found]
    if not found or (absent and check.type in ("contains", "regex")):
        return check.type.startswith("not_"), f"{name} {lacks} {quote(absent)}."
    return not check.type.startswith("not_"), f"{name} {has} {quote(found)}."


def quote(values: list[Any]) -> str:
    return ", ".join(f'"{value}"' if isinstance(value, str) else json.dumps(value) for value in values)


def tool_calls(trajectory: Trajectory) -> Iterator[ToolCall]:
    steps = (step for one in (trajectory, *trajectory.subagents()) for step in one.steps)
    return (call for step in steps for call in step.tool_calls or () if call.function_name not in BOOKKEEPING)


def _decide_calls(check: Check, trajectory: Trajectory) -> tuple[bool, str]:
    arguments = check.arguments
    name = arguments.get("name")
    calls = [
        call
        for call in tool_calls(trajectory)
        if (name is None or _is_tool(call.function_name, name, arguments.get("declared", False)))
        # Reading the skill must not earn "called Read", nor count against a limit on calls.
        and (check.about_skill or arguments.get("declared") or not _loads_skill(call))
    ]
    counted = f"{len(calls)} call{'s' * (len(calls) != 1)} to {name or 'any tool'}"
    if not check.type.startswith("tool-arg"):
        return arguments.get("min", 0) <= len(calls) <= arguments.get("max", len(calls)), f"{counted}."
    path = arguments["path"]
    seen = [value for call in calls for value in _at(call.arguments, path, arguments.get("declared", False))]
    passed = any(_argument_fits(check, value) for value in seen)
    return passed, f"{counted}, with {path} = {quote(seen)[:300]}." if seen else f"{counted}, and none has {path}."


def _is_tool(called: str, name: str, declared: bool) -> bool:
    """Harnesses spell the same tool differently. One that the case declares has just its own name."""
    if declared:
        return called == name
    called, name = called.lower(), name.lower()
    same_kind = kind_of(called) == kind_of(name) and kind_of(name) in ("command", "read", "load")
    return called == name or called.endswith(f"__{name}") or same_kind or {called, name} <= WHOLE_FILE_WRITERS


def _loads_skill(call: ToolCall) -> bool:
    if kind_of(call.function_name) == "load":
        return True
    target = str(next((call.arguments[key] for keys in SAME_ARGUMENT[:2] for key in keys if key in call.arguments), ""))
    return bool(SKILL_FOLDER.search(target)) and kind_of(call.function_name) != "write"


def _at(arguments: dict[str, Any], path: str, declared: bool) -> list[Any]:
    """The value at a path such as `items[0].id`, as a list that is empty where there is none."""
    if path not in arguments and not declared:
        path = next((key for keys in SAME_ARGUMENT if path in keys for key in keys if key in arguments), path)
    value: Any = arguments
    for key in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return []
    return [value]


def _argument_fits(check: Check, value: Any) -> bool:
    expected = check.arguments["value"]
    if check.type == "tool-arg-equals":
        return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)
    if not isinstance(value, str):
        return False
    if check.type == "tool-arg-contains":
        return expected in value
    return bool(compile_pattern(expected, check.arguments.get("flags", "")).search(value))
