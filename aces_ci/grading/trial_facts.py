"""Reads a trial's output against its case and skill: which skills were loaded, and which of their files were run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname
from typing import NamedTuple

from aces_ci.analysis.file_use import PRINTERS, read_from, script_of, written_to
from aces_ci.analysis.paths import resolve
from aces_ci.analysis.shell import Command
from aces_ci.evals.case import Case
from aces_ci.grading.actions import Action
from aces_ci.grading.activity import Activity, read_activity
from aces_ci.results.trial import Activation, TrialOutput
from aces_ci.skills.skill import SKILL_FILE, Bundle

FRONTMATTER_NAME = re.compile(r"""(?m)^[ \t\d→|:]*---\r?\n(?:.*\n){0,20}?[ \t\d→|:]*name: *["']?([\w.-]+)""")
FALLS_BACK = re.compile(r"\|\||2> ?/dev/null")
MISSING = re.compile(r"No such file|can't (?:open|read)|cannot (?:open|access|find)|does not exist", re.IGNORECASE)
TELLING_LINE = 20


class ScriptRun(NamedTuple):
    action: Action
    command: Command
    file: str
    """Its path within the skill."""


@dataclass(frozen=True)
class TrialFacts:
    """What every metric is given."""

    case: Case
    skill: Bundle
    output: TrialOutput
    neighbours: Sequence[str] = ()
    explicit_only: bool = False

    @cached_property
    def activity(self) -> Activity:
        return read_activity(self.output.trajectory)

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
    def runs(self) -> list[ScriptRun]:
        """Every run of one of the skill's files."""
        runs = []
        for action in self.activity.actions:
            for command, folder in action.located:
                script = script_of(command)
                if script and (file := self.skill_file(resolve(folder, script))) and not is_missing(script, action):
                    runs.append(ScriptRun(action, command, file))
        return runs

    @cached_property
    def shipped_runs(self) -> list[ScriptRun]:
        """The runs of files that the agent did not edit, for which the skill alone answers."""
        changed = list(self.output.files)
        for action in self.activity.actions:
            if action.kind != "read":
                changed += action.paths
            changed += [path for command in action.commands for path in written_to(command)]
        names = set(map(basename, changed))
        return [run for run in self.runs if basename(run.file) not in names]

    @property
    def left_alone(self) -> bool:
        return self.skill.name not in self.loads and not self.runs

    @cached_property
    def installed(self) -> re.Pattern[str]:
        """Matches the folder of an installed skill, at the start of any path in it."""
        names = "|".join(map(re.escape, (self.skill.name, *self.neighbours)))
        return re.compile(rf"(?<![\w.~$/{{}}-])[\w.~$/{{}}-]*?\bskills?/(?:{names})(?:/|(?![\w.-]))")

    def shows_skill(self, text: str) -> bool:
        """Whether it holds a line of the skill's body that would not turn up by chance."""
        body = self.skill.text.split("\n---", 1)[-1]
        return any(line in text for line in map(str.strip, body.splitlines()) if len(line) >= TELLING_LINE)

    def skill_file(self, path: str) -> str | None:
        """Returns the path within the skill, if this is one of its files."""
        if self._is_workspace_file(path):
            return None
        _, in_its_folder, within = f"/{path}".rpartition(f"/{self.skill.name}/")
        if in_its_folder:
            return within if within in self.skill.files else None
        # A shell may still be in the skill's folder from an earlier call, or name it with a variable.
        relative = re.sub(r"^\$[^/]*/", "", path)
        return relative if relative in self.skill.files and ("/" in relative or relative == SKILL_FILE) else None

    def is_skill_path(self, path: str) -> bool:
        """Whether it names a skill's file or folder, or the place where skills are kept."""
        if self._is_workspace_file(path):
            return False
        if basename(path) == SKILL_FILE or self.skill_file(path) or self.installed.search(path):
            return True
        holds_skills = re.search(r"(?:^|/)skills?(?:/\**)?$", path)
        return bool(holds_skills) and not any("skill" in own for own in self.case.inputs)

    def _is_workspace_file(self, path: str) -> bool:
        """Whether it is an input or the agent's own file, which may be a skill too, or be named like a skill's file."""
        same_name = self._workspace_files.get(basename(path), ())
        return any(f"/{path}".endswith(f"/{own}") for own in same_name) and not self.installed.search(path)

    @cached_property
    def _workspace_files(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in (*self.case.inputs, *self.output.files):
            by_name.setdefault(basename(path), []).append(path)
        return by_name

    def _loaded_by(self, action: Action) -> list[str]:
        if action.kind == "load":
            return [action.subject] if action.subject and not action.failed else []
        if action.kind == "write" or not (SKILL_FILE in action.text or self.skill.name in action.text):
            return []
        return self._read_by(action)

    def _read_by(self, action: Action) -> list[str]:
        paths = _printed_files(action)
        others = [path for path in paths if not self._is_workspace_file(path)]
        if paths and not others:
            return []
        headed = FRONTMATTER_NAME.findall(action.output)
        loaded = [name for path in others if (name := self._skill_read_at(path, action, headed))]
        # It may have been printed some other way, such as through a glob or Python.
        if self.skill.name in headed and self.shows_skill(action.output):
            loaded.append(self.skill.name)
        return loaded

    def _skill_read_at(self, path: str, action: Action, headed: list[str]) -> str | None:
        """Returns the skill that printing this path loaded. `headed` are those whose frontmatter was printed."""
        if basename(path) != SKILL_FILE or is_missing(path, action):
            return None
        name = basename(dirname(path))
        spelled_out = re.fullmatch(r"[\w-][\w.-]*", name)
        if spelled_out and (_plainly_succeeded(action) or name in headed):
            return name
        if (name == self.skill.name or not spelled_out) and self.shows_skill(action.output):
            return self.skill.name
        return None


def is_missing(path: str, action: Action) -> bool:
    """Whether the output says that this very file is not there."""
    name = re.escape("/".join(path.split("/")[-2:]).removeprefix("./"))
    report = re.compile(rf"""{name}\W?(?:: (?:\[Errno 2\] )?No such| for reading|$| does not)""")
    return any(MISSING.search(line) and report.search(line) for line in action.output.splitlines())


def _printed_files(action: Action) -> list[str]:
    printed = [
        resolve(folder, word)
        for command, folder in action.located
        if command.program in PRINTERS and not written_to(command)
        for word in read_from(command)
    ]
    named = action.paths if action.kind == "read" else []
    return [*named, *action.skill_documents, *printed]


def _plainly_succeeded(action: Action) -> bool:
    if action.kind == "other":  # It may only have described the file, or written it.
        return False
    # An exit code says little after `;` or `||`, so what was printed counts too.
    return not action.failed and bool(action.output.strip()) and not FALLS_BACK.search(action.subject)
