"""The skills that differ between two commits."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from aces_ci.errors import UsageError
from aces_ci.settings import Settings
from aces_ci.skills.discovery import discover, every_skill, skipped_notes
from aces_ci.skills.git import LINK, SUBMODULE, Repository
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.selection import Selected, Selection
from aces_ci.skills.skill import MAX_SKILL_FILE_BYTES, Skill
from aces_ci.skills.snapshot import Snapshot
from aces_ci.skills.tree import printable

MOVE_SIMILARITY = 0.5


def base_of(repository: Repository, base_ref: str | None) -> tuple[str | None, str | None]:
    """HEAD's merge base with `base_ref`, or else with the default branch. Without one, a note that says why."""
    ref = base_ref or repository.default_branch()
    tip = repository.commit(ref) if ref else None
    head = repository.find("HEAD")
    if tip and head and (base := repository.merge_base(tip, head)):
        return base, None
    cause = f"No history is shared with {ref}" if ref else "No default branch was found"
    return None, f"{cause}, so every skill was examined. Name a base with --base."


def select_changes(repository: Repository, base: str | None, head: str | None, settings: Settings) -> Selection:
    """`base` is the exact commit to compare with, or None for every skill. `head` None is the working tree.

    The skills can be read until the repository is closed.
    """
    base, head = base and repository.commit(base), head and repository.commit(head)
    after = Snapshot(repository, head, in_place=not head or repository.is_checked_out(head))
    found = discover(after.tree, "", settings)
    skills = list(found.skills.values())
    after.export_documents(skills)

    if base:
        before = Snapshot(repository, base, in_place=False)
        changed = {path for path, _ in before.entries.items() ^ after.entries.items()}
        selected = _compare(before, after, found.skills, changed, settings)
    else:
        changed, selected = set(after.entries), [Selected(skill) for skill in skills]
    after.export_skills([each.skill for each in selected if each.status != "removed"])

    @cache
    def catalog() -> list[Skill]:
        after.export_skills(skills)
        return skills

    touched = {folder for path in changed for folder in _path_and_parents(path)}
    skipped = {path: why for path, why in found.skipped.items() if path.removesuffix(f"/{SKILL_FILE}") in touched}
    notes = skipped_notes(after.tree, skipped) + [
        f"The submodule {printable(path)} is not checked out, so any skills in it were not examined."
        for path in sorted(changed & after.entries.keys())
        if after.entries[path].mode == SUBMODULE and not after.tree.children(path)
    ]
    selected.sort(key=lambda each: each.skill.path)
    return Selection(selected, catalog, head or repository.find("HEAD"), base, notes)


def _compare(
    before: Snapshot, after: Snapshot, new: dict[str, Skill], changed: set[str], settings: Settings
) -> list[Selected]:
    old = every_skill(before.tree, settings)
    symlinks = [path for path, entry in after.entries.items() if entry.mode == LINK]
    in_doubt = {folder for path in [*changed, *symlinks] for folder in _path_and_parents(path)}
    suspects = [key for key in new if key in old and changed and (key in in_doubt or _reaches_out(old[key], new[key]))]
    modified = [key for key in suspects if _differs(old[key], new[key], before, after, changed)]
    added = [skill for key, skill in new.items() if key not in old]
    removed = [skill for key, skill in old.items() if key not in new]
    before.export_skills([*(old[key] for key in modified), *removed])
    origins = _moves(removed, added)
    return [
        *(Selected(new[key], "modified", old[key]) for key in modified),
        *(_addition(skill, origins.get(skill), settings) for skill in added),
        *(Selected(skill, "removed") for skill in removed),
    ]


def _addition(skill: Skill, origin: Skill | None, settings: Settings) -> Selected:
    """Selects an added skill. A move does not shed the settings that the base commit has for it."""
    if not origin:
        return Selected(skill, "added")
    own = settings.for_skill(skill.path, moved_from=origin.path)
    return Selected(replace(skill, settings=own), "added", replace(origin, settings=own))


def _reaches_out(old: Skill, new: Skill) -> bool:
    """Whether a file outside the folder may count as the skill's, without the cost of parsing it."""
    content = new.peek(MAX_SKILL_FILE_BYTES)
    may_link_upward = b"../" in content or b"%2" in content  # a dot or a slash can be percent-escaped
    return may_link_upward or bool(old.outside_suite or new.outside_suite)


def _differs(old: Skill, new: Skill, before: Snapshot, after: Snapshot, changed: set[str]) -> bool:
    """Decided from git's ids, so that no file of the base is needed. Where SKILL.md is equal, so are its links."""
    targets = {link.target for link in new.links}

    def state(skill: Skill, snapshot: Snapshot) -> object:
        contents = skill.contents
        dead_ends = [posixpath.join(skill.location, path) for path in contents.outside_links + contents.broken_links]
        located = [snapshot.tree.locate(posixpath.join(skill.location, target)) for target in targets]
        return (
            {path: snapshot.entries[source] for path, source in contents.sources.items()},
            {path: snapshot.entries[source] for path, source in skill.suite_sources.items()},
            {path: snapshot.entries.get(path) for path in dead_ends},
            [snapshot.entries[source] if kind == "file" else None for source, kind in located],
        )

    try:
        return state(old, before) != state(new, after)
    except UsageError:  # too many files to list
        return any(new.location in _path_and_parents(path) for path in changed)


def _moves(removed: list[Skill], added: list[Skill]) -> dict[Skill, Skill]:
    """Pairs each added skill with a removed one that has its name, or most of its lines. The best pairs go first."""
    if not removed:
        return {}
    lines = {skill: set(skill.text.splitlines()) - {"", "---"} for skill in [*removed, *added]}
    pairs = []
    for new in added:
        for old in removed:
            similarity = len(lines[old] & lines[new]) / max(len(lines[old]), len(lines[new]), 1)
            if old.name == new.name or similarity >= MOVE_SIMILARITY:
                pairs.append(((old.name == new.name, similarity), new, old))
    origins: dict[Skill, Skill] = {}
    taken = set()
    for _, new, old in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if new not in origins and old not in taken:
            origins[new] = old
            taken.add(old)
    return origins


def _path_and_parents(path: str) -> Iterable[str]:
    names = path.split("/")
    return ("/".join(names[:count]) for count in range(len(names) + 1))
