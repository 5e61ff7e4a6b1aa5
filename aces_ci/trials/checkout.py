"""This repository as a workspace: one commit, with nothing of the skill or of its exam."""

import gzip
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from aces_ci.agents.copy_finder import MAX_FILE_BYTES, Candidate, Fingerprint, copy_in
from aces_ci.agents.skill_copies import fingerprint_of
from aces_ci.errors import UsageError
from aces_ci.evals.withholding import holds
from aces_ci.files import File
from aces_ci.skills.git import LINK, SUBMODULE, Repository
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.selection import Selection
from aces_ci.skills.skill import Skill
from aces_ci.skills.snapshot import Snapshot
from aces_ci.skills.tree import path_and_parents
from aces_ci.trials.withheld import CaseQuotes, places_of, without_secrets

ROOT_PLUGIN_PARTS = (".claude-plugin", ".mcp.json", "agents", "commands", "hooks")
MAX_FILES = 20_000
MAX_MEGABYTES = 100
STREAM_FILE = ".aces-repository.gz"
# The case's own inputs are in the workspace by now. They stay as they are, as changes to the commit.
UNPACK = (
    f"set -o pipefail; git init -q && git symbolic-ref HEAD refs/heads/main && gzip -dc {STREAM_FILE} "
    f"| git fast-import --quiet && rm {STREAM_FILE} && git reset -q "
    "&& git ls-files -z --deleted | git checkout-index -z --index --stdin"
)
COMMIT_HEADER = b"commit refs/heads/main\ncommitter Base <base@example.com> 1700000000 +0000\ndata 5\nBase\n\n"
# Harnesses would load the skills in these folders by themselves, in every arm. `.aces` holds earlier trials.
NEVER_GIVEN = re.compile(r"(^|/)\.((claude|agents?|codex|opencode|github)/skills?|claude/commands|aces)(/|$)")


@dataclass(frozen=True)
class Checkout:
    stream: File | None = None
    """What `UNPACK` reads."""
    problem: str | None = None


def checkout_for(
    selection: Selection, skills: Sequence[Skill], prompts: Sequence[str], plugins: Sequence[str]
) -> Checkout:
    """Packs the base commit, or HEAD where there is no base. Raises `CannotEvaluate` if that cannot be fetched.

    `skills` are all versions of those under test, and `plugins` the folders of any that are tested whole.
    """
    places = [place for skill in skills for place in places_of(skill)]
    places += [*plugins, *ROOT_PLUGIN_PARTS] if "" in plugins else plugins
    try:
        with _base_tree(skills[0], selection) as tree:
            if any(not skill.location for skill in skills):
                return Checkout(problem="the whole repository is the skill, so the baseline can have none of it.")
            kept = _kept_paths(tree, places, skills, CaseQuotes(prompts))
            stream = b"".join([COMMIT_HEADER, *(_as_git_imports(tree, path) for path in kept)])
    except (UsageError, OSError) as error:
        return Checkout(problem=str(error))
    return Checkout(File(gzip.compress(stream, compresslevel=1, mtime=0)))


@contextmanager
def _base_tree(skill: Skill, selection: Selection) -> Iterator[Snapshot]:
    if isinstance(skill.tree, Snapshot):
        yield skill.tree.at(selection.base or selection.commit or "HEAD")
        return
    with Repository(skill.root) as repository:
        yield Snapshot.of_head(repository, repository.commit("HEAD"))


def _kept_paths(tree: Snapshot, places: list[str], skills: Sequence[Skill], quotes: CaseQuotes) -> list[str]:
    files = [path for path, entry in sorted(tree.entries.items()) if entry.mode != SUBMODULE]
    files = [path for path in _outside(files, places) if not NEVER_GIVEN.search(path)]
    _check_size(tree, files)
    fingerprints = [fingerprint_of(skill.bundle) for skill in skills]
    files = _outside(files, [_whole_of(path) for path in files if _gives_it_away(tree, path, fingerprints, quotes)])
    return _without_links_to_the_withheld(tree, files)


def _outside(paths: list[str], places: Sequence[str]) -> list[str]:
    distinct = set(filter(None, places))
    return [path for path in paths if not any(holds(place, path) for place in distinct)]


def _whole_of(copy: str) -> str:
    """Gives the folder of a copy of SKILL.md, since that holds the rest of the skill."""
    folder, name = posixpath.split(copy)
    return folder if folder and name.lower() == SKILL_FILE.lower() else copy


def _check_size(tree: Snapshot, files: list[str]) -> None:
    limits = f"{MAX_FILES:,} files and {MAX_MEGABYTES} MB"
    too_large = UsageError(f"it is past the limits of {limits}. List the part that it needs in `files` instead.")
    if len(files) > MAX_FILES:
        raise too_large
    tree.prefetch(files)
    if sum(map(tree.size, files)) > MAX_MEGABYTES * 10**6:
        raise too_large


def _without_links_to_the_withheld(tree: Snapshot, files: list[str]) -> list[str]:
    present = {folder for path in files for folder in path_and_parents(path)}
    targets = {path: tree.locate(path) for path in tree.symlinks}
    dead = {path for path, target in targets.items() if target.exists and target.source not in present}
    return [path for path in files if path not in dead]


def _gives_it_away(tree: Snapshot, path: str, skills: list[Fingerprint], quotes: CaseQuotes) -> bool:
    """Tells whether a file is any version of the skill, holds one, or quotes a case."""
    if tree.entries[path].mode == LINK:
        return False
    size = tree.size(path)
    if copy_in(skills, tree.on_disk(path), size):
        return True
    content = tree.peek(path, min(size, MAX_FILE_BYTES))
    candidate = Candidate.of(path, content)
    return quotes.are_in(content) or any(skill.matches(candidate) for skill in skills)


def _as_git_imports(tree: Snapshot, path: str) -> bytes:
    """Writes one file for `git fast-import`."""
    mode = tree.entries[path].mode
    if mode == LINK:
        content = os.fsencode(Path(tree.on_disk(path)).readlink())
    else:
        content = without_secrets(path, tree.read(path).content)
    quoted = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'M %s inline "%s"\ndata %d\n%s\n' % (mode.encode(), quoted, len(content), content)
