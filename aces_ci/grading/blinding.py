"""Hides whether a skill was there, without hiding the work or the answer."""

import re
from collections import Counter
from dataclasses import replace
from posixpath import basename
from typing import TYPE_CHECKING

from aces_ci.grading.actions import Action
from aces_ci.grading.activity import Said
from aces_ci.grading.attempt import MISSING, Attempt, is_missing
from aces_ci.grading.chatter import without_chatter
from aces_ci.grading.programs import IDLE, is_inert, operands, resolve, script_of
from aces_ci.results.trial import ProducedFile
from aces_ci.skills.skill import SKILL_FILE

if TYPE_CHECKING:
    from aces_ci.analysis.shell import Command

SEPARATOR = re.compile(r"( ?(?:&&|\|\||;|\n) ?)")
LINE_NUMBER = re.compile(r"^\s*\d+[\t→|:] ?")


class Blindfold:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._ran = {file for _, _, file in attempt.runs}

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
            if not self._attempt.installed.search(path)
        }

    def _speech(self, text: str, *, narration: bool) -> str:
        attempt = self._attempt
        return without_chatter(self._neutral(text), attempt.skill.name, attempt.case.prompt, narration=narration)

    def _neutral(self, text: str) -> str:
        """`~/.claude/skills/NAME/scripts/x.py` becomes `./scripts/x.py`."""
        return self._attempt.installed.sub("./", text) if "skill" in text else text

    def _action(self, action: Action) -> Action | None:
        attempt = self._attempt
        if action.kind == "load" or (re.search("(?i)todo|plan$", action.tool) and "skill" in action.text.lower()):
            return None
        if action.kind in ("read", "search"):
            pattern = str(action.arguments.get("pattern", ""))
            places = [action.subject, pattern if "/" in pattern or "." in pattern else ""]
            if any(map(attempt.is_skill_path, places)):
                return None
        studying: set[Command] = set()
        for command, folder in action.commands:
            if self._studies(action, command, folder) or (is_inert(command) and studying & set(command.piped_from)):
                studying.add(command)
        if studying and not any(_does_work(command, studying) for command, _ in action.commands):
            return None
        lines = action.output.splitlines()
        if studying or self._echoes(action.output):
            lines = self._without_skill_text(lines, action)
            if not studying and not "".join(lines).strip():
                return None
        if action.kind != "read" and all(is_inert(command) for command, _ in action.commands):
            lines = [line for line in lines if "skill" not in line or not attempt.installed.search(line)]
        return replace(
            action,
            subject=self._neutral(self._without(studying, action) if studying else action.subject),
            arguments={key: self._neutral(v) if isinstance(v, str) else v for key, v in action.arguments.items()},
            output=self._neutral("\n".join(lines)),
        )

    def _studies(self, action: Action, command: "Command", folder: str) -> bool:
        """Whether it only looks at skills, or reaches for a script that is not there."""
        if script := script_of(command):
            return self._attempt.is_skill_path(resolve(folder, script)) and is_missing(script, action)
        if not is_inert(command) or command.program in ("echo", "printf"):
            return False
        paths = operands(command) or ([] if command.piped_from else ["."])
        return any(self._attempt.is_skill_path(resolve(folder, word)) for word in paths)

    def _without(self, studying: set["Command"], action: Action) -> str:
        """The source less those commands."""
        hidden = [command.words for command in studying]
        parts = SEPARATOR.split(action.subject)
        kept = ""
        for separator, part in zip(["", *parts[1::2]], parts[::2], strict=True):
            commands = replace(action, subject=part).commands if part.strip() else []
            if not commands or any(command.words not in hidden for command, _ in commands):
                kept += separator + part if kept else part
        return kept

    def _echoes(self, output: str) -> bool:
        return f"name: {self._attempt.skill.name}" in output and self._attempt.shows_skill(output)

    def _without_skill_text(self, lines: list[str], action: Action) -> list[str]:
        """A line goes only as often as the skill has it, since a script may print what an example shows."""
        attempt = self._attempt
        unread = Counter(
            line.strip()
            for path, file in attempt.skill.files.items()
            if path == SKILL_FILE or (basename(path) in action.subject and path not in self._ran)
            for line in file.content.decode(errors="replace").splitlines()
        )
        kept = []
        for line in lines:
            key = line.strip() if unread[line.strip()] else LINE_NUMBER.sub("", line).strip()
            if unread[key]:
                unread[key] -= 1
            elif SKILL_FILE not in line and not ("skill" in line and MISSING.search(line)):
                kept.append(line)
        return kept


def _does_work(command: "Command", studying: set["Command"]) -> bool:
    return command not in studying and not (command.program in IDLE and is_inert(command))
