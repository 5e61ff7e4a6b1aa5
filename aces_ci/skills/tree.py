"""The files under a root that count as its content. Paths are POSIX and relative to the root, which is ""."""

import io
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from aces_ci.files import File
from aces_ci.skills.ignored import IsIgnored, ignored_in, is_junk

FileKind = Literal["file", "folder", "link", "special"]

MAX_LINK_HOPS = 40


class Located(NamedTuple):
    source: str
    """The real path, or the one that was asked for where nothing is there."""
    kind: FileKind | Literal["missing", "outside"]

    @property
    def exists(self) -> bool:
        return self.kind in ("file", "folder")


class _Ignoring(NamedTuple):
    repository: str
    """Empty, or ending in a slash."""
    is_ignored: IsIgnored


class Tree:
    """A folder on disk, without `.git`, and without junk and ignored files unless they were committed."""

    def __init__(self, root: Path, *, named: str | None = None) -> None:
        """Opens the root. The folder that the user `named` counts even if it is ignored."""
        self.root = root
        self.checkout = root
        """Where absolute symlinks and reported paths place the root, which differs for an export."""
        self.forbidden: set[str] = set()
        """Folders that could not be listed."""
        self._named = named
        self._children: dict[str, dict[str, FileKind]] = {}
        self._ignoring: dict[str, _Ignoring] = {}
        self._walked_to: dict[str, Located] = {}

    def children(self, folder: str) -> dict[str, FileKind]:
        if folder not in self._children:
            try:
                with os.scandir(f"{self.root}/{folder}") as entries:
                    found = {entry.name: _kind(entry) for entry in entries if entry.name != ".git"}
            except PermissionError:
                self.forbidden.add(folder)
                return {}
            self._children[folder] = self._kept(folder, found)
        return self._children[folder]

    def locate(self, path: str) -> Located:
        """Finds the real path and what is there. Symlinks are followed a step at a time, and never out of the root."""
        folder, _, name = path.rpartition("/")
        is_listed = folder in self._children and name not in ("", ".", "..", ".git") and not path.startswith("/")
        if is_listed and (kind := self._children[folder].get(name)) != "link":
            return Located(path, kind or "missing")
        if path not in self._walked_to:
            self._walked_to[path] = self._walk_to(path)
        return self._walked_to[path]

    def _walk_to(self, path: str) -> Located:
        pending, real, hops = path.split("/")[::-1], "", 0
        kind: FileKind | None = "folder"
        while pending and kind == "folder":
            name = pending.pop()
            if name == ".git" or (name == ".." and not real):
                return Located(path, "outside")
            above = real
            real, kind = self._step(real, name)
            if kind == "link" and hops < MAX_LINK_HOPS:
                target = self._link_target(real)
                if target is None:
                    return Located(path, "outside")
                real, kind, hops = above, "folder", hops + 1
                pending += target.parts[::-1]
        if pending or kind is None or kind == "link":
            return Located(path, "missing")
        return Located(real, kind)

    def walk(self, folder: str, skip: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[str, FileKind]]:
        """Yields everything below the folder, without following symlinks or entering the folders to `skip`."""
        pending = [folder]
        while pending:
            parent = pending.pop()
            for name, kind in self.children(parent).items():
                path = f"{parent}/{name}" if parent else name
                yield path, kind
                if kind == "folder" and not skip(path):
                    pending.append(path)

    def size(self, path: str) -> int:
        return os.lstat(self.on_disk(path)).st_size

    def read(self, path: str) -> File:
        """Reads a path that `locate` gave as a file."""
        with io.FileIO(self.on_disk(path)) as file:
            return File(file.readall(), bool(os.fstat(file.fileno()).st_mode & 0o100))

    def peek(self, path: str, limit: int) -> bytes:
        with io.FileIO(self.on_disk(path)) as file:
            return file.read(limit)

    def on_disk(self, path: str) -> str:
        return f"{self.root}/{path}"

    def prefetch(self, paths: Iterable[str]) -> None:
        """Readies files that are about to be read. Those of a folder on disk are ready already."""

    def _step(self, folder: str, name: str) -> tuple[str, FileKind | None]:
        if name in ("", "."):
            return folder, "folder"
        if name == "..":
            return posixpath.dirname(folder), "folder"
        return f"{folder}/{name}" if folder else name, self.children(folder).get(name)

    def _link_target(self, link: str) -> PurePath | None:
        """Gives the target as a path from the link's folder, or None for an absolute one outside the checkout."""
        target = Path(self.on_disk(link)).readlink()
        if not target.is_absolute():
            return target
        if not target.is_relative_to(self.checkout):
            return None
        up_to_the_root = [".."] * link.count("/")
        return PurePath(*up_to_the_root, target.relative_to(self.checkout))

    def _kept(self, folder: str, found: dict[str, FileKind]) -> dict[str, FileKind]:
        repository, is_ignored = self._ignoring_in(folder)
        prefix = posixpath.join(folder, "")
        kept = {}
        for name, kind in sorted(found.items()):
            path = f"{prefix}{name}/" if kind == "folder" else f"{prefix}{name}"
            leads_to_named = self._named is not None and f"{self._named}/".startswith(path) and kind == "folder"
            if leads_to_named or not is_ignored(path.removeprefix(repository)):
                kept[name] = kind
        return kept

    def _ignoring_in(self, folder: str) -> _Ignoring:
        """Gives the rules of the nearest repository at or above the folder, since a submodule has its own."""
        if folder not in self._ignoring:
            if os.path.lexists(f"{self.root}/{folder}/.git"):
                named = None if folder else self._named
                self._ignoring[folder] = _Ignoring(posixpath.join(folder, ""), ignored_in(self.root / folder, named))
            elif folder:
                self._ignoring[folder] = self._ignoring_in(posixpath.dirname(folder))
            else:
                self._ignoring[folder] = _Ignoring("", is_junk)
        return self._ignoring[folder]


def _kind(entry: os.DirEntry[str]) -> FileKind:
    if entry.is_symlink():
        return "link"
    if entry.is_dir():
        return "folder"
    return "file" if entry.is_file() else "special"


def printable(path: str) -> str:
    """Escapes a file name that is not UTF-8, which could not be written to a report."""
    return os.fsencode(path).decode(errors="backslashreplace")


def path_and_parents(path: str) -> Iterator[str]:
    names = path.split("/")
    return ("/".join(names[:count]) for count in range(len(names) + 1))
