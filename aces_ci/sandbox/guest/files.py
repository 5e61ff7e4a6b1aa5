"""Files going into a sandbox, and those that a trial leaves in it. Links are never followed."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
import tarfile
import time
from base64 import b64decode
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import translate
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from .link import pack

MAX_LISTED_FILES = 5000
MAX_LEAKED_FILES = 500
MAX_TEXT_BYTES = 8 * 2**20
MAX_DOCUMENT_BYTES = 16 * 2**20
DOCUMENT_SUFFIXES = (".xlsx", ".xlsm", ".docx", ".pptx", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp")
SAMPLE_BYTES = 8192
MAX_READ_BYTES = 32 * 2**20
COLLECTION_SECONDS = 40
CHUNK_BYTES = 2**18
TIMESTAMP_TICK = 0.01
"""An edit that came sooner than this after a file was written could leave its times as they were."""


def put(archive: str) -> dict[str, str]:
    """Unpacks a tar archive at the root, and gives the digest of each file as read back."""
    digests = {}
    with tarfile.open(fileobj=io.BytesIO(b64decode(archive))) as tar:
        for member in tar:
            path = Path("/", member.name)
            source = tar.extractfile(member)
            assert source
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_bytes(source.read())
            path.chmod(member.mode)
            digests[f"/{member.name}"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return digests


def read(pattern: str) -> dict[str, str]:
    """Gives the regular files that match a glob, packed."""
    found = {}
    room = MAX_READ_BYTES
    for path in sorted(Path("/").glob(pattern.lstrip("/"))):
        if path.is_file() and path.resolve() == path:
            with path.open("rb") as file:
                content = file.read(room)
            found[_printable(str(path))] = pack(content)
            room -= len(content)
    return found


class CollectionTooSlow(Exception):
    """Not an `OSError`, which would be taken for one unreadable file."""


class WalkedFile(NamedTuple):
    path: str
    status: os.stat_result
    unlisted: bool


class Changes:
    """Remembers what `roots` hold, to tell later what was made or changed.

    Paths that match `ignored` are never reported, and those that match `unlisted` only if they hold the canary.
    """

    def __init__(self, roots: list[str], ignored: list[str], unlisted: list[str]) -> None:
        self._roots = roots
        self._ignored, self._unlisted = _matcher(ignored), _matcher(unlisted)
        self._before = {file.path: _signature(file.status) for file in self._walk()}
        time.sleep(TIMESTAMP_TICK)

    def collect(self, canary: str) -> dict[str, Any]:
        """Describes what was made or changed. Raises `CollectionTooSlow` rather than give a part as the whole."""
        deadline = time.monotonic() + COLLECTION_SECONDS
        listed, others = _listed_and_others(self._changed(deadline))
        found = _describe(listed) | _pack_documents(listed)
        unread = [file for file in listed if found[file.path]["text"] is None]
        leaking = (file for file in unread + others if _holds(file, canary.encode(), deadline))
        for file in islice(leaking, MAX_LEAKED_FILES):
            text = f"[Only this part of the file was collected.]\n{canary}"
            found[file.path] = {"size": file.status.st_size, "text": text}
        return {
            "files": {_printable(path): description for path, description in found.items()},
            "left_out": not all(file.unlisted for file in others),
        }

    def named(self, workdir: str, glob: str) -> dict[str, dict[str, Any]] | None:
        """Describes the workspace's files, changed or not, that a glob's last name fits. None if they are too many."""
        last_name = _matcher([glob.rstrip("/").rpartition("/")[2]])
        inside = (file for file in self._walk() if file.path.startswith(f"{workdir}/"))
        fitting = (file for file in inside if any(map(last_name.match, Path(file.path).relative_to(workdir).parts)))
        found = list(islice(fitting, MAX_LISTED_FILES + 1))
        if len(found) > MAX_LISTED_FILES:
            return None
        return {_printable(path[len(workdir) + 1 :]): about for path, about in _describe(found).items()}

    def _changed(self, deadline: float) -> Iterator[WalkedFile]:
        for file in self._walk():
            _check_time(deadline)
            if self._before.get(file.path) != _signature(file.status):
                yield file

    def _walk(self) -> Iterator[WalkedFile]:
        """Lists files breadth first, so that a tree of dependencies cannot crowd out the results beside it."""
        folders = deque((root, False) for root in self._roots)
        while folders:
            folder, unlisted = folders.popleft()
            with suppress(OSError):
                _make_readable(folder, os.lstat(folder), stat.S_IRUSR | stat.S_IXUSR)
                for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                    if entry.path in self._roots or self._ignored.match(entry.path):
                        continue
                    with suppress(OSError):
                        hidden = unlisted or bool(self._unlisted.match(entry.path))
                        if entry.is_dir(follow_symlinks=False):
                            folders.append((entry.path, hidden))
                        else:
                            yield WalkedFile(entry.path, entry.stat(follow_symlinks=False), hidden)


def _listed_and_others(files: Iterator[WalkedFile]) -> tuple[list[WalkedFile], list[WalkedFile]]:
    listed: list[WalkedFile] = []
    others = []
    for file in files:
        if file.unlisted or len(listed) >= MAX_LISTED_FILES:
            others.append(file)
        else:
            listed.append(file)
    return listed, others


def _describe(files: list[WalkedFile]) -> dict[str, dict[str, Any]]:
    """Gives each file's size and text. The smallest go first, so that one large file cannot use up the room."""
    found = {}
    room = MAX_TEXT_BYTES
    for file in sorted(files, key=lambda file: file.status.st_size):
        size = file.status.st_size
        if size <= room:
            text = _text(_start_of(file, size))
            room -= size if text else 0
            found[file.path] = {"size": size, "text": text}
        else:
            found[file.path] = {"size": size, "text": None, "left_out": b"\0" not in _start_of(file, SAMPLE_BYTES)}
    return found


def _pack_documents(files: list[WalkedFile]) -> dict[str, dict[str, Any]]:
    """Gives documents and images whole, the smallest first, for the host to read."""
    documents = [file for file in files if file.path.lower().endswith(DOCUMENT_SUFFIXES)]
    found: dict[str, dict[str, Any]] = {}
    room = MAX_DOCUMENT_BYTES
    for file in sorted(documents, key=lambda file: file.status.st_size):
        size = file.status.st_size
        found[file.path] = {"size": size, "text": None}
        if size <= room and stat.S_ISREG(file.status.st_mode):
            found[file.path]["packed"] = pack(_start_of(file, size))
            room -= size
    return found


def _start_of(file: WalkedFile, size: int) -> bytes:
    """Reads a regular file's first bytes. Anything else reads as binary."""
    if stat.S_ISREG(file.status.st_mode):
        with suppress(OSError), _opened(file) as source:
            return source.read(size)
    return b"\0"


def _opened(file: WalkedFile) -> BinaryIO:
    _make_readable(file.path, file.status, stat.S_IRUSR)
    return Path(file.path).open("rb")


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise CollectionTooSlow(f"collecting the trial's files took over {COLLECTION_SECONDS} s")


def _matcher(globs: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    # Unlike the modification time, the change time cannot be set back.
    return status.st_ino, status.st_size, status.st_ctime_ns


def _make_readable(path: str, status: os.stat_result, needed: int) -> None:
    if status.st_mode & needed != needed:
        Path(path).chmod(status.st_mode | needed)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _text(content: bytes) -> str | None:
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def _holds(file: WalkedFile, needle: bytes, deadline: float) -> bool:
    if not stat.S_ISREG(file.status.st_mode):
        return False
    # Seeking past the last data raises an `OSError` too.
    with suppress(OSError), _opened(file) as source:
        position = 0
        while True:
            _check_time(deadline)
            # Skipping holes makes the cost that of the data, however large a sparse file claims to be.
            position = os.lseek(source.fileno(), position, os.SEEK_DATA)
            if needle in os.pread(source.fileno(), CHUNK_BYTES + len(needle), position):
                return True
            position += CHUNK_BYTES
    return False
