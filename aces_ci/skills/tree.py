"""The files under a root that count as its content. Paths are POSIX and relative to the root, which is ""."""

import io
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from aces_ci.files import File

FileKind = Literal["file", "folder", "link", "special"]

MAX_LINK_HOPS = 40
JUNK = frozenset(
    {".aces", ".venv", "node_modules", "__pycache__", ".DS_Store", ".tox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)


class Tree:
    """A folder on disk, without `.git`, and without junk and ignored files unless they were committed."""

    def __init__(self, root: Path, *, gitignore: bool = True) -> None:
        self.root = root
        self.checkout = root
        """Where absolute symlinks and reported paths place the root, which differs for an export."""
        self.forbidden: set[str] = set()
        """Folders that could not be listed."""
        self._gitignore = gitignore and (root / ".git").exists()
        self._children: dict[str, dict[str, FileKind]] = {}
        self._rules: dict[str, list[tuple[str, Any]]] = {}

    def children(self, folder: str) -> dict[str, FileKind]:
        if folder not in self._children:
            try:
                with os.scandir(f"{self.root}/{folder}") as entries:
                    found = {entry.name: _kind(entry) for entry in entries if entry.name != ".git"}
            except PermissionError:
                self.forbidden.add(folder)
                return {}
            self._children[folder] = {
                name: kind for name, kind in sorted(found.items()) if not self._ignores(folder, name, kind)
            }
        return self._children[folder]

    def locate(self, path: str) -> tuple[str, FileKind | Literal["missing", "outside"]]:
        """The real path and what is there. Symlinks are followed one step at a time, and never out of the root."""
        pending, real, hops = path.split("/")[::-1], "", 0
        kind: FileKind | None = "folder"
        while pending:
            name = pending.pop()
            if kind != "folder":
                return path, "missing"
            if name == ".git" or (name == ".." and not real):
                return path, "outside"
            if name in ("", ".", ".."):
                real = posixpath.dirname(real) if name == ".." else real
                continue
            kind, child = self.children(real).get(name), f"{real}/{name}" if real else name
            if kind != "link":
                real = child
            elif (hops := hops + 1) <= MAX_LINK_HOPS:
                target, kind = (self.root / child).readlink(), "folder"
                if target.is_absolute():
                    if not target.is_relative_to(self.checkout):
                        return path, "outside"
                    target, real = target.relative_to(self.checkout), ""
                pending += target.parts[::-1]
        return (path, "missing") if kind is None or kind == "link" else (real, kind)

    def walk(self, folder: str, skip: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[str, FileKind]]:
        """Everything below the folder, without following symlinks or entering the folders to `skip`."""
        pending = [folder]
        while pending:
            parent = pending.pop()
            for name, kind in self.children(parent).items():
                yield (path := f"{parent}/{name}" if parent else name), kind
                if kind == "folder" and not skip(path):
                    pending.append(path)

    def size(self, path: str) -> int:
        return (self.root / path).lstat().st_size

    def read(self, path: str) -> File:
        """`path` is one that `locate` gave as a file."""
        with (self.root / path).open("rb") as file:
            return File(file.read(), bool(os.fstat(file.fileno()).st_mode & 0o100))

    def peek(self, path: str, limit: int) -> bytes:
        with io.FileIO(f"{self.root}/{path}") as file:
            return file.read(limit)

    def _ignores(self, folder: str, name: str, kind: FileKind) -> bool:
        if name not in JUNK and not (self._gitignore and self._rules_for(folder)):
            return False
        path = posixpath.join(folder, name) + ("/" if kind == "folder" else "")
        ignored = name in JUNK
        for base, rules in self._rules_for(folder) if self._gitignore and not ignored else ():
            if (verdict := rules.check_file(path.removeprefix(base)).include) is not None:
                ignored = verdict
        return ignored and os.fsencode(path) + (b"" if kind == "folder" else b"\0") not in self._index

    def _rules_for(self, folder: str) -> list[tuple[str, Any]]:
        if folder not in self._rules:
            rules = list(self._rules_for(posixpath.dirname(folder))) if folder else []
            file = self.root / folder / ".gitignore"
            if file.is_file() and not file.is_symlink():
                from pathspec import GitIgnoreSpec

                patterns: list[Any] = []
                for line in file.read_text("utf-8-sig", "replace").splitlines():
                    with suppress(ValueError, re.error):  # git skips a malformed line too
                        patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
                rules.append((posixpath.join(folder, ""), GitIgnoreSpec(patterns, backend="simple")))
            self._rules[folder] = rules
        return self._rules[folder]

    @cached_property
    def _index(self) -> bytes:
        """git's index spells out every committed path, which tells a force-added file from junk without running git."""
        git = self.root / ".git"
        if git.is_file():
            git = self.root / git.read_text().removeprefix("gitdir:").strip()
        return (git / "index").read_bytes() if (git / "index").is_file() else b""


class ListedTree(Tree):
    """Exactly the files that git lists. Only symlinks, and the files that get read, have to be on disk."""

    def __init__(self, root: Path, checkout: Path, listing: Iterable[tuple[str, FileKind]]) -> None:
        super().__init__(root, gitignore=False)
        self.checkout = checkout
        self._children = defaultdict(dict)
        for path, kind in sorted(listing):
            while path:
                path, _, name = path.rpartition("/")
                if name in self._children[path]:
                    break
                self._children[path][name], kind = kind, "folder"

    def children(self, folder: str) -> dict[str, FileKind]:
        return self._children[folder]


def _kind(entry: os.DirEntry[str]) -> FileKind:
    if entry.is_symlink():
        return "link"
    return "folder" if entry.is_dir() else "file" if entry.is_file() else "special"


def printable(path: str) -> str:
    """A file name that is not UTF-8 could not be written to a report."""
    return os.fsencode(path).decode(errors="backslashreplace")
