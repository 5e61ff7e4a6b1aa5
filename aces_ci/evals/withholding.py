"""Decides which inputs are part of the skill or of its answer key, and so go to no arm."""

import posixpath
from functools import cached_property

from aces_ci.evals.formats.triggers import TRIGGER_FILE
from aces_ci.evals.placement import CODE
from aces_ci.evals.suite_files import real_path
from aces_ci.files import File
from aces_ci.skills.layout import EVAL_FOLDERS, SKILL_FILE, SUITE_SUFFIXES, answer_keys
from aces_ci.skills.skill import Skill

# Shorter texts, such as an empty `__init__.py`, are equal by chance.
SHORTEST_COPY = 24
LINES_COMPARED = 100
# What wrapping, indenting, quoting, escaping or a diff adds to a line.
LAYOUT = b" \t\r\n>#*+-`\\"
SKILL_FOLDERS = ("references", "reference", "scripts", "agents")
SAMPLE_FOLDERS = ("fixture", "test", "sample", "example", "input", "mock", "files")
GRADING_FOLDERS = ("environment/", "harbor/", "results/", "tests/")
GRADING_FILES = ("config.yml", "config.yaml", "eval.md", "eval.json", "grader.py", "grader.sh")


class Withholding:
    def __init__(self, skill: Skill, eval_folder: str, suite_files: list[str]) -> None:
        self._skill = skill
        self._eval_folder = eval_folder
        self._suite_files = suite_files
        self._copies: dict[bytes, bool] = {}

    def by_path(self, real: str, listed: str) -> bool:
        """Whether a file is withheld for where it lies.

        One that a `listed` folder swept up gets less benefit of the doubt than one that the author named.
        """
        for folder in self._eval_folders:
            if holds(folder, real):
                return _is_grading_material(real.removeprefix(f"{folder}/"), swept=holds(listed, folder))
        location = self._skill.location
        if not holds(location, real):
            return posixpath.basename(real) == ".env"
        path = real.removeprefix(f"{location}/")
        swept_with_skill = holds(listed, location) and not _is_sample(path)
        return _instructs(path) or path in self._answer_keys or path == ".env" or swept_with_skill

    def by_content(self, file: File) -> bool:
        """Whether a file is a copy of the skill's instructions, its code or its suite."""
        if file.content not in self._copies:
            plain = _plain(file)
            self._copies[file.content] = plain in self._protected or self._holds_the_skill(plain)
        return self._copies[file.content]

    @cached_property
    def _eval_folders(self) -> list[str]:
        folders = (self._eval_folder, *(posixpath.join(self._skill.location, name) for name in EVAL_FOLDERS))
        real = [real_path(folder, self._skill) for folder in folders]
        return [folder for folder in real if not holds(folder, self._skill.location)]

    @cached_property
    def _answer_keys(self) -> set[str]:
        return answer_keys(self._skill.contents.sources)

    @cached_property
    def _protected(self) -> set[bytes]:
        """The contents that no input may repeat."""
        files = [file for path, file in self._skill.bundle.files.items() if _instructs(path)]
        files.append(File(self._skill.text.encode()))
        files += [self._skill.tree.read(real_path(path, self._skill)) for path in self._suite_files]
        return {plain for plain in map(_plain, files) if len(plain) >= SHORTEST_COPY}

    @cached_property
    def _skill_lines(self) -> list[bytes]:
        """The substantial lines of SKILL.md, or an even spread of them, which bounds the search of a large input."""
        bare = dict.fromkeys(line.translate(None, LAYOUT) for line in self._skill.text.encode().splitlines())
        lines = [line for line in bare if len(line) >= SHORTEST_COPY]
        return lines[:: len(lines) // LINES_COMPARED + 1]

    def _holds_the_skill(self, plain: bytes) -> bool:
        named = plain.startswith(b"---") and f"\nname: {self._skill.name}\n".encode() in plain[:2_000]
        bare = plain.translate(None, LAYOUT)
        # Far more text, without the skill's description, is data that the skill quotes. The baseline needs it.
        described = self._skill.description.encode().translate(None, LAYOUT) in bare
        if len(bare) > 2 * len(self._skill.text.encode()) and not (named or described):
            return False
        # A copy that still bears the skill's name may date from when the skill was much shorter.
        share = 0.2 if named else 0.5
        return sum(line in bare for line in self._skill_lines) > share * len(self._skill_lines)


def holds(folder: str, path: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _is_grading_material(path: str, swept: bool) -> bool:
    """Takes a path within the eval folder. A fixture's own `Tests/` is not the grader's `tests/`."""
    top, *below = path.lower().split("/")
    if below:
        return path.startswith(GRADING_FOLDERS) or (below == ["eval.json"] and top != "files")
    another_suite = "eval" in top and top.endswith(SUITE_SUFFIXES)
    return top in GRADING_FILES or another_suite or bool(TRIGGER_FILE.match(top)) or swept


def _is_sample(path: str) -> bool:
    *folders, _ = path.lower().split("/")
    return any(folder.startswith(SAMPLE_FOLDERS) for folder in folders)


def _instructs(path: str) -> bool:
    """Whether a file of the skill is its instructions or its code, and not data."""
    top, slash, _ = path.partition("/")
    if path == SKILL_FILE or (slash and top in SKILL_FOLDERS):
        return True
    return path.lower().endswith((".md", ".mdx", *CODE)) and not _is_sample(path)


def _plain(file: File) -> bytes:
    """Gives a file's content without what saving it another way would change."""
    text = file.text
    content = file.content if text is None else text.encode()
    return content.replace(b"\r\n", b"\n").strip()
