"""Reads from a trajectory what a trial asked for, did not find, and never got."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

from aces_ci.analysis.shell import Command
from aces_ci.atif import Trajectory
from aces_ci.grading.actions import Action
from aces_ci.grading.activity import read_activity

LackKind = Literal["program", "module", "node-module", "repository"]

NAME = r"(?P<name>[A-Za-z][\w.+-]{0,60})"
SIGNS: tuple[tuple[LackKind, re.Pattern[str]], ...] = (
    ("program", re.compile(rf": {NAME}: command not found\s*$", re.MULTILINE)),
    ("program", re.compile(rf"(?:: \d+|sh): {NAME}: not found\s*$", re.MULTILINE)),
    ("program", re.compile(rf"(?:env|xargs|timeout): (?:failed to run command )?\W?{NAME}\W?: No such file")),
    ("program", re.compile(rf"in _execute_child\n(?:.*\n){{1,3}}FileNotFoundError: .* directory: '{NAME}'")),
    ("program", re.compile(rf"Error: spawn(?:Sync)? {NAME} ENOENT")),
    ("program", re.compile(rf"^make.*: {NAME}: No such file or directory\nmake.* Error 127", re.MULTILINE)),
    ("module", re.compile(r"(?:ModuleNotFoundError|python[\d.]*): No module named '?(?P<name>\w{1,60})(?![\w.])")),
    ("node-module", re.compile(r"^Error.*: Cannot find (?:module|package) '(?P<name>[@\w][\w@./-]{0,80})'", re.M)),
    ("repository", re.compile(r"^(?:fatal|warning): [Nn]ot a (?P<name>git) repository", re.MULTILINE)),
)
PROBING_ARGUMENTS = frozenset({"--version", "-version", "-v", "-V", "version", "--help", "-h", "help"})
ONLY_IMPORTS = re.compile(r"import [\w., ]+(?:; ?print\([^;\n]*\))?")
TYPO_LIKENESS = 0.8
TEXT_READERS = frozenset({"cat", "cd", "echo", "grep", "head", "ls", "rg", "sed", "tail"})


class Lack(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @classmethod
    def parse(cls, written: str) -> "Lack":
        kind, _, name = written.partition(" ")
        return cls(kind, name)


def lacks_in(trajectory: Trajectory) -> list[str]:
    """Lists what the trial lacked. A typo that it corrected, a probe that it got past and a later install are not."""
    actions = [action for action in read_activity(trajectory).actions if action.kind == "command"]
    found = []
    for position, action in enumerate(actions):
        for lack in _reported(action):
            worked_later = [later for later in actions[position + 1 :] if _worked(later)]
            if not _was_got_past(lack, action, worked_later):
                found.append(str(lack))
    return list(dict.fromkeys(found))


def _reported(action: Action) -> Iterator[Lack]:
    # A log that the agent merely printed may tell of another machine's lacks.
    if not action.failed and all(command.program in TEXT_READERS for command in action.commands):
        return
    for kind, sign in SIGNS:
        yield from (Lack(kind, match["name"]) for match in sign.finditer(action.output))


def _worked(action: Action) -> bool:
    return not action.failed and not any(_reported(action))


def _was_got_past(lack: Lack, action: Action, worked_later: Sequence[Action]) -> bool:
    later = [command for each in worked_later for command in each.commands]
    if later and _is_a_probe(lack, action):
        return True
    if lack.kind == "repository":
        return any(command.program == "git" for command in later)
    if lack.kind == "program":
        return _ran_the_like(lack.name, later)
    return _installed(lack.name, later) or action.subject in [each.subject for each in worked_later]


def _installed(module: str, commands: Sequence[Command]) -> bool:
    return any({"install", module} <= set(command.arguments) for command in commands)


def _ran_the_like(program: str, commands: Sequence[Command]) -> bool:
    """Tells whether the program ran after all, or the one that it was a slip for."""
    programs = [command.program for command in commands if command.words[:1] != ["command"]]
    same_letters = any(sorted(program) == sorted(other) for other in programs)
    return same_letters or bool(get_close_matches(program, programs, cutoff=TYPO_LIKENESS))


def _is_a_probe(lack: Lack, action: Action) -> bool:
    if lack.kind != "program":
        return any(ONLY_IMPORTS.fullmatch(word) for command in action.commands for word in command.arguments)
    uses = [command for command in action.commands if command.program == lack.name]
    return bool(uses) and all(command.arguments and set(command.arguments) <= PROBING_ARGUMENTS for command in uses)
