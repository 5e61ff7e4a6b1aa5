"""Recognises copies of a skill. Its source also runs in sandboxes, so it imports nothing of ours."""

from __future__ import annotations

import hashlib
import io
import os
import posixpath
import re
import stat
import subprocess
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 2**21
MAX_ARCHIVE_BYTES = 2**24
DOCUMENTS = (".md", ".mdx", ".mdc", ".txt")
# A copy may have been renamed or wrapped, but hardly as source code, which is most of an image.
OTHER_TEXTS = ("", ".bak", ".orig", ".old", ".rst", ".html", ".json", ".yaml", ".yml", ".toml")
ZIP_ARCHIVES = (".zip", ".skill")
TAR_ARCHIVES = (".tar", ".tgz", ".tar.gz")
UNREADABLE = (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
# What wrapping, indenting or quoting adds to a text.
LAYOUT = b" \t\r\n>#*+-`\\"


class Part(NamedTuple):
    """A reference or a script."""

    size: int
    digest: str
    file_name: str
    """Empty if any name will do. Short files can be equal by chance."""


class Candidate(NamedTuple):
    """A file that may be a copy."""

    file_name: str
    digest: str
    head: bytes
    text: bytes
    """Without its layout."""

    @classmethod
    def of(cls, path: str, content: bytes) -> Candidate:
        return cls(posixpath.basename(path), digest_of(content), content[:2_000], without_layout(content))


class Fingerprint(NamedTuple):
    name: str
    description: bytes
    size: int
    digest: str
    lines: list[bytes]
    """A sample of the instructions, without their layout."""
    parts: list[Part]

    def is_worth_reading(self, path: str, size: int) -> bool:
        if size == self.size or any(part.size == size for part in self.parts):
            return True
        if path.lower().endswith(DOCUMENTS):
            return size <= MAX_FILE_BYTES
        _, suffix = posixpath.splitext(path)
        return suffix in OTHER_TEXTS and self.size / 4 <= size <= self.size * 2

    def matches(self, file: Candidate) -> bool:
        if file.digest == self.digest or self._is_another_version(file):
            return True
        if any(part.digest == file.digest and part.file_name in ("", file.file_name) for part in self.parts):
            return True
        return self._holds_the_instructions(file.text)

    def _is_another_version(self, file: Candidate) -> bool:
        if file.file_name.lower() != "skill.md":
            return False
        name_line = rb"^name: *[\"']?" + re.escape(self.name.encode()) + rb"[\"']?\s*$"
        return re.search(name_line, file.head, re.MULTILINE) is not None

    def _holds_the_instructions(self, text: bytes) -> bool:
        # A far longer text without the skill's description is a source that the skill quotes.
        if len(text) > 2 * self.size and self.description not in text:
            return False
        return sum(line in text for line in self.lines) > len(self.lines) / 2


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def without_layout(text: bytes) -> bytes:
    return text.translate(None, LAYOUT)


def first_copy(skills: list[Fingerprint], roots: list[str], skipped: list[str]) -> str | None:
    """Gives the path of a copy of one of the skills that this user can read, if there is one."""
    for path, size in _regular_files(roots, skipped):
        folder, name = posixpath.split(path)
        if name == "HEAD" and Path(folder, "objects").is_dir():
            copy = _first_match(skills, _history(folder, partial(_is_worth_reading, skills)))
        else:
            copy = copy_in(skills, path, size)
        if copy:
            return copy
    return None


def copy_in(skills: list[Fingerprint], path: str, size: int) -> str | None:
    """Gives the path of a copy that this file is or holds."""
    return _first_match(skills, _contents(path, size, partial(_is_worth_reading, skills)))


def _is_worth_reading(skills: list[Fingerprint], path: str, size: int) -> bool:
    return any(skill.is_worth_reading(path, size) for skill in skills)


def _first_match(skills: list[Fingerprint], files: Iterator[tuple[str, bytes]]) -> str | None:
    with suppress(*UNREADABLE):
        for shown_as, content in files:
            candidate = Candidate.of(shown_as, content)
            possible = [skill for skill in skills if skill.is_worth_reading(shown_as, len(content))]
            if any(skill.matches(candidate) for skill in possible):
                return shown_as
    return None


def _regular_files(roots: list[str], skipped: list[str]) -> Iterator[tuple[str, int]]:
    for root in roots:
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(name for name in subfolders if posixpath.join(folder, name) not in skipped)
            for name in sorted(names):
                path = posixpath.join(folder, name)
                with suppress(OSError):
                    status = os.lstat(path)
                    if stat.S_ISREG(status.st_mode) and path not in skipped:
                        yield path, status.st_size


def _contents(path: str, size: int, is_wanted: Callable[[str, int], bool]) -> Iterator[tuple[str, bytes]]:
    if path.endswith(ZIP_ARCHIVES) and size <= MAX_ARCHIVE_BYTES:
        yield from _zip_members(path, is_wanted)
    elif path.endswith(TAR_ARCHIVES) and size <= MAX_ARCHIVE_BYTES:
        yield from _tar_members(path, is_wanted)
    elif is_wanted(path, size):
        yield path, Path(path).read_bytes()


def _history(git_folder: str, is_wanted: Callable[[str, int], bool]) -> Iterator[tuple[str, bytes]]:
    """Yields every version of the files that a repository's commits and index hold."""

    def git(*arguments: str, given: bytes = b"") -> bytes:
        command = ["git", "-c", "safe.directory=*", "--git-dir", git_folder, *arguments]
        return subprocess.run(command, input=given, capture_output=True, check=False).stdout

    objects = git("rev-list", "--objects", "--all", "--reflog", "--indexed-objects")
    listing = git("cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)", given=objects)
    blobs = re.findall(r"^blob (\w+) (\d+) (.+)$", listing.decode(errors="replace"), re.MULTILINE)
    wanted = [(blob, int(size), path) for blob, size, path in blobs if is_wanted(path, int(size))]
    contents = io.BytesIO(git("cat-file", "--batch", given="\n".join(blob for blob, _, _ in wanted).encode()))
    for _, size, path in wanted:
        contents.readline()
        yield f"{git_folder}/{path}", contents.read(size + 1)[:-1]


def _zip_members(path: str, is_wanted: Callable[[str, int], bool]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if is_wanted(member.filename, member.file_size):
                yield f"{path}/{member.filename}", archive.read(member)


def _tar_members(path: str, is_wanted: Callable[[str, int], bool]) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and is_wanted(member.name, member.size):
                file = archive.extractfile(member)
                assert file
                yield f"{path}/{member.name}", file.read()
