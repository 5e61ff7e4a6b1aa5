"""Finds the skills in folders."""

import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from aces_ci.errors import UsageError
from aces_ci.settings import Settings, matches
from aces_ci.skills.layout import SKILL_FILE, fixture_word, is_part
from aces_ci.skills.selection import Selected, Selection
from aces_ci.skills.skill import Skill
from aces_ci.skills.tree import Tree, printable

MAX_PATHS_IN_A_NOTE = 10

FIXTURE = "Skipped as fixtures or templates (name a real skill under `include`)"
OUTSIDE = "Symlinks that leave the repository were not followed"
FORBIDDEN = "Not searched, for lack of permission"
MISNAMED = f"Not skills, because harnesses look for the exact name {SKILL_FILE}"


@dataclass(frozen=True)
class Found:
    skills: dict[str, Skill] = field(default_factory=dict)
    """By location in the tree."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each path that looks like a skill is not among them."""


def load_skill(path: Path, settings: Settings | None = None) -> Skill:
    """The skill with this folder or SKILL.md, wherever it lies."""
    tree, location = _open(path, {})
    if not _holds_skill(tree, location):
        raise UsageError(f"{path}: there is no {SKILL_FILE} here. Name a skill's folder.")
    return _skill(tree, location, settings or Settings())


def find_skills(paths: Sequence[Path], settings: Settings) -> list[Skill]:
    """Every skill at or under the paths, once each."""
    return _find(paths, settings)[0]


def select_paths(paths: Sequence[Path], settings: Settings) -> Selection:
    skills, notes = _find(paths, settings)
    if not skills:
        where = ", ".join(map(str, paths)) or "."
        filtered = " that `include` and `exclude` allow" if settings.include or settings.exclude else ""
        raise UsageError(" ".join([f"{where}: found no folder with a {SKILL_FILE}{filtered}.", *notes]))

    @cache
    def catalog() -> list[Skill]:
        trees = {skill.root: skill.tree for skill in skills}.values()
        others = [other for tree in trees for other in every_skill(tree, settings).values()]
        return _in_order([*others, *skills])

    return Selection([Selected(skill) for skill in skills], catalog, notes=notes)


def every_skill(tree: Tree, settings: Settings) -> dict[str, Skill]:
    """By location. With no notes on fixtures to write, most folders need not be listed."""

    def holds_only_fixtures(folder: str) -> bool:
        return not settings.include and is_part(folder) and _holds_skill(tree, folder.rpartition("/")[0])

    return discover(tree, "", settings, holds_only_fixtures).skills


def discover(tree: Tree, start: str, settings: Settings, skip: Callable[[str], bool] = lambda _: False) -> Found:
    """Only the names below `start` can mark a fixture: whoever names a folder means what is in it."""
    found = Found()
    candidates: list[tuple[str, str]] = []
    starts = {start: ""}
    pending = [start]
    while pending:
        top = pending.pop()
        for path, kind in tree.walk(top, skip):
            if kind != "link" and not path.lower().endswith(SKILL_FILE.lower()):
                continue
            seen_as = posixpath.join(starts[top], path.removeprefix(top).lstrip("/"))
            folder, name = posixpath.split(path)
            if name == SKILL_FILE and kind != "folder":
                candidates.append((posixpath.dirname(seen_as), folder))
            elif name.lower() == SKILL_FILE.lower() and kind == "file":
                found.skipped[path] = MISNAMED
            elif kind == "link":
                target, leads_to = tree.locate(path)
                if leads_to == "outside" and "skills" in path.split("/")[-2:]:
                    found.skipped[path] = OUTSIDE
                # A link from a skills folder makes a real skill of its target, wherever that is kept.
                is_mount = "skills" in path.split("/")[-2:] or top == folder
                if leads_to == "folder" and is_mount and target not in starts and not fixture_word(seen_as, ()):
                    starts[target] = seen_as
                    pending += [target] if target and not f"{path}/".startswith(f"{target}/") else []

    found.skipped.update(dict.fromkeys(tree.forbidden, FORBIDDEN))
    real: dict[str, str] = {}
    for seen_as, folder in sorted(candidates, key=lambda candidate: len(candidate[0])):
        word = fixture_word(seen_as, real) if seen_as else None
        if word and not _brought_back(_shown(tree, folder), word, settings):
            found.skipped[posixpath.join(folder, SKILL_FILE)] = FIXTURE
        else:
            real[seen_as] = folder
    for folder in sorted(set(real.values())):
        found.skipped.pop(posixpath.join(folder, SKILL_FILE), None)
        if _wanted((skill := _skill(tree, folder, settings)).path, settings):
            found.skills[folder] = skill
    inside = tuple(f"{folder}/" for folder in real.values())
    for path, why in list(found.skipped.items()):
        if matches(settings.exclude, _shown(tree, path)) or (why == MISNAMED and path.startswith(inside)):
            del found.skipped[path]
    return found


def skipped_notes(tree: Tree, skipped: dict[str, str]) -> list[str]:
    notes = []
    for reason in (FIXTURE, OUTSIDE, FORBIDDEN, MISNAMED):
        paths = [_shown(tree, path).removesuffix(f"/{SKILL_FILE}") for path, why in skipped.items() if why == reason]
        more = f" and {len(paths) - MAX_PATHS_IN_A_NOTE} more" if len(paths) > MAX_PATHS_IN_A_NOTE else ""
        notes += [f"{reason}: {', '.join(sorted(paths)[:MAX_PATHS_IN_A_NOTE])}{more}."] if paths else []
    return notes


def _find(paths: Sequence[Path], settings: Settings) -> tuple[list[Skill], list[str]]:
    skills: list[Skill] = []
    notes: list[str] = []
    trees: dict[Path, Tree] = {}
    for path in paths or [Path()]:
        tree, start = _open(path, trees)
        if _holds_skill(tree, start) and path != Path():
            skills.append(_skill(tree, start, settings))
        if path.is_dir():
            found = discover(tree, start, settings)
            skills += found.skills.values()
            notes += skipped_notes(tree, found.skipped)
    return _in_order(skills), list(dict.fromkeys(notes))


def _open(path: Path, trees: dict[Path, Tree]) -> tuple[Tree, str]:
    """The tree that holds the path, and the folder's location in it."""
    if not os.path.lexists(path):
        raise UsageError(f"{path}: there is no such file or folder. Name a skill, or a folder that holds skills.")
    if not path.is_dir() and path.name != SKILL_FILE:
        raise UsageError(f"{path}: this is not a skill. Name a folder, or a {SKILL_FILE}.")
    folder = (path if path.is_dir() else path.parent).resolve()
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    root = root or (Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)
    location = "/".join(folder.relative_to(root).parts)
    # A path that is named counts even where git ignores it, or where it lies in junk such as node_modules.
    for tree in (trees.setdefault(root, Tree(root)), Tree(root, gitignore=False)):
        if tree.locate(location)[1] == "folder" and tree.children(location):
            return tree, location
    return Tree(folder, gitignore=False), ""


def _holds_skill(tree: Tree, folder: str) -> bool:
    return tree.children(folder).get(SKILL_FILE, "folder") != "folder"


def _skill(tree: Tree, location: str, settings: Settings) -> Skill:
    path = _shown(tree, location)
    return Skill(path, tree.root / location, tree.root, settings.for_skill(path), tree)


def _shown(tree: Tree, path: str) -> str:
    return printable(os.path.relpath(f"{tree.checkout}/{path}").replace(os.sep, "/"))


def _in_order(skills: list[Skill]) -> list[Skill]:
    return sorted({skill.folder: skill for skill in skills}.values(), key=lambda skill: skill.path)


def _wanted(path: str, settings: Settings) -> bool:
    return (not settings.include or matches(settings.include, path)) and not matches(settings.exclude, path)


def _brought_back(path: str, word: str, settings: Settings) -> bool:
    """A glob has to name the fixture folder or the skill: `skills/**` does not make skills of fixtures."""
    names = {word, posixpath.basename(path)}
    return any(names & set(glob.split("/")) and matches([glob], path) for glob in settings.include)
