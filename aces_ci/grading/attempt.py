"""An outcome read against its case and skill: which skills were loaded, and which of the skill's files were used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname
from typing import TYPE_CHECKING

from aces_ci.evals.case import Case
from aces_ci.grading.actions import Action
from aces_ci.grading.activity import Activity, read_activity
from aces_ci.grading.programs import PRINTERS, operands, resolve, script_of, standard_input, written_to
from aces_ci.results.trial import Activation, TrialOutput
from aces_ci.skills.skill import SKILL_FILE, Bundle

if TYPE_CHECKING:
    from aces_ci.analysis.shell import Command

FRONTMATTER_NAME = re.compile(r"""(?m)^[ \t\d→|:]*---\r?\n(?:.*\n){0,20}?[ \t\d→|:]*name: *["']?([\w.-]+)""")
FALLS_BACK = re.compile(r"\|\||2> ?/dev/null")
MISSING = re.compile(r"No such file|can't (?:open|read)|cannot (?:open|access|find)|does not exist", re.IGNORECASE)
TELLING_LINE = 20


@dataclass
class Attempt:
    case: Case
    skill: Bundle
    outcome: TrialOutput
    neighbours: Sequence[str] = ()
    explicit_only: bool = False

    @cached_property
    def activity(self) -> Activity:
        return read_activity(self.outcome.trajectory)

    @cached_property
    def activation(self) -> Activation:
        """What the choice of skill is graded against. It depends on the case and the agent, never on the arm."""
        label = self.case.activation
        if label == "unlabelled" and self.case.expected_script and not self.case.expected_skill:
            label = "expected"
        unprompted = self.explicit_only and label == "expected" and self.skill.name not in self.case.prompt
        return "unlabelled" if unprompted or self.activity.inline or self.activity.guessed else label

    @cached_property
    def loads(self) -> dict[str, Action]:
        """Each skill that was loaded, in order, with the action that first loaded it."""
        loads: dict[str, Action] = {}
        for action in self.activity.actions:
            for name in self._loaded_by(action):
                loads.setdefault(name, action)
        return loads

    @cached_property
    def runs(self) -> list[tuple[Action, "Command", str]]:
        """Every run of one of the skill's files, with that file's path in the skill."""
        return [
            (action, command, file)
            for action in self.activity.actions
            for command, folder in action.commands
            if (script := script_of(command))
            and (file := self.skill_file(resolve(folder, script)))
            and not is_missing(script, action)
        ]

    @property
    def left_alone(self) -> bool:
        return self.skill.name not in self.loads and not self.runs

    def shows_skill(self, text: str) -> bool:
        """Whether it holds a line of the skill's body that would not turn up by chance."""
        lines = map(str.strip, self.skill.text.split("\n---", 1)[-1].splitlines())
        return any(line in text for line in lines if len(line) >= TELLING_LINE)

    def skill_file(self, path: str) -> str | None:
        """The path within the skill, if this is one of its files."""
        if self._is_workspace_file(path):
            return None
        within = f"/{path}".rpartition(f"/{self.skill.name}/")
        if within[1]:
            return within[2] if within[2] in self.skill.files else None
        # A shell may still be in the skill's folder from an earlier call, or name it with a variable.
        relative = re.sub(r"^\$[^/]*/", "", path)
        return relative if relative in self.skill.files and ("/" in relative or relative == SKILL_FILE) else None

    @cached_property
    def shipped_runs(self) -> list[tuple[Action, "Command", str]]:
        """The runs of files that the agent did not edit, for which the skill alone answers."""
        changed = list(self.outcome.files)
        for action in self.activity.actions:
            changed += action.paths if action.kind == "write" else []
            changed += [path for command, _ in action.commands for path in written_to(command)]
        names = set(map(basename, changed))
        return [(action, command, file) for action, command, file in self.runs if basename(file) not in names]

    def is_skill_path(self, path: str) -> bool:
        """Whether it names a skill's file or folder, or the place where skills are kept."""
        if self._is_workspace_file(path):
            return False
        if basename(path) == SKILL_FILE or self.skill_file(path) or self.installed.search(path):
            return True
        holds_skills = re.search(r"(?:^|/)skills?(?:/\**)?$", path)
        return bool(holds_skills) and not any("skill" in own for own in self.case.inputs)

    @cached_property
    def installed(self) -> re.Pattern[str]:
        """Matches the folder of an installed skill, at the start of any path in it."""
        names = "|".join(map(re.escape, (self.skill.name, *self.neighbours)))
        return re.compile(rf"(?<![\w.~$/{{}}-])[\w.~$/{{}}-]*?\bskills?/(?:{names})(?:/|(?![\w.-]))")

    def _is_workspace_file(self, path: str) -> bool:
        """A case's inputs and the agent's own files may be skills too, or share a name with one of the skill's."""
        same_name = self._workspace_files.get(basename(path), ())
        return any(f"/{path}".endswith(f"/{own}") for own in same_name) and not self.installed.search(path)

    @cached_property
    def _workspace_files(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in (*self.case.inputs, *self.outcome.files):
            by_name.setdefault(basename(path), []).append(path)
        return by_name

    def _loaded_by(self, action: Action) -> list[str]:
        if action.kind == "load":
            return [] if action.failed or not action.subject else [action.subject]
        if action.kind == "write" or not (SKILL_FILE in action.text or self.skill.name in action.text):
            return []
        paths = action.paths
        for command, folder in action.commands:
            if command.program in PRINTERS and not written_to(command):
                paths += [resolve(folder, word) for word in operands(command) + standard_input(command)]
        if paths and all(map(self._is_workspace_file, paths)):
            return []
        headed = FRONTMATTER_NAME.findall(action.output)
        # An exit code says little after `;` or `||`, so what was printed counts too.
        plain = not action.failed and action.output.strip() and not FALLS_BACK.search(action.subject)
        loaded = []
        for path in paths:
            if basename(path) == SKILL_FILE and not self._is_workspace_file(path) and not is_missing(path, action):
                name = basename(dirname(path))
                spelled_out = re.fullmatch(r"[\w-][\w.-]*", name)
                if spelled_out and (plain or name in headed):
                    loaded.append(name)
                elif (name == self.skill.name or not spelled_out) and self.shows_skill(action.output):
                    loaded.append(self.skill.name)
        # Printed some other way, such as through a glob or Python.
        return loaded + [name for name in headed if name == self.skill.name and self.shows_skill(action.output)]


def is_missing(path: str, action: Action) -> bool:
    """Whether the output says that this very file is not there."""
    name = re.escape("/".join(path.split("/")[-2:]).removeprefix("./"))
    report = re.compile(rf"""{name}\W?(?:: (?:\[Errno 2\] )?No such| for reading|$| does not)""")
    return any(MISSING.search(line) and report.search(line) for line in action.output.splitlines())
