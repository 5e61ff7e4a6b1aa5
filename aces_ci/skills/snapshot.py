"""One commit, or the working tree, as a tree of skills."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from aces_ci.errors import UsageError
from aces_ci.skills.git import LINK, SUBMODULE, Repository
from aces_ci.skills.layout import SKILL_FILE, SUITE_SUFFIXES, answer_keys
from aces_ci.skills.skill import MAX_BYTES, Skill
from aces_ci.skills.tree import FileKind, ListedTree

_KINDS: dict[str, FileKind] = {LINK: "link", SUBMODULE: "folder"}
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_YAML_SEPARATOR = re.compile(r"""[\n,\[\]{}'"#]|[-:] """)
_LONGEST_PATH = 500


class Snapshot:
    """A commit that is not checked out is exported piece by piece, as its skills are needed."""

    def __init__(self, repository: Repository, commit: str | None, *, in_place: bool) -> None:
        self.entries = repository.entries(commit) if commit else repository.working_entries()
        self._repository = repository
        self._exported = None if in_place else commit
        root = repository.root
        if self._exported:
            root = repository.export(self._exported, [path for path, e in self.entries.items() if e.mode == LINK])
        listing = [(path, _KINDS.get(entry.mode, "file")) for path, entry in self.entries.items()]
        self.tree = ListedTree(root, repository.root, listing)

    def export_documents(self, skills: Iterable[Skill]) -> None:
        self._export(posixpath.join(skill.location, SKILL_FILE) for skill in skills)

    def export_skills(self, skills: list[Skill]) -> None:
        """Their files, what they link to, their suites, and the inputs that those name."""
        self.export_documents(skills)
        for needs in (_own_paths, _input_paths) if self._exported else ():
            paths: list[str] = []
            for skill in skills:
                with suppress(UsageError):  # a skill past the limits says so again when it is read
                    paths += needs(skill)
            self._export(paths)

    def _export(self, paths: Iterable[str]) -> None:
        if not self._exported:
            return
        files, seen, pending = [], set(), list(paths)
        while pending:
            path, kind = self.tree.locate(pending.pop())
            if kind == "file":
                files.append(path)
            elif kind == "folder" and path and path not in seen:
                seen.add(path)
                pending += [posixpath.join(path, name) for name in self.tree.children(path)]
        self._repository.export(self._exported, files)


def _own_paths(skill: Skill) -> list[str]:
    for link in skill.links:
        folder, kind = skill.tree.locate(posixpath.join(skill.location, link.target))
        if kind == "folder":
            (skill.root / folder).mkdir(parents=True, exist_ok=True)
    return [*skill.contents.sources.values(), *skill.linked_sources.values(), *skill.suite_sources.values()]


def _input_paths(skill: Skill) -> Iterator[str]:
    """Any value in a suite may be a path, whatever the dialect. One that is not matches no file."""
    own = skill.contents.sources
    for source in {*(own[path] for path in answer_keys(own)), *skill.suite_sources.values()}:
        if source.endswith(SUITE_SUFFIXES) and skill.tree.size(source) <= MAX_BYTES:
            text = skill.tree.read(source).content.decode(errors="replace")
            values = {value.strip() for value in _YAML_SEPARATOR.split(text)}
            for quoted in _JSON_STRING.findall(text):
                with suppress(ValueError):
                    values.add(json.loads(quoted))
            for value in values:
                if 0 < len(value) <= _LONGEST_PATH:
                    for base in (skill.location, posixpath.dirname(source), ""):
                        yield posixpath.join(base, value.replace("\\", "/"))
