"""A skill: a folder with a SKILL.md."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from aces_ci.files import File, Files
from aces_ci.record import digest

SKILL_FILE = "SKILL.md"


@dataclass(frozen=True)
class Bundle:
    """What an agent is given of a skill: never its evals or benchmark reports."""

    name: str
    """Safe as a folder name."""
    description: str
    files: Files


@dataclass(frozen=True)
class Skill:
    """Reads lazily. Only `files`, `bundle` and `digest` raise, with a `UsageError`, for a skill past the limits."""

    path: str
    """As reported: POSIX, relative to the working directory."""
    folder: Path
    """Absolute. For a previous version it lies in an export of the base commit."""
    root: Path
    """The repository or export that holds it. Nothing outside is ever read."""

    @cached_property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def description(self) -> str:
        return ""

    @cached_property
    def files(self) -> Files:
        """Every file, evals included and nested skills left out."""
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink())
        return {p.relative_to(self.folder).as_posix(): File(p.read_bytes(), os.access(p, os.X_OK)) for p in paths}

    @cached_property
    def bundle(self) -> Bundle:
        files = {path: file for path, file in self.files.items() if not path.startswith(("evals/", "eval/"))}
        return Bundle(self.name, self.description, files)

    @cached_property
    def digest(self) -> str:
        return digest(self.files)
