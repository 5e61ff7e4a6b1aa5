"""Files going into a sandbox, and those that a trial leaves in it. Links are never followed."""

from __future__ import annotations

import errno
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
from pathlib import Path
from typing import Any

from .link import pack

MAX_LISTED_FILES = 500
MAX_TEXT_BYTES = 2**20
MAX_TOTAL_TEXT_BYTES = 8 * 2**20
MAX_READ_BYTES = 32 * 2**20
COLLECTION_SECONDS = 20
CHUNK_BYTES = 2**18
TIMESTAMP_TICK = 0.01
"""An edit that came sooner than this after a file was written could leave its times as they were."""


def put(archive: str) -> dict[str, str]:
    """Unpacks a tar archive at the root, and gives the digest of each file as read back."""
    digests = {}
    with tarfile.open(fileobj=io.BytesIO(b64decode(archive))) as tar:
        for member in tar:
            path, source = Path("/", member.name), tar.extractfile(member)
            assert source
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_bytes(source.read())
            path.chmod(member.mode)
            digests[f"/{member.name}"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return digests


def read(pattern: str) -> dict[str, str]:
    found, room = {}, MAX_READ_BYTES
    for path in sorted(Path("/").glob(pattern.lstrip("/"))):
        if path.is_file() and path.resolve() == path:
            with path.open("rb") as file:
                content = file.read(room)
            found[_printable(str(path))] = pack(content)
            room -= len(content)
    return found


class Changes:
    """Remembers what `roots` hold, to tell later what was made or changed.

    Paths that match `ignored` are never reported, and those that match `unlisted` only if they hold the canary.
    """

    def __init__(self, roots: list[str], ignored: list[str], unlisted: list[str]) -> None:
        self._roots = roots
        self._ignored, self._unlisted = _matcher(ignored), _matcher(unlisted)
        self._before = {path: _signature(status) for path, status, _ in self._walk()}
        time.sleep(TIMESTAMP_TICK)

    def collect(self, canary: str) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        room, deadline = MAX_TOTAL_TEXT_BYTES, time.monotonic() + COLLECTION_SECONDS
        for path, status, unlisted in self._walk():
            if time.monotonic() > deadline or len(found) >= 2 * MAX_LISTED_FILES:
                break
            if self._before.get(path) == _signature(status):
                continue
            listed = not unlisted and len(found) < MAX_LISTED_FILES
            text, leaked = None, False
            if stat.S_ISREG(status.st_mode):
                with suppress(OSError):
                    _make_readable(path, status, stat.S_IRUSR)
                    if listed and status.st_size <= min(room, MAX_TEXT_BYTES):
                        text = _text(Path(path).read_bytes())
                    leaked = text is None and _holds(path, canary.encode(), deadline)
            if leaked:
                text = f"[Only this part of the file was collected.]\n{canary}"
            if listed or leaked:
                room -= status.st_size if text and not leaked else 0
                found[_printable(path)] = {"size": status.st_size, "text": text}
        return found

    def _walk(self) -> Iterator[tuple[str, os.stat_result, bool]]:
        """Breadth first, so that a tree of dependencies cannot crowd out the results beside it."""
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
                            yield entry.path, entry.stat(follow_symlinks=False), hidden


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


def _holds(path: str, needle: bytes, deadline: float) -> bool:
    with Path(path).open("rb") as file:
        position = 0
        while time.monotonic() < deadline:
            try:
                # Skipping holes makes the cost that of the data, however large a sparse file claims to be.
                position = os.lseek(file.fileno(), position, os.SEEK_DATA)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    break
                raise
            if needle in os.pread(file.fileno(), CHUNK_BYTES + len(needle), position):
                return True
            position += CHUNK_BYTES
    return False
