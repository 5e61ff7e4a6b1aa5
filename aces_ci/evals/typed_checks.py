"""Decides typed checks in code, from the answer, the files produced and the tool calls."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

import re2

from aces_ci.atif import ToolCall, Trajectory
from aces_ci.errors import GraderFailed
from aces_ci.evals.case import Check
from aces_ci.evals.check_types import FORBIDDING_TYPES, quote
from aces_ci.evals.tools import BOOKKEEPING, COMMAND_KEYS, PATH_KEYS, SKILL_KEYS, kind_of
from aces_ci.results.trial import CheckResult, TrialOutput
from aces_ci.settings import matches

WHOLE_FILE_WRITERS = {"write", "write_file"}
SAME_ARGUMENT = (COMMAND_KEYS, PATH_KEYS, SKILL_KEYS)
SKILL_FOLDER = re.compile(r"skills/[^/\s]+/(?:SKILL\.md|references/)")
ESCAPE = re.compile(r"\\(?:u(?P<code>[0-9a-fA-F]{4})|.)")
LOOKAROUND_OR_BACKREFERENCE = re.compile(r"\(\?(?:<?[=!]|>|P=)|\\[1-9k]")
BOUNDARY_AT_FOREIGN_LETTER = re.compile(r"\\b(?:\((?:\?:)?)?[^\W\x00-\x7f]|[^\W\x00-\x7f]\)?\\b")


class CheckAnswer(NamedTuple):
    passed: bool
    reason: str


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str, flags: str = "") -> Any:
    """Compiles with RE2, which no pattern can stall. Raises `ValueError` for one that it cannot match as meant."""
    if BOUNDARY_AT_FOREIGN_LETTER.search(pattern):
        raise ValueError(r"`\b` finds no boundary beside a letter that is not ASCII. Write `(?:^|$|\PL)` for it")
    options = re2.Options()
    options.log_errors = False
    respelled = ESCAPE.sub(_as_re2_escape, pattern)
    modes = "".join(mode for mode in "ims" if mode in flags)
    try:
        return re2.compile(f"(?{modes}){respelled}" if modes else respelled, options)
    except re2.error as error:
        if LOOKAROUND_OR_BACKREFERENCE.search(pattern):
            raise ValueError(
                "the pattern needs lookaround or a backreference, which RE2 lacks. "
                "Split it into `regex` and `not_regex` checks"
            ) from None
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"the pattern is not a valid regular expression ({reason}). Correct it") from None


def _as_re2_escape(escape: re.Match[str]) -> str:
    """Respells the two escapes that JavaScript and Python write differently."""
    if escape["code"]:
        return rf"\x{{{escape['code']}}}"
    return r"\z" if escape.group() == r"\Z" else escape.group()


def decide_check(check: Check, output: TrialOutput) -> CheckResult:
    if check.type.startswith("tool-"):
        passed, reason = _decide_calls(check, output.trajectory)
    elif check.type.startswith("file_"):
        passed, reason = _decide_existence(check, output)
    else:
        passed, reason = _decide_text(check, output)
    return CheckResult(text=check.text, passed=passed, fair=check.fair, reason=reason)


def _files(glob: str, output: TrialOutput) -> list[str]:
    glob = glob.removeprefix("./")
    return [path for path in output.files if matches([glob], path)]


def _decide_existence(check: Check, output: TrialOutput) -> CheckAnswer:
    wanted = check.type == "file_exists"
    if found := _files(check.arguments["path"], output):
        return CheckAnswer(wanted, f"Produced {', '.join(found[:5])}.")
    if output.files_left_out:
        raise _not_collected(check)
    return CheckAnswer(not wanted, "No such file was created or changed.")


def _decide_text(check: Check, output: TrialOutput) -> CheckAnswer:
    path = check.arguments.get("path")
    if not path:
        return _compare(check, "The answer", output.trajectory.answer)
    files = {name: output.files[name] for name in _files(path, output)}
    answers = [_compare(check, name, file.text) for name, file in files.items() if not file.left_out]
    forbidden = check.type in FORBIDDING_TYPES
    for answer in answers:
        # One file is enough to hold something, and none may hold what is forbidden.
        if answer.passed != forbidden:
            return answer
    if output.files_left_out or len(answers) < len(files):
        raise _not_collected(check)
    return answers[0] if answers else CheckAnswer(False, f"No file matching {path} was created or changed.")


def _not_collected(check: Check) -> GraderFailed:
    """Loses the trial, so that our own limit on collecting files does not become its score."""
    return GraderFailed(
        f"The check on {check.arguments['path']} cannot be decided: the trial produced more than is collected. "
        "See the limits in docs/sandboxes.md."
    )


def _compare(check: Check, name: str, text: str | None) -> CheckAnswer:
    if text is None:
        return CheckAnswer(False, f"{name} could not be read as text.")
    values = check.arguments["values"]
    found = [value for value in values if _is_found(check, value, text)]
    absent = [value for value in values if value not in found]
    has, lacks = ("contains", "does not contain") if "contains" in check.type else ("matches", "does not match")
    forbidden = check.type in FORBIDDING_TYPES
    needs_all = check.type in ("contains", "regex")
    if not found or (absent and needs_all):
        return CheckAnswer(forbidden, f"{name} {lacks} {quote(absent)}.")
    return CheckAnswer(not forbidden, f"{name} {has} {quote(found)}.")


def _is_found(check: Check, value: str, text: str) -> bool:
    flags = check.arguments.get("flags", "")
    # macOS may store an accent as a character of its own.
    value, text = normalize("NFC", value), normalize("NFC", text)
    if check.type.endswith("regex"):
        return bool(compile_pattern(value, flags).search(text))
    if "i" in flags:
        value, text = value.casefold(), text.casefold()
    if check.type == "equals":
        return value.strip() == text.strip()
    return value in text


def tool_calls(trajectory: Trajectory) -> Iterator[ToolCall]:
    steps = (step for one in (trajectory, *trajectory.subagents()) for step in one.steps)
    return (call for step in steps for call in step.tool_calls or () if call.function_name not in BOOKKEEPING)


def _decide_calls(check: Check, trajectory: Trajectory) -> CheckAnswer:
    arguments = check.arguments
    calls = [call for call in tool_calls(trajectory) if _counts(call, check)]
    noun = "call" if len(calls) == 1 else "calls"
    counted = f"{len(calls)} {noun} to {arguments.get('name', 'any tool')}"
    if not check.type.startswith("tool-arg"):
        return CheckAnswer(arguments.get("min", 0) <= len(calls) <= arguments.get("max", len(calls)), f"{counted}.")
    path = arguments["path"]
    seen = [value for call in calls for value in _argument_at(call, path, arguments.get("declared", False))]
    if not seen:
        return CheckAnswer(False, f"{counted}, and none has {path}.")
    passed = any(_argument_fits(check, value) for value in seen)
    return CheckAnswer(passed, f"{counted}, with {path} = {quote(seen)[:300]}.")


def _counts(call: ToolCall, check: Check) -> bool:
    name = check.arguments.get("name")
    if check.arguments.get("declared"):
        return bool(call.function_name == name)
    if name is not None and not _is_same_tool(call.function_name.lower(), name.lower()):
        return False
    # Reading the skill must not earn "called Read", nor count against a limit on calls.
    return check.about_skill or not _loads_skill(call)


def _is_same_tool(called: str, name: str) -> bool:
    """Whether two harnesses' names are for one tool."""
    same_kind = kind_of(called) == kind_of(name) and kind_of(name) in ("command", "read", "load")
    return called == name or called.endswith(f"__{name}") or same_kind or {called, name} <= WHOLE_FILE_WRITERS


def _loads_skill(call: ToolCall) -> bool:
    kind = kind_of(call.function_name)
    if kind == "load":
        return True
    target = next((call.arguments[key] for key in (*COMMAND_KEYS, *PATH_KEYS) if key in call.arguments), "")
    return kind != "write" and bool(SKILL_FOLDER.search(str(target)))


def _argument_at(call: ToolCall, path: str, declared: bool) -> list[Any]:
    """Gives the value at a path such as `items[0].id`, as a list that is empty where there is none."""
    if not declared:
        path = _as_the_harness_spells(path, call)
    value: Any = call.arguments
    for key in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return []
    return [value]


def _as_the_harness_spells(argument: str, call: ToolCall) -> str:
    synonyms = [key for keys in SAME_ARGUMENT if argument in keys for key in keys]
    return next((key for key in (argument, *synonyms) if key in call.arguments), argument)


def _argument_fits(check: Check, value: Any) -> bool:
    expected = check.arguments["value"]
    if check.type == "tool-arg-equals":
        return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)
    if not isinstance(value, str):
        return False
    if check.type == "tool-arg-contains":
        return expected in value
    return bool(compile_pattern(expected, check.arguments.get("flags", "")).search(value))
