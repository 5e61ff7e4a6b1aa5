"""Changed paths that may hold a skill, and that could not be read as one."""

import posixpath
from collections.abc import Iterator

from aces_ci.settings import Settings, matches
from aces_ci.skills.discovery import FLAT, MISNAMED, OUTSIDE, shown_path
from aces_ci.skills.git import SUBMODULE
from aces_ci.skills.layout import SKILL_FILE, fixture_word
from aces_ci.skills.selection import Unexamined
from aces_ci.skills.snapshot import Snapshot

_REASONS = {
    MISNAMED: f"{{}} was not examined, because harnesses look for the exact name {SKILL_FILE}. Rename it",
    FLAT: f"{{}} never loads, because a skill is a folder with a {SKILL_FILE}. Move it to NAME/{SKILL_FILE}",
    OUTSIDE: "{} was not examined, because the symlink leaves the repository. Put the folder itself there",
    SUBMODULE: "The submodule {} is not checked out, so any skills in it were not examined. Check it out",
}


def find_unexamined(
    tree: Snapshot, skipped: dict[str, str], touched: frozenset[str], settings: Settings
) -> list[Unexamined]:
    """Lists those that a change touches. `skipped` is what discovery passed over, and why."""
    found = []
    for location, cause in sorted([*_near_misses(skipped, touched), *_absent_submodules(tree, touched)]):
        path = shown_path(tree, location)
        if not matches(settings.exclude, path) and not fixture_word(location, ()):
            reason = f"{_REASONS[cause].format(path)}, or name it under `exclude`."
            required = cause != FLAT and settings.for_skill(path).require_live  # No harness loads such a file.
            found.append(Unexamined(path, reason, required))
    return found


def _near_misses(skipped: dict[str, str], touched: frozenset[str]) -> Iterator[tuple[str, str]]:
    for location, cause in skipped.items():
        # Any file of a misnamed skill counts, unless the skill would be the whole repository.
        extent = (posixpath.dirname(location) or location) if cause == MISNAMED else location
        if cause in _REASONS and extent in touched:
            yield location, cause


def _absent_submodules(tree: Snapshot, touched: frozenset[str]) -> Iterator[tuple[str, str]]:
    for location in touched & tree.entries.keys():
        if tree.entries[location].mode == SUBMODULE and not tree.children(location):
            yield location, SUBMODULE
