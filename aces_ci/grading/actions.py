"""A tool call and its result, in terms that hold for every harness."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from aces_ci.atif import ObservationResult, ToolCall, text_of
from aces_ci.evals.tools import COMMAND_KEYS, PATH_KEYS, SKILL_KEYS, Kind, kind_of
from aces_ci.grading.programs import operands, resolve

if TYPE_CHECKING:
    from aces_ci.analysis.shell import Command

JS_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"""
JS_COMMAND = re.compile(rf"""\b(?:cmd|command|chars)["']?\s*[:=]\s*{JS_STRING}""", re.DOTALL)
LOGIN_SHELL = re.compile(r"[\w/]*sh -lc ")
PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\\"`]+)")
EXIT_CODE = re.compile(r"""(?im)(?:^\[?(?:process )?exit(?:ed with)? (?:code|status):? |"exit_code": ?)(-?\d+)""")
CRASH = re.compile(r"(?m)^Traceback \(most recent call last\)|: command not found$|: No such file or directory$")
REFUSAL = re.compile(
    r"(?i)\s*(?:<tool_use_error>|error:|unknown skill|no (?:such|skill) |(?:skill|file) .{0,200}not (?:found|exist))"
)


@dataclass(eq=False)
class Action:
    step: int
    tool: str
    arguments: dict[str, Any]
    kind: Kind
    subject: str
    """The shell source, the file, or the skill's name."""
    output: str
    failed: bool
    injected: bool = False

    @cached_property
    def text(self) -> str:
        """Everything that the agent put into the call."""
        return "\n".join(_strings(self.arguments))

    @property
    def paths(self) -> list[str]:
        """The files that a read or a write names. A patch may name several."""
        patched = PATCHED_FILE.findall(self.text) if self.kind == "write" and not self.subject else []
        return patched or ([self.subject] if self.kind in ("read", "write") else [])

    @cached_property
    def commands(self) -> "list[tuple[Command, str]]":
        """Each with the folder that it runs in, as far as this call shows it."""
        if self.kind != "command":
            return []
        from aces_ci.analysis.shell import commands

        folder, located = _argument(self.arguments, ("workdir", "cwd", "directory")), []
        for command in commands(self.subject):
            located.append((command, folder))
            if command.program in ("cd", "pushd"):
                folder = resolve(folder, (operands(command) or ["~"])[0])
        return located


def action_for(step: int, call: ToolCall, results: list[ObservationResult]) -> Action:
    arguments = call.arguments
    kind = kind_of(call.function_name)
    if kind == "write" and arguments.get("command") == "view":
        kind = "read"
    if kind == "command":
        subject = _argument(arguments, COMMAND_KEYS) or _commands_in_javascript("\n".join(_strings(arguments)))
        subject = _unwrapped(subject)
        kind = kind if subject else "write" if PATCHED_FILE.search(str(arguments)) else "other"
    if kind == "load":
        # A plugin's skill is `plugin:name`.
        subject = _argument(arguments, SKILL_KEYS).strip("/$ ").rpartition(":")[2]
    elif kind != "command":
        subject = _argument(arguments, PATH_KEYS)
    output = "\n".join(text_of(result.content) for result in results)
    flags = {key: value for result in results for key, value in (result.extra or {}).items() if value is not None}
    injected = bool((call.extra or {}).get("injected"))
    return Action(step, call.function_name, arguments, kind, subject, output, _failed(kind, output, flags), injected)


def _failed(kind: Kind, output: str, flags: dict[str, Any]) -> bool:
    marks = [flags[key] for key in ("exit_code", "is_error", "tool_result_is_error") if key in flags]
    if any(marks) or (marks and kind != "load"):
        return any(marks)
    if kind != "command":
        return bool(REFUSAL.match(output))
    codes = EXIT_CODE.findall(output)
    return codes[-1] != "0" if codes else bool(CRASH.search(output))


def _argument(arguments: dict[str, Any], keys: tuple[str, ...]) -> str:
    value = next(filter(None, map(arguments.get, keys)), "")
    return shlex.join(map(str, value)) if isinstance(value, list) else str(value)


def _unwrapped(source: str) -> str:
    """Codex logs a command inside `bash -lc`."""
    with suppress(ValueError):
        if LOGIN_SHELL.match(source) and len(words := shlex.split(source)) == 3:
            return words[2]
    return source


def _commands_in_javascript(code: str) -> str:
    """Codex's code mode sends a program that calls `tools.exec_command({cmd: ...})`."""
    return "\n".join(re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, text[1:-1]) for text in JS_COMMAND.findall(code))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
