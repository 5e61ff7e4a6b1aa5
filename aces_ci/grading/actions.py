"""A tool call and its result, in terms that hold for every harness."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename
from typing import Any

from aces_ci.analysis import shell
from aces_ci.analysis.shell import Command
from aces_ci.analysis.shell_state import LocatedCommand, locate
from aces_ci.atif import ObservationResult, ToolCall, text_of
from aces_ci.evals.tools import COMMAND_KEYS, PATH_KEYS, SKILL_KEYS, ToolKind, kind_of
from aces_ci.grading.javascript import FOLDER_KEYS, ScriptReading, ShellCall, read_script
from aces_ci.skills.layout import SKILL_FILE

SCRIPT_TOOL = "exec"
"""Codex's, in its code mode."""
LOGIN_SHELL = re.compile(r"[\w/]*sh -lc ")
PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\\"`]+)")
EXIT_CODE = re.compile(r"""(?im)(?:^\[?(?:process )?exit(?:ed with)? (?:code|status):? |"exit_code": ?)(-?\d+)""")
CRASH = re.compile(r"(?m)^Traceback \(most recent call last\)|: command not found$|: No such file or directory$")
REFUSAL = re.compile(
    r"(?i)\s*(?:<tool_use_error>|error:|unknown skill|no (?:such|skill) |(?:skill|file) .{0,200}not (?:found|exist))"
)


@dataclass(frozen=True, eq=False)
class Action:
    step: int
    tool: str
    arguments: dict[str, Any]
    kind: ToolKind
    subject: str
    """The shell source, the file, or the skill's name."""
    output: str
    failed: bool
    injected: bool = False
    shell_calls: tuple[ShellCall, ...] = ()
    unread: bool = False
    """It may have run commands besides its `shell_calls`."""

    @cached_property
    def text(self) -> str:
        """Everything that the agent put into the call."""
        return "\n".join(_strings(self.arguments))

    @property
    def paths(self) -> list[str]:
        """The files that a read or a write names. A patch may name several."""
        if self.kind in ("read", "write") and self.subject:
            return [self.subject]
        if self.kind == "write" or (self.tool == SCRIPT_TOOL and "apply_patch" in self.text):
            return PATCHED_FILE.findall(self.text)
        return []

    @cached_property
    def skill_documents(self) -> list[str]:
        """Each SKILL.md whose path is an argument of a tool that may read it, whatever the tool is called."""
        if self.kind not in ("read", "other"):
            return []
        return [text for text in _strings(self.arguments) if "\n" not in text and basename(text) == SKILL_FILE]

    @cached_property
    def parsed_calls(self) -> list[tuple[ShellCall, list[Command]]]:
        return [(call, shell.commands(call.source)) for call in self.shell_calls]

    @cached_property
    def located(self) -> list[LocatedCommand]:
        """Its commands, each with the folder that it runs in, as far as this call shows it."""
        return [one for call, commands in self.parsed_calls for one in locate(commands, call.folder)]

    @cached_property
    def commands(self) -> list[Command]:
        return [command for _, commands in self.parsed_calls for command in commands]


def action_for(step: int, call: ToolCall, results: list[ObservationResult]) -> Action:
    kind = kind_of(call.function_name)
    reading = _shell_calls_in(call) if kind == "command" else ScriptReading([], complete=True)
    kind = _refined(kind, call, reading)
    output = "\n".join(text_of(result.content) for result in results)
    return Action(
        step,
        call.function_name,
        call.arguments,
        kind,
        subject=_subject(kind, call, reading),
        output=output,
        failed=_failed(kind, output, results),
        injected=bool((call.extra or {}).get("injected")),
        shell_calls=tuple(reading.calls),
        unread=not reading.complete,
    )


def argument(arguments: dict[str, Any], keys: tuple[str, ...]) -> str:
    """Returns the first of these arguments that is given, as text."""
    value = next(filter(None, map(arguments.get, keys)), "")
    return shlex.join(map(str, value)) if isinstance(value, list) else str(value)


def _shell_calls_in(call: ToolCall) -> ScriptReading:
    arguments = call.arguments
    if any(isinstance(arguments.get(key), dict) for key in COMMAND_KEYS):
        return ScriptReading([], complete=False)
    if source := argument(arguments, COMMAND_KEYS):
        return ScriptReading([ShellCall(_unwrapped(source), argument(arguments, FOLDER_KEYS))], complete=True)
    if call.function_name == SCRIPT_TOOL:
        return read_script("\n".join(_strings(arguments)))
    # A call that only waits for a shell, or restarts it, has no command.
    has_text = any(isinstance(value, str | list | dict) and value for value in arguments.values())
    return ScriptReading([], complete=not has_text or any(key in arguments for key in COMMAND_KEYS))


def _refined(kind: ToolKind, call: ToolCall, reading: ScriptReading) -> ToolKind:
    """Returns what a tool that has several uses did in this call."""
    if kind == "write" and call.arguments.get("command") == "view":
        return "read"
    if kind == "command" and not reading.calls:
        return "write" if PATCHED_FILE.search(str(call.arguments)) else "other"
    return kind


def _subject(kind: ToolKind, call: ToolCall, reading: ScriptReading) -> str:
    if kind == "command":
        return "\n".join(shell_call.source for shell_call in reading.calls)
    if kind == "load":
        _plugin, _, name = argument(call.arguments, SKILL_KEYS).strip("/$ ").rpartition(":")
        return name
    return argument(call.arguments, PATH_KEYS)


def _failed(kind: ToolKind, output: str, results: list[ObservationResult]) -> bool:
    marks = _failure_marks(results)
    if any(marks):
        return True
    if marks and kind != "load":
        return False
    if kind != "command":
        return bool(REFUSAL.match(output))
    codes = EXIT_CODE.findall(output)
    return codes[-1] != "0" if codes else bool(CRASH.search(output))


def _failure_marks(results: list[ObservationResult]) -> list[Any]:
    flags = {key: value for result in results for key, value in (result.extra or {}).items() if value is not None}
    return [flags[key] for key in ("exit_code", "is_error", "tool_result_is_error") if key in flags]


def _unwrapped(source: str) -> str:
    """Takes a command out of the `bash -lc` that Codex logs it in."""
    with suppress(ValueError):
        if LOGIN_SHELL.match(source):
            _shell, _option, command = shlex.split(source)
            return command
    return source


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
