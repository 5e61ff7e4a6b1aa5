"""An outcome read against its case and skill: which skills were loaded, and which of the skill's files were used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from posixpath import basename
from typing import TYPE_CHECKING

from aces_ci.evals.case import Case
from aces_ci.grading.actions import Action, operands, resolve, written_to
from aces_ci.grading.activity import Activity, read_activity
from aces_ci.results.trial import Activation, Outcome
from aces_ci.skills.skill import SKILL_FILE, Bundle

if TYPE_CHECKING:
    from aces_ci.scan.shell import Command

READERS = {
    "cat",
    "head",
    "tail",
    "sed",
    "awk",
    "less",
    "more",
    "bat",
    "nl",
    "tac",
    "cut",
    "strings",
    "xxd",
    "grep",
    "egrep",
    "rg",
}
LOOKERS = READERS | {
    "ls",
    "find",
    "tree",
    "stat",
    "file",
    "wc",
    "test",
    "which",
    "type",
    "pwd",
    "sort",
    "uniq",
    "diff",
    "du",
}
INERT = LOOKERS | {"", "[", "cd", "pushd", "popd", "echo", "printf", "true", "set", "mkdir", "chmod", "sleep", "clear"}
"""Programs that neither run a file nor write one, unless they are redirected."""
INTERPRETER = re.compile(
    r"(?:python|pypy)[\d.]*|(?:ba|z|da|k)?sh|source|\.|node|tsx|ts-node|ruby|perl|php|pwsh|Rscript"
)
LAUNCHERS = {"uv", "uvx", "poetry", "pipenv", "pdm", "conda", "npx", "bun", "deno", "go", "dotnet", "swift", "java"}
NOT_RUNNING = re.compile(r"-[cen]|--check|py_compile|compileall")

SKILLS_FOLDER = re.compile(r"(?:^|/)skills?(?:/\.system)?(?:/([^/]+))?(?:/(.*))?$")
FRONTMATTER_NAME = re.compile(r"""(?m)^[\s\d→|:]*---\s*\n(?:.*\n){0,20}?[\s\d→|:]*name: *["']?([\w.-]+)""")
MISSING = re.compile(r"No such file|can't (?:open|read)|cannot (?:open|access|find)|does not exist", re.IGNORECASE)
TELLING_LINE = 20
"""A line this long does not turn up by chance."""


@dataclass
class Attempt:
    case: Case
    skill: Bundle
    outcome: Outcome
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

    @cached_property
    def skill_lines(self) -> frozenset[str]:
        text = self.skill.files[SKILL_FILE].content if SKILL_FILE in self.skill.files else b""
        lines = map(str.strip, text.decode(errors="replace").splitlines())
        return frozenset(line for line in lines if len(line) >= TELLING_LINE)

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

    def is_intact(self, file: str) -> bool:
        """Whether the agent left this file of the skill as it was shipped."""
        changed = [*self.outcome.files, *(action.subject for action in self.activity.actions if action.kind == "write")]
        for action in self.activity.actions:
            for command, _ in action.commands:
                edits = command.program in ("cp", "mv", "patch") or any(w.startswith("-i") for w in command.arguments)
                changed += written_to(command) + (operands(command)[-1:] if edits and not script_of(command) else [])
        return basename(file) not in map(basename, changed)

    def is_skill_path(self, path: str) -> bool:
        """Whether it names a skill's file or folder, or the place where skills are kept."""
        if self._is_workspace_file(path):
            return False
        return bool(SKILLS_FOLDER.search(path) or basename(path) == SKILL_FILE or self.skill_file(path))

    def _is_workspace_file(self, path: str) -> bool:
        """A case's inputs and the agent's own files may be skills too, or share a name with one of the skill's."""
        return (
            any(f"/{path}".endswith(f"/{own}") for own in self._workspace_files.get(basename(path), ()))
            and f"skills/{self.skill.name}/" not in path
        )

    @cached_property
    def _workspace_files(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in (*self.case.inputs, *self.outcome.files):
            by_name.setdefault(basename(path), []).append(path)
        return by_name

    def _loaded_by(self, action: Action) -> list[str]:
        if action.kind == "load":
            return [] if action.failed or not action.subject else [action.subject]
        if action.kind in ("write", "search") or SKILL_FILE not in action.text:
            return []
        read = [action.subject] if action.kind == "read" else []
        for command, folder in action.commands:
            if command.program in READERS - {"grep", "egrep", "rg"} and not written_to(command):
                sources = operands(command) + [target for operator, target in command.redirects if operator == "<"]
                read += [resolve(folder, word) for word in sources]
        read = [path for path in read if basename(path) == SKILL_FILE]
        if read and all(map(self._is_workspace_file, read)):
            return []
        # An exit code says little after `;` or `||`, so what was printed counts first.
        known = (self.skill.name, *self.neighbours, *self.case.acceptable_skills)
        shown = [name for name in FRONTMATTER_NAME.findall(action.output) if name in known]
        if sum(line in action.output for line in self.skill_lines) > (0 if read and not shown else 2):
            shown.append(self.skill.name)
        plain = not action.failed and action.output.strip() and not re.search(r"\|\||2> ?/dev/null", action.subject)
        named = [basename(path.rpartition("/")[0]) for path in read if plain and not is_missing(path, action)]
        return shown + [name for name in named if re.fullmatch(r"[\w-][\w.-]*", name)]


def script_of(command: "Command") -> str | None:
    """The file that a command executes. Printing, listing or checking a script does not run it."""
    if not command.words or command.program in INERT:
        return None
    words = command.unwrapped
    if command.program in LAUNCHERS:
        start = next((at for at, word in enumerate(words) if INTERPRETER.fullmatch(word)), None)
        if start is None:
            return next((word for word in words[1:] if re.fullmatch(r"[^-].*\.[a-z]{1,5}", word)), None)
        words = words[start:]
    if not INTERPRETER.fullmatch(basename(words[0])):
        return words[0] if "/" in words[0] or "." in words[0] else None
    for before, word in pairwise(words):
        if NOT_RUNNING.fullmatch(word) and not (word == "-e" and words[0].endswith("sh")):
            return None
        if not word.startswith("-"):
            return f"{word.replace('.', '/')}.py" if before == "-m" else word
    return next((target for operator, target in command.redirects if operator == "<"), None)


def is_missing(path: str, action: Action) -> bool:
    """Whether the output says that this very file is not there."""
    name = re.escape("/".join(path.split("/")[-2:]).removeprefix("./"))
    report = re.compile(rf"""{name}\W?(?:: (?:\[Errno 2\] )?No such| for reading|$| does not)""")
    return any(MISSING.search(line) and report.search(line) for line in action.output.splitlines())
