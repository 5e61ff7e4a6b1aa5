"""A case's input files. Data goes to every arm; the skill itself and its answer keys go to none."""

import codecs
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from aces_ci.evals.documents import TRIGGER_FILE
from aces_ci.evals.placement import CODE, Parts, Source, place
from aces_ci.files import File, Files
from aces_ci.skills.layout import EVAL_FOLDERS, SKILL_FILE, SUITE_SUFFIXES, answer_keys
from aces_ci.skills.skill import Skill
from aces_ci.skills.tree import printable

MAX_FILES = 5_000
MAX_BYTES = 200_000_000
# Shorter texts, such as an empty `__init__.py`, are equal by chance.
SHORTEST_COPY = 24
LINES_COMPARED = 100
# What wrapping, indenting, quoting, escaping or a diff adds to a line.
LAYOUT = b" \t\r\n>#*+-`\\"
SKILL_FOLDERS = ("references", "reference", "scripts", "agents")
SAMPLE_FOLDERS = ("fixture", "test", "sample", "example", "input", "mock", "files")
GRADING_FOLDERS = ("environment", "harbor", "results", "tests")
GRADING_FILES = ("config.yml", "config.yaml", "eval.md", "eval.json", "grader.py", "grader.sh")


@dataclass
class Inputs:
    files: Files = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


class InputReader:
    """Reads each file of a suite once. Mistakes raise `ValueError`, and the caller adds where."""

    def __init__(self, skill: Skill, folder: str, suite_files: list[str]) -> None:
        self._skill, self._tree, self._folder, self._suite_files = skill, skill.tree, folder, suite_files
        self._read: dict[str, File] = {}
        self._copies: dict[bytes, bool] = {}
        self._bytes = 0

    @cached_property
    def _eval_folders(self) -> list[str]:
        folders = (self._folder, *(posixpath.join(self._skill.location, name) for name in EVAL_FOLDERS))
        real = [self._tree.locate(folder)[0] for folder in folders]
        return [folder for folder in real if not _holds(folder, self._skill.location)]

    @cached_property
    def _answer_keys(self) -> set[str]:
        return answer_keys(self._skill.contents.sources)

    @cached_property
    def _protected(self) -> set[bytes]:
        """The contents that no input may repeat."""
        contents = [file.content for path, file in self._skill.bundle.files.items() if _instructs(path)]
        contents += [self._skill.text.encode()]
        contents += [self._tree.read(self._tree.locate(file)[0]).content for file in self._suite_files]
        return {plain for plain in map(_plain, contents) if len(plain) >= SHORTEST_COPY}

    @cached_property
    def _skill_lines(self) -> list[bytes]:
        """The substantial lines of SKILL.md, or an even spread of them, which bounds the search of a large input."""
        bare = dict.fromkeys(line.translate(None, LAYOUT) for line in self._skill.text.encode().splitlines())
        lines = [line for line in bare if len(line) >= SHORTEST_COPY]
        return lines[:: len(lines) // LINES_COMPARED + 1]

    def for_case(self, listed: list[Any], prompt: str, workdir: str, beside: str) -> Inputs:
        """`beside` is the folder of the file that holds the case."""
        inputs = Inputs()
        found: dict[Parts, tuple[Source, File]] = {}
        for item in listed:
            name, target, content = _understood(item, workdir)
            if content is not None:
                self._add(inputs, target, File(content.encode()))
                continue
            start = self._find(name, beside)
            if start is None:
                inputs.missing.append(name)
                continue
            for below, real in self._walk(start, name, inputs):
                label = PurePosixPath(name, *below).as_posix()
                if self._is_withheld(real, listed=self._tree.locate(start)[0]) or self._is_copy(self._file(real)):
                    inputs.withheld.append(label)
                elif target:
                    inputs.files["/".join((target, *below))] = self._file(real)
                else:
                    source = self._source(start, below, name)
                    found.setdefault(source.parts, (source, self._file(real)))
        paths = place([source for source, _ in found.values()], prompt, workdir) if found else []
        placed = {path: file for path, (_, file) in zip(paths, found.values(), strict=True)}
        if twice := placed.keys() & inputs.files.keys():
            raise ValueError(f"two inputs would be at {min(twice)}. Give one of them another `path`")
        inputs.files = dict(sorted((placed | inputs.files).items()))
        return inputs

    def fixtures(self, prompt: str, workdir: str) -> Inputs:
        """All of `files/` in the eval folder."""
        relative = posixpath.relpath(f"/{self._folder}/files", f"/{self._skill.location}")
        return self.for_case([relative], prompt, workdir, self._folder)

    def tree(self, name: str) -> Inputs:
        """A folder of the eval folder that serves the trials, less any link to the skill or copy of it."""
        inputs, folder = Inputs(), posixpath.join(self._folder, name)
        own = posixpath.join(self._tree.locate(self._folder)[0], name)
        for below, real in self._walk(folder, name, inputs):
            if not _holds(own, real) and self._is_withheld(real, listed=real):
                inputs.withheld.append("/".join(below))
            else:
                self._add(inputs, "/".join(below), self._file(real))
        inputs.files = dict(sorted(inputs.files.items()))
        return inputs

    def _add(self, inputs: Inputs, path: str, file: File) -> None:
        if self._is_copy(file):
            inputs.withheld.append(path)
        else:
            inputs.files[path] = file

    def _find(self, name: str, beside: str) -> str | None:
        folder = self._folder
        bases = (self._skill.location, beside, folder, f"{folder}/files", posixpath.dirname(folder), "")
        paths = (posixpath.normpath(posixpath.join(base, name)) for base in bases if not name.startswith("/"))
        return next((path for path in paths if self._tree.locate(path)[1] in ("file", "folder")), None)

    def _walk(self, start: str, name: str, inputs: Inputs) -> Iterator[tuple[Parts, str]]:
        """Each file's path below `start`, and where it really is."""
        pending: list[tuple[Parts, tuple[str, ...]]] = [((), ())]
        for _ in range(2 * MAX_FILES):
            if not pending:
                return
            below, above = pending.pop()
            real, kind = self._tree.locate(posixpath.join(start, *below))
            if kind == "file":
                yield tuple(map(printable, below)), real
            elif kind != "folder":
                inputs.missing.append(printable(posixpath.join(name, *below)))
            elif real not in above:
                pending += [((*below, child), (*above, real)) for child in reversed(self._tree.children(real))]
        raise ValueError(f"{name} holds too many files: a suite may have {MAX_FILES:,}. List fewer")

    def _file(self, real: str) -> File:
        if real not in self._read:
            self._bytes += self._tree.size(real)
            if self._bytes > MAX_BYTES or len(self._read) >= MAX_FILES:
                raise ValueError(
                    f"the suite's files come to over {MAX_BYTES // 10**6} MB or {MAX_FILES:,} files. Use smaller ones"
                )
            self._read[real] = self._tree.read(real)
        return self._read[real]

    def _is_copy(self, file: File) -> bool:
        content = file.content
        if content not in self._copies:
            plain = _plain(content)
            self._copies[content] = plain in self._protected or self._holds_the_skill(plain)
        return self._copies[content]

    def _holds_the_skill(self, plain: bytes) -> bool:
        """A copy that still bears the skill's name may date from when the skill was much shorter."""
        named = plain.startswith(b"---") and f"\nname: {self._skill.name}\n".encode() in plain[:2_000]
        bare = plain.translate(None, LAYOUT)
        # Far more text, without the skill's description, is data that the skill quotes. The baseline needs it.
        described = self._skill.description.encode().translate(None, LAYOUT) in bare
        if len(bare) > 2 * len(self._skill.text.encode()) and not (named or described):
            return False
        return sum(line in bare for line in self._skill_lines) > len(self._skill_lines) * (0.2 if named else 0.5)

    def _is_withheld(self, real: str, listed: str) -> bool:
        """A file that a `listed` folder swept up gets less benefit of the doubt than one that the author named."""
        for folder in self._eval_folders:
            if _holds(folder, real):
                top, *below = real.removeprefix(f"{folder}/").lower().split("/")
                if below:
                    return top in GRADING_FOLDERS or (below == ["eval.json"] and top != "files")
                another_suite = "eval" in top and top.endswith(SUITE_SUFFIXES)
                return top in GRADING_FILES or another_suite or bool(TRIGGER_FILE.match(top)) or _holds(listed, folder)
        if not _holds(self._skill.location, real):
            return posixpath.basename(real) == ".env"
        path = real.removeprefix(f"{self._skill.location}/")
        swept_with_skill = _holds(listed, self._skill.location) and not _is_sample(path)
        return _instructs(path) or path in self._answer_keys or path == ".env" or swept_with_skill

    def _source(self, start: str, below: Parts, name: str) -> Source:
        parts = (*PurePosixPath(start).parts, *below)
        location, fixtures = self._skill.location, f"{self._folder}/files"
        own_from = len(PurePosixPath(location).parts) if _holds(location, start) else 0
        if _holds(fixtures, start):
            default = ("input", *parts[fixtures.count("/") + 1 :])
        else:
            default = (*(part for part in PurePosixPath(name).parts if part != ".."), *below)
        return Source(parts, own_from, len(parts) - len(below) - 1, default)


def _holds(folder: str, path: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _is_sample(path: str) -> bool:
    return any(folder.lower().startswith(SAMPLE_FOLDERS) for folder in path.split("/")[:-1])


def _instructs(path: str) -> bool:
    """Whether a file of the skill is its instructions or its code, and not data."""
    top, slash, _ = path.partition("/")
    if path == SKILL_FILE or (slash and top in SKILL_FOLDERS):
        return True
    return path.lower().endswith((".md", ".mdx", *CODE)) and not _is_sample(path)


def _plain(content: bytes) -> bytes:
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").strip()


def _understood(item: Any, workdir: str) -> tuple[str, str, str | None]:
    """An item of `files` as where to read it, where to put it if the author says, and its inline content."""
    fields = item if isinstance(item, dict) else {"source": item}
    path, content = fields.get("path") or fields.get("dest") or fields.get("name"), fields.get("content")
    source = fields.get("source") or fields.get("src")
    name, target = (source, path or "") if source else (path, "" if content is None else path)
    if not (isinstance(name, str) and name.strip() and isinstance(target, str) and isinstance(content, str | None)):
        raise ValueError('write each of `files` as a path, or as {"path": "...", "content": "..."}')
    if "\0" in name + target or "\n" in name + target:
        raise ValueError('one of `files` is not a path. Give inline text as {"path": "...", "content": "..."}')
    inside = PurePosixPath(target.replace("\\", "/").removeprefix(f"{workdir}/"))
    if (target or content is not None) and (inside.is_absolute() or ".." in inside.parts or not inside.parts):
        raise ValueError(f"the input {target or name} would lie outside the workspace. Give it a relative `path`")
    return name.replace("\\", "/"), inside.as_posix() if target else "", content
