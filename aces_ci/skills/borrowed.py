"""The files that a skill uses from outside its folder, and where an agent gets them."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from aces_ci.skills.links import Link
from aces_ci.skills.shared_paths import SCRIPT_SUFFIXES, WrittenPath, helper_paths
from aces_ci.skills.tree import Tree

LINKED_FOLDER = "_linked"
_SEARCHED_BYTES = 200_000


class Rewrite(NamedTuple):
    span: tuple[int, int]
    text: str
    target: str


@dataclass(frozen=True)
class Borrowed:
    """A target is a path from the skill's folder."""

    sources: dict[str, str]
    """Each file's real path, by target."""
    carried: dict[str, str]
    """Each file's target, by its path in the bundle."""
    rewrites: list[Rewrite]
    """What points SKILL.md at the bundle's copies."""
    tried: set[str]
    """Every target that was looked for: a file that appears at one, or goes, changes the skill."""


def find_borrowed(
    tree: Tree, location: str, own: Mapping[str, str], links: list[Link], written: list[WrittenPath]
) -> Borrowed:
    """Follows SKILL.md's links and written paths. `own` has the real paths of the skill's own files."""
    finder = _Finder(tree, location, own)
    for link in links:
        finder.follow_link(link)
    starts = {link.span[0] for link in links}
    for path in written:
        if path.span[0] not in starts:
            finder.follow_written(path)
    finder.add_helpers()
    return Borrowed(dict(sorted(finder.sources.items())), finder.carried, sorted(finder.rewrites), finder.tried)


def rewritten(text: str, rewrites: list[Rewrite]) -> str:
    pieces, position = [], 0
    for (start, end), replacement, _ in rewrites:
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])


def undiscoverable(path: str) -> str:
    """Renames another skill's SKILL.md, so that no harness finds it as a skill."""
    return re.sub(r"(?i)/(skill)\.md\Z", r"/\1.linked.md", path)


class _Finder:
    def __init__(self, tree: Tree, location: str, own: Mapping[str, str]) -> None:
        self._tree, self._location, self._own = tree, location, own
        self._own_sources = set(own.values())
        self.sources: dict[str, str] = {}
        self.carried: dict[str, str] = {}
        self.rewrites: list[Rewrite] = []
        self.tried: set[str] = set()

    def follow_link(self, link: Link) -> None:
        if posixpath.normpath(link.target) not in self._own and (source := self._file_at(link.target)):
            place = _linked_path(link.target)
            self._carry(link.target, source, place)
            self.rewrites.append(Rewrite(link.span, quote(place), link.target))

    def follow_written(self, written: WrittenPath) -> None:
        path = posixpath.normpath(written.path)
        for target in self._targets(path, written):
            if source := self._file_at(target):
                break
        else:
            return
        if source in self._own_sources:
            return
        if written.start == "unsaid":
            # It may also mean a file of the user's project, so the text stays, and the copy lies at that path.
            self._carry(target, source, path)
        else:
            self._carry(target, source, _linked_path(target))
            self.rewrites.append(Rewrite(written.span, _linked_path(target), target))

    def add_helpers(self) -> None:
        """Adds what the borrowed scripts name beside themselves, without which they would not run."""
        pending = list(self.carried)
        while pending:
            place = pending.pop()
            target = self.carried[place]
            for helper in sorted(self._helpers_of(self.sources[target])):
                helper_target, helper_place = _beside(target, helper), undiscoverable(_beside(place, helper))
                source = self._file_at(helper_target)
                if source and source not in self._own_sources and self._is_free(helper_place):
                    self._carry(helper_target, source, helper_place)
                    pending.append(helper_place)

    def _targets(self, path: str, written: WrittenPath) -> list[str]:
        """Lists where a path may lead, nearest first."""
        depth = self._location.count("/") + 1 if self._location else 0
        above = ["../" * levels + path for levels in range(1, depth + 1)]
        if written.start == "skill":
            return [path]
        return above if written.start == "above" else [path, *above]

    def _helpers_of(self, source: str) -> set[str]:
        try:
            start = self._tree.peek(source, _SEARCHED_BYTES)
        except OSError:  # Reading the skill's files reports it.
            return set()
        is_script = source.endswith(SCRIPT_SUFFIXES) or start.startswith(b"#!")
        return helper_paths(start.decode(errors="replace")) if is_script else set()

    def _is_free(self, place: str) -> bool:
        return not place.startswith("../") and place not in self.carried and place not in self._own

    def _file_at(self, target: str) -> str | None:
        self.tried.add(target)
        source, kind = self._tree.locate(posixpath.join(self._location, target))
        return source if kind == "file" else None

    def _carry(self, target: str, source: str, place: str) -> None:
        self.sources[target] = source
        self.carried[place] = target


def _beside(path: str, other: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), other))


def _linked_path(target: str) -> str:
    """Turns `../../docs/a.md` into `_linked/2/docs/a.md`, wherever the skill lies."""
    names = posixpath.normpath(target).split("/")
    downward = [name for name in names if name != ".."]
    return undiscoverable("/".join([LINKED_FOLDER, str(names.count("..")), *downward]))
