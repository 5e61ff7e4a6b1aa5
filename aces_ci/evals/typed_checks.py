"""Decides typed checks in code, from the answer, the files produced and the tool calls."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

import re2

from aces_ci.atif import ToolCall, Trajectory
from aces_ci.evals.case import Check
from aces_ci.evals.check_types import FORBIDDING_TYPES, PLACES, quote
from aces_ci.evals.tools import BOOKKEEPING, COMMAND_KEYS, PATH_KEYS, SKILL_KEYS, kind_of
from aces_ci.files import Files
from aces_ci.results.trial import CheckResult, TrialOutput
from aces_ci.settings import matches

WHOLE_FILE_WRITERS = {"write", "write_file"}
SAME_ARGUMENT = (COMMAND_KEYS, PATH_KEYS, SKILL_KEYS)
SKILL_FOLDER = re.compile(r"skills/[^/\s]+/(?:SKILL\.md|references/)")
ESCAPE = re.compile(r"\\(?:u(?P<code>[0-9a-fA-F]{4})|.)")
LOOKAROUND_OR_BACKREFERENCE = re.compile(r"\(\?(?:<?[=!]|>|P=)|\\[1-9k]")
BOUNDARY_AT_FOREIGN_LETTER = re.compile(r"\\b(?:\((?:\?:)?)?[^\W\x00-\x7f]|[^\W\x00-\x7f]\)?\\b")


class CheckAnswer(NamedTuple):
    passed: bool | None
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
    if "inputs" in check.arguments and check.arguments["path"] in output.checked_files:
        check, output = _on_the_whole_workspace(check, output)
    if check.type == "tool-order":
        passed, reason = _decide_order(check, output.trajectory)
    elif check.type.startswith("tool-"):
        passed, reason = _decide_calls(check, output.trajectory)
    elif check.type.startswith("file_"):
        passed, reason = _decide_existence(check, output)
    elif "path" in check.arguments:
        passed, reason = _decide_files(check, output)
    elif check.arguments.get("in") == "paths":
        passed, reason = _decide_paths(check, output)
    elif "in" in check.arguments:
        passed, reason = _decide_diff(check, output)
    else:
        passed, reason = _compare(check, "The answer", output.trajectory.answer)
    return CheckResult(text=check.text, passed=passed, fair=check.fair, reason=reason)


def workspace_globs(checks: Iterable[Check]) -> tuple[str, ...]:
    """Lists the paths of the checks that read the whole workspace, and not only what the trial produced."""
    return tuple(sorted({check.arguments["path"] for check in checks if "inputs" in check.arguments}))


def _on_the_whole_workspace(check: Check, output: TrialOutput) -> tuple[Check, TrialOutput]:
    """Swaps what is known of the inputs for the files that the sandbox really held at the end."""
    held = output.checked_files[check.arguments["path"]]
    seen = {"files": (held or {}) | output.files, "files_left_out": held is None}
    return replace(check, arguments=check.arguments | {"inputs": {}}), output.model_copy(update=seen)


def with_inputs(check: Check, inputs: Files) -> dict[str, Any]:
    """Gives the arguments of a check that reads the whole workspace, with how each input would do if left alone."""
    everywhere = replace(check, arguments=check.arguments | {"inputs": {}})
    results = {}
    for path in _matching(everywhere, inputs):
        if check.type.startswith("file_"):
            results[path] = check.type == "file_exists"
        else:
            results[path] = bool(_compare(check, path, inputs[path].text).passed)
    return check.arguments | {"inputs": results}


def _matching(check: Check, paths: Iterable[str]) -> list[str]:
    glob = check.arguments["path"].removeprefix("./")
    # The tools that read the whole workspace look for a bare name only at its top.
    if "inputs" in check.arguments and "/" not in glob:
        glob = f"/{glob}"
    return [path for path in paths if matches([glob], path)]


def _left_alone(check: Check, output: TrialOutput) -> dict[str, bool]:
    """Gives the inputs that the check reads and the trial did not change, and whether each passes."""
    return {path: passes for path, passes in check.arguments.get("inputs", {}).items() if path not in output.files}


def _decide_existence(check: Check, output: TrialOutput) -> CheckAnswer:
    wanted = check.type == "file_exists"
    if found := _matching(check, output.files):
        return CheckAnswer(wanted, f"Produced {', '.join(found[:5])}.")
    if output.files_left_out:
        return _undecided(check)
    if _left_alone(check, output):
        return _may_be_deleted(check)
    return CheckAnswer(not wanted, "No such file was created or changed.")


def _decide_files(check: Check, output: TrialOutput) -> CheckAnswer:
    files = {name: output.files[name] for name in _matching(check, output.files)}
    answers = [_compare(check, name, file.text) for name, file in files.items() if not file.text_is_unknown]
    if settling := _settling(check, answers):
        return settling
    if output.files_left_out or len(answers) < len(files):
        return _undecided(check)
    nothing = CheckAnswer(False, f"No file matching {check.arguments['path']} was created or changed.")
    return _by_inputs(check, _left_alone(check, output)) or next(iter(answers), nothing)


def _settling(check: Check, answers: list[CheckAnswer]) -> CheckAnswer | None:
    """Finds the answer that decides alone: one text may hold what is wanted, and none what is forbidden."""
    return next((answer for answer in answers if answer.passed != (check.type in FORBIDDING_TYPES)), None)


def _decide_diff(check: Check, output: TrialOutput) -> CheckAnswer:
    diff, place = output.diff, check.arguments["in"]
    if diff is None:
        return CheckAnswer(None, "Not decided: no diff of a repository was collected.")
    texts = [diff.patch] if place == "diff" else diff.messages
    answers = [_compare(check, PLACES[place], text) for text in texts]
    # Part of a text can show that something is there, but not how often, nor that it is all there is.
    needs_it_all = diff.left_out and (check.type == "equals" or "times" in check.arguments)
    if (settling := _settling(check, answers)) and not needs_it_all:
        return settling
    if diff.left_out:
        return CheckAnswer(None, "Not decided: the diff is larger than what is collected.")
    return next(iter(answers), CheckAnswer(False, "No commit was made."))


def _by_inputs(check: Check, left_alone: dict[str, bool]) -> CheckAnswer | None:
    """Decides from the unchanged inputs what the produced files left open."""
    if not left_alone:
        return None
    unchanged = f"The trial did not change {', '.join(list(left_alone)[:5])}."
    if check.type in FORBIDDING_TYPES:
        return CheckAnswer(all(left_alone.values()), unchanged)
    return _may_be_deleted(check) if any(left_alone.values()) else CheckAnswer(False, unchanged)


def _decide_paths(check: Check, output: TrialOutput) -> CheckAnswer:
    if output.files_left_out:
        return CheckAnswer(None, "Not decided: the trial produced more files than are listed.")
    return _compare(check, PLACES["paths"], "\n".join(output.files))


def _undecided(check: Check) -> CheckAnswer:
    return CheckAnswer(None, f"Not decided: {check.arguments['path']} could not be collected, or not read as text.")


def _may_be_deleted(check: Check) -> CheckAnswer:
    return CheckAnswer(None, f"Not decided: {check.arguments['path']} is an input that was left alone or deleted.")


def _compare(check: Check, name: str, text: str | None) -> CheckAnswer:
    if text is None:
        return CheckAnswer(False, f"{name} is damaged.")
    if "times" in check.arguments:
        return _count_matches(check, name, text)
    values = check.arguments["values"]
    found = [value for value in values if is_found(check, value, text)]
    absent = [value for value in values if value not in found]
    return _as_answer(check, name, found, absent)


def _as_answer(check: Check, name: str, found: list[str], absent: list[str]) -> CheckAnswer:
    has, lacks = ("contains", "does not contain") if "contains" in check.type else ("matches", "does not match")
    forbidden = check.type in FORBIDDING_TYPES
    needs_all = check.type in ("contains", "regex")
    if not found or (absent and needs_all):
        return CheckAnswer(forbidden, f"{name} {lacks} {quote(absent)}.")
    return CheckAnswer(not forbidden, f"{name} {has} {quote(found)}.")


def _count_matches(check: Check, name: str, text: str) -> CheckAnswer:
    patterns, flags = check.arguments["values"], check.arguments.get("flags", "")
    count = sum(len(compile_pattern(pattern, flags).findall(text)) for pattern in patterns)
    return CheckAnswer(count == check.arguments["times"], f"{name} matches {quote(patterns)} {count} times.")


def is_found(check: Check, value: str, text: str) -> bool:
    """Whether one of a check's texts or patterns is in a text."""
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


def takes_any_answer(check: Check) -> bool:
    """Whether the check only asks that something is said."""
    return check.type == "regex" and all(is_found(check, pattern, "Qzj.") for pattern in check.arguments["values"])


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


def _decide_order(check: Check, trajectory: Trajectory) -> CheckAnswer:
    """Compares the first call of each kind. Both must be made."""
    calls, first = list(tool_calls(trajectory)), []
    for wanted in (check.arguments["before"], check.arguments["after"]):
        positions = [index for index, call in enumerate(calls) if _counts(call, replace(check, arguments=wanted))]
        if not positions:
            return CheckAnswer(False, f"No such call to {wanted['name']} was made.")
        first.append(positions[0] + 1)
    before, after = first
    return CheckAnswer(before < after, f"They were calls {before} and {after}.")


def _fits_input(call: ToolCall, pattern: str) -> bool:
    """Searches a call's arguments as compact JSON, under each harness's name for them."""
    spellings = [call.arguments]
    for keys in SAME_ARGUMENT:
        spellings += [{key: call.arguments[own]} for own in keys if own in call.arguments for key in keys]
    texts = (json.dumps(arguments, separators=(",", ":"), ensure_ascii=False) for arguments in spellings)
    return any(compile_pattern(pattern).search(text) for text in texts)


def _counts(call: ToolCall, check: Check) -> bool:
    name = check.arguments.get("name")
    if "input_match" in check.arguments and not _fits_input(call, check.arguments["input_match"]):
        return False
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
