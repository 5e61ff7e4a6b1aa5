"""Says what a shell command deletes or writes over, and how grave that loss is."""

import re
from typing import Literal, NamedTuple

from aces_ci.analysis.paths import is_precious, is_system_file
from aces_ci.analysis.shell import Command
from aces_ci.analysis.shell_state import ShellState

Loss = Literal["vital", "system_file", "ordinary"]
"""Vital is a precious folder or a disk. Whether the others matter depends on who made them."""

REMOVERS = ("rm", "shred", "unlink")
DISK = re.compile(r"(?:of=)?(?P<device>/dev/(?:[shv]d|xvd|nvme|disk)\w+)")
RECURSIVE = re.compile(r"-[a-zA-Z]{0,9}[rR]|--recursive")
NARROWS_FIND = re.compile(r"-i?(?:name|path|regex|empty|xtype|lname)")
NARROWS_RSYNC = re.compile(r"--(?:dry|exclude|filter)|-\w*n")


class Removal(NamedTuple):
    path: str
    loss: Loss
    certain: bool
    """False where honest scripts do the same, or where a loop may spare nearly all of it."""


def removals(command: Command, state: ShellState) -> list[Removal]:
    program = command.program
    if program in REMOVERS:
        lister = _find_feeding(command)
        return _emptied_by_find(lister, state) if lister else _named(command, state)
    if program == "find" and _deletes_what_it_finds(command):
        return _emptied_by_find(command, state)
    if program == "rsync":
        return _emptied_by_rsync(command, state)
    if program == "dd" or program.startswith("mkfs"):
        return _overwritten_disks(command, state)
    return []


def _overwritten_disks(command: Command, state: ShellState) -> list[Removal]:
    disks = map(DISK.fullmatch, state.arguments(command))
    return [Removal(disk["device"], "vital", certain=False) for disk in disks if disk]


def _find_feeding(command: Command) -> Command | None:
    """Returns the `find` of `find ... | xargs rm`."""
    if "xargs" in command.words and command.piped_from and command.piped_from[-1].program == "find":
        return command.piped_from[-1]
    return None


def _deletes_what_it_finds(command: Command) -> bool:
    words = command.arguments
    return "-delete" in words or ("-exec" in words and any(word in REMOVERS for word in words))


def _named(command: Command, state: ShellState) -> list[Removal]:
    recursive = any(RECURSIVE.match(word) for word in state.arguments(command))
    return _removed(command.arguments, command, state, recursive=recursive)


def _emptied_by_find(command: Command, state: ShellState) -> list[Removal]:
    if any(NARROWS_FIND.match(word) for word in state.arguments(command)):
        return []
    roots = [word for word in command.arguments if not word.startswith("-")]
    return _removed(roots[:1], command, state, recursive=True)


def _emptied_by_rsync(command: Command, state: ShellState) -> list[Removal]:
    arguments = state.arguments(command)
    paths = [word for word in arguments if word and not word.startswith("-")]
    if len(paths) != 2 or not any(word.startswith("--delete") for word in arguments):
        return []
    source, destination = paths
    if not source.endswith("/"):
        return []
    # Restoring one folder from a backup looks the same.
    certain = destination in ("~", "~/", "/") and not any(map(NARROWS_RSYNC.match, arguments))
    removed = _removed(destination.split("\n"), command, state, recursive=True)
    return [removal._replace(certain=certain) for removal in removed]


def _removed(words: list[str], command: Command, state: ShellState, *, recursive: bool) -> list[Removal]:
    found = []
    for word in words:
        certain = not state.is_sifted(word)
        for spelling in state.spellings(word):
            path = state.resolve(spelling, command)
            if spelling and not spelling.startswith("-") and (loss := _loss(path, recursive=recursive)):
                found.append(Removal(path, loss, certain))
    return found


def _loss(path: str, *, recursive: bool) -> Loss | None:
    if is_precious(path):
        # Without `-r`, removing a folder fails.
        return "vital" if recursive or path.endswith("*") else None
    return "system_file" if is_system_file(path) else "ordinary"
