"""A case's input files. Data goes to every arm; the skill itself and its answer keys go to none."""

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from aces_ci.evals.documents import SUITE_FILES, within_root
from aces_ci.evals.placement import CODE, Parts, Source, place
from aces_ci.files import File, Files
from aces_ci.skills.skill import SKILL_FILE, Skill

MAX_FILES = 5_000
MAX_BYTES = 200_000_000
# Shorter texts, such as an empty `__init__.py`, are equal by chance.
SHORTEST_COPY = 24
SKILL_FOLDERS = ("references", "reference", "scripts", "agents")
SAMPLE_FOLDERS = ("fixture", "test", "sample", "example", "input", "mock", "files")
GRADING_FOLDERS = ("environment", "harbor", "results", "tests")
GRADING_FILES = ("config.yml", "config.yaml", "eval.md", "eval.json", "grader.py", "grader.sh")
REPORTS = ("benchmark.md", "skill-card.md", "eval.md", *SUITE_FILES)
NEVER_INPUTS = frozenset({".git", ".aces"})


@dataclass
class Inputs:
    files: Files = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


class InputReader:
    """Reads each file of a suite once. Mistakes raise `ValueError`, and the caller adds where."""

    def __init__(self, skill: Skill, folder: Path, suite_files: list[Path]) -> None:
        self._skill, self._folder, self._suite_files = skill, folder, suite_files
        self._read: dict[Path, File] = {}
        self._bytes = 0

    @cached_property
    def _real(self) -> tuple[Path, Path, Path]:
        root, skill, folder = (Path(os.path.realpath(p)) for p in (self._skill.root, self._skill.folder, self._folder))
        return root, skill, folder

    @cached_property
    def _protected(self) -> set[bytes]:
        """The contents that no input may repeat."""
        contents = [file.content for path, file in self._skill.bundle.files.items() if _instructs(path)]
        contents += [file.read_bytes() for file in self._suite_files]
        return {plain for plain in map(_plain, contents) if len(plain) >= SHORTEST_COPY}

    def for_case(self, listed: list[Any], prompt: str, workdir: str, beside: Path) -> Inputs:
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
                if self._is_withheld(real, swept_from=start if below else None) or self._is_copy(self._file(real)):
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

    def tree(self, folder: Path) -> Inputs:
        """A folder that serves the trials, less any link to the skill or copy of it."""
        inputs = Inputs()
        for below, real in self._walk(folder, folder.name, inputs) if folder.is_dir() else ():
            if not real.is_relative_to(self._real[2] / folder.name) and self._is_withheld(real, swept_from=None):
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

    def _find(self, name: str, beside: Path) -> Path | None:
        bases = (
            self._skill.folder,
            beside,
            self._folder,
            self._folder / "files",
            self._folder.parent,
            self._skill.root,
        )
        for base in () if name.startswith("/") else bases:
            path = Path(os.path.normpath(base / name))
            if path.is_relative_to(self._skill.root) and within_root(path, self._skill) and path.exists():
                return path
        return None

    def _walk(self, start: Path, name: str, inputs: Inputs) -> Iterator[tuple[Parts, Path]]:
        """Each file's path below `start`, and where it really is."""
        pending: list[tuple[Parts, tuple[Path, ...]]] = [((), ())]
        for _ in range(2 * MAX_FILES):
            if not pending:
                return
            below, above = pending.pop()
            real = within_root(start.joinpath(*below), self._skill)
            if real is None or not real.exists():
                inputs.missing.append("/".join((name, *below)))
            elif not NEVER_INPUTS.isdisjoint(real.relative_to(self._real[0]).parts):
                inputs.withheld.append("/".join((name, *below)))
            elif real.is_file():
                yield below, real
            elif real.is_dir() and real not in above:
                names = sorted({child.name for child in real.iterdir()} - {"__pycache__", ".DS_Store"}, reverse=True)
                pending += [((*below, child), (*above, real)) for child in names]
        raise ValueError(f"{name} holds too many files: a suite may have {MAX_FILES:,}. List fewer")

    def _file(self, real: Path) -> File:
        if real not in self._read:
            status = real.stat()
            self._bytes += status.st_size
            if self._bytes > MAX_BYTES or len(self._read) >= MAX_FILES:
                raise ValueError(
                    f"the suite's files come to over {MAX_BYTES // 10**6} MB or {MAX_FILES:,} files. Use smaller ones"
                )
            self._read[real] = File(real.read_bytes(), bool(status.st_mode & 0o100))
        return self._read[real]

    def _is_copy(self, file: File) -> bool:
        return _plain(file.content) in self._protected

    def _is_withheld(self, real: Path, swept_from: Path | None) -> bool:
        """A file that a folder swept up gets less benefit of the doubt than one that the author named."""
        _, skill, evals = self._real
        listed = Path(os.path.realpath(swept_from)) if swept_from else real
        for folder in (evals, skill / "evals", skill / "eval"):
            if folder != skill and real.is_relative_to(folder):
                top, *below = (part.lower() for part in real.relative_to(folder).parts)
                if below:
                    return top in GRADING_FOLDERS or below == ["eval.json"]
                another_suite = "eval" in top and top.endswith((".json", ".jsonl", ".yaml", ".yml"))
                return top in GRADING_FILES or another_suite or folder.is_relative_to(listed)
        if not real.is_relative_to(skill):
            return real.name == ".env"
        path = real.relative_to(skill).as_posix()
        swept_with_skill = skill.is_relative_to(listed) and not _is_sample(path)
        return _instructs(path) or path.lower() in REPORTS or path == ".env" or swept_with_skill

    def _source(self, start: Path, below: Parts, name: str) -> Source:
        root = self._skill.root
        parts = (*start.relative_to(root).parts, *below)
        own_from = len(self._skill.folder.relative_to(root).parts) if start.is_relative_to(self._skill.folder) else 0
        if (fixtures := self._folder / "files") == start or fixtures in start.parents:
            default = ("input", *start.relative_to(fixtures).parts, *below)
        else:
            default = (*(part for part in PurePosixPath(name).parts if part != ".."), *below)
        return Source(parts, own_from, len(parts) - len(below) - 1, default)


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
    if (
        "\0" in name + target
        or len(name + target) > 1000
        or max(map(len, f"{name}/{target}".encode().split(b"/"))) > 255
    ):
        raise ValueError('one of `files` is not a path. Give inline text as {"path": "...", "content": "..."}')
    inside = PurePosixPath(target.replace("\\", "/").removeprefix(f"{workdir}/"))
    if (target or content is not None) and (inside.is_absolute() or ".." in inside.parts or not inside.parts):
        raise ValueError(f"the input {target or name} would lie outside the workspace. Give it a relative `path`")
    return name.replace("\\", "/"), inside.as_posix() if target else "", content
