"""What git ignores, which is no part of a skill."""

import os
import posixpath
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pathspec

from aces_ci.skills.git_isolation import isolated
from aces_ci.skills.layout import JUNK, SKILL_FILE

IsIgnored = Callable[[str], bool]
"""Takes a path from the repository's root. A folder's ends in a slash."""


def ignored_in(repository: Path, named: str | None = None) -> IsIgnored:
    """Gives git's own answer, with junk added.

    The ignore files are read here where git is not installed, and where the user `named` a folder that git
    ignores, since git does not look inside one.
    """
    if named is None:
        junk = (f"--exclude={name}" for name in JUNK)
        listing = _ask(
            repository, "ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard", *junk
        )
        if listing is not None:
            return set(listing.split("\0")).__contains__
    return _IgnoreFiles(repository, named).ignores


def is_junk(path: str) -> bool:
    return path.removesuffix("/").rpartition("/")[2] in JUNK


def _ask(repository: Path, *arguments: str) -> str | None:
    """Gives git's output, or None if it fails. Not through GitPython, which takes longer to load than a scan."""
    command = ["git", "-C", str(repository), "--git-dir=.git", "--work-tree=.", *arguments]
    environment = {**os.environ, **isolated({})}
    environment.pop("GIT_INDEX_FILE", None)  # A commit hook sets it, perhaps for another repository.
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


class _Rule(NamedTuple):
    folder: str
    """Where its file lies: empty, or ending in a slash."""
    line: str
    pattern: pathspec.Pattern

    def matches(self, path: str) -> bool:
        """Tells whether it covers the path, or a folder above it."""
        return path.startswith(self.folder) and bool(self.pattern.match_file(path.removeprefix(self.folder)))

    def decides(self, path: str) -> bool:
        """Tells whether it is about the path itself: `!build` brings back a folder, not the ignored files in it."""
        if path.endswith("/"):
            return self.matches(path)
        brings_back_folder = not self.pattern.include and self.matches(f"{posixpath.dirname(path)}/")
        return self.matches(path) and not brings_back_folder and not self.line.endswith("/")


class _IgnoreFiles:
    def __init__(self, repository: Path, named: str | None) -> None:
        self._repository = repository
        self._named_file = None if named is None else posixpath.join(named, SKILL_FILE)
        self._rules: dict[str, list[_Rule]] = {}

    def ignores(self, path: str) -> bool:
        return (is_junk(path) or self._is_excluded(path)) and not self._is_committed(path)

    def _is_excluded(self, path: str) -> bool:
        folder = posixpath.dirname(path.removesuffix("/"))
        if folder and self._is_excluded(f"{folder}/"):
            return True
        for rule in reversed(self._rules_in(folder)):
            if rule.decides(path):
                return bool(rule.pattern.include)
        return False

    def _rules_in(self, folder: str) -> list[_Rule]:
        """Lists the rules that apply in a folder, weakest first."""
        if folder not in self._rules:
            inherited = self._rules_in(posixpath.dirname(folder)) if folder else self._personal_rules()
            file = self._repository / folder / ".gitignore"
            own = [] if file.is_symlink() else self._read(file, posixpath.join(folder, ""))
            self._rules[folder] = inherited + own
        return self._rules[folder]

    def _personal_rules(self) -> list[_Rule]:
        home = os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()
        everywhere = _ask(self._repository, "config", "--type=path", "core.excludesFile") or f"{home}/git/ignore"
        here = _ask(self._repository, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"
        return self._read(self._repository / everywhere, "") + self._read(self._repository / here, "")

    def _read(self, file: Path, folder: str) -> list[_Rule]:
        """Reads one file's rules, less those that would hide the folder that the user named."""
        if not file.is_file():
            return []
        rules = []
        for line in file.read_text("utf-8-sig", "replace").splitlines():
            with suppress(ValueError, re.error):  # git skips a malformed line too
                patterns = pathspec.GitIgnoreSpec.from_lines([line], backend="simple").patterns
                rules += [_Rule(folder, line.rstrip(), one) for one in patterns if one.include is not None]
        return [rule for rule in rules if not (self._named_file and rule.matches(self._named_file))]

    def _is_committed(self, path: str) -> bool:
        """Looks for the path in git's index, where a file's follows its length and ends in a NUL."""
        spelt = os.fsencode(path)
        if path.endswith("/"):
            return spelt in self._index
        return bytes([len(spelt) % 256]) + spelt + b"\0" in self._index

    @cached_property
    def _index(self) -> bytes:
        file = self._repository / (_ask(self._repository, "rev-parse", "--git-path", "index") or ".git/index")
        return file.read_bytes() if file.is_file() else b""
