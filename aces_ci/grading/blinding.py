"""Hides whether a skill was there, without hiding the work or the answer."""

import re
from dataclasses import replace
from functools import cached_property
from posixpath import basename
from typing import TYPE_CHECKING

from aces_ci.grading.actions import Action, operands, resolve, written_to
from aces_ci.grading.activity import Said
from aces_ci.grading.attempt import INERT, Attempt, is_missing, script_of
from aces_ci.grading.chatter import without_chatter
from aces_ci.results.trial import ProducedFile
from aces_ci.skills.skill import SKILL_FILE

if TYPE_CHECKING:
    from aces_ci.scan.shell import Command

SEPARATOR = re.compile(r"(\s*(?:&&|\|\||;|\n)\s*)")
LINE_NUMBER = re.compile(r"^\s*\d+[\t→|:] ?")


class Blindfold:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        names = "|".join(map(re.escape, (attempt.skill.name, *attempt.neighbours)))
        self._folder = re.compile(rf"(?<![\w.~$/{{}}-])[\w.~$/{{}}-]*?\bskills?/(?:{names})(?:/|(?![\w.-]))")

    def answer(self) -> str:
        said = self._attempt.activity.answer
        return self._speech(said.text, narration=False) if said else ""

    def timeline(self) -> list[Said | Action]:
        activity = self._attempt.activity
        actions = {action: self._action(action) for action in activity.actions}
        # What is said beside a hidden call is about that call.
        hidden = {action.step for action in actions} - {action.step for action in actions.values() if action}
        shown: list[Said | Action | None] = []
        for entry in activity.timeline:
            if isinstance(entry, Action):
                shown.append(actions[entry])
            elif entry is not activity.answer and entry.step not in hidden:
                text = self._speech(entry.text, narration=True)
                shown.append(replace(entry, text=text) if text else None)
        return [entry for entry in shown if entry]

    def files(self) -> dict[str, ProducedFile]:
        return {
            path: file.model_copy(update={"text": file.text and self._neutral(file.text)})
            for path, file in self._attempt.outcome.files.items()
            if not self._folder.search(path)
        }

    def _speech(self, text: str, *, narration: bool) -> str:
        attempt = self._attempt
        return without_chatter(self._neutral(text), attempt.skill.name, attempt.case.prompt, narration=narration)

    def _neutral(self, text: str) -> str:
        """`~/.claude/skills/NAME/scripts/x.py` becomes `./scripts/x.py`."""
        return self._folder.sub("./", text) if "skill" in text else text

    def _action(self, action: Action) -> Action | None:
        attempt = self._attempt
        if action.kind == "load":
            return None
        if action.kind in ("read", "search"):
            places = [action.subject, str(action.arguments.get("pattern", ""))]
            if any(map(attempt.is_skill_path, places)):
                return None
        studying = [command for command, folder in action.commands if self._studies(action, command, folder)]
        subject = action.subject
        if studying or action in attempt.loads.values():
            if not studying or not any(_does_work(command, studying) for command, _ in action.commands):
                return None
            subject = self._without(studying, action)
        echoes = studying or any(line in action.output for line in self._description_lines)
        lines = [line for line in action.output.splitlines() if not (echoes and self._is_from_skill(line))]
        if action.kind == "search" or all(command.program in INERT for command, _ in action.commands):
            lines = [line for line in lines if not self._folder.search(line)]
        arguments = {key: self._neutral(v) if isinstance(v, str) else v for key, v in action.arguments.items()}
        output = self._neutral("\n".join(lines))
        return replace(action, subject=self._neutral(subject), arguments=arguments, output=output)

    def _studies(self, action: Action, command: "Command", folder: str) -> bool:
        """Whether it only looks at skills, or reaches for a script that is not there."""
        if script := script_of(command):
            return self._attempt.is_skill_path(resolve(folder, script)) and is_missing(script, action)
        if command.program not in INERT - {"echo", "printf"} or written_to(command):
            return False
        if command.piped_from:
            return self._studies(action, command.pipeline[0], folder)
        return any(self._attempt.is_skill_path(resolve(folder, word)) for word in operands(command) or ["."])

    def _without(self, studying: list["Command"], action: Action) -> str:
        """The source less those commands."""
        hidden = [command.words for command in studying]
        parts = SEPARATOR.split(action.subject)
        kept = ""
        for separator, part in zip(["", *parts[1::2]], parts[::2], strict=True):
            commands = replace(action, subject=part).commands
            if not commands or any(command.words not in hidden for command, _ in commands):
                kept += separator + part if kept else part
        return kept

    def _is_from_skill(self, line: str) -> bool:
        bare = LINE_NUMBER.sub("", line).strip()
        return bare in self._text_lines or line.strip() in self._text_lines or SKILL_FILE in line

    @cached_property
    def _description_lines(self) -> list[str]:
        return [line for line in self._attempt.skill_lines if line.startswith("description:")]

    @cached_property
    def _text_lines(self) -> set[str]:
        """The lines of SKILL.md, and of the skill's other files that the agent named without running them."""
        attempt = self._attempt
        named = "\n".join(action.subject for action in attempt.activity.actions)
        files = (file for path, file in attempt.skill.files.items() if path == SKILL_FILE or basename(path) in named)
        return {line.strip() for file in files for line in file.content.decode(errors="replace").splitlines()}


def _does_work(command: "Command", studying: list["Command"]) -> bool:
    idle = command.program in ("", "cd", "echo", "printf", "true", "pwd") and not written_to(command)
    return command not in studying and not idle
