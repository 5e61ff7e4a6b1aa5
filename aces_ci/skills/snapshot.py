"""One commit, or the working tree, as a tree of files."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from aces_ci.errors import UsageError
from aces_ci.skills.git import LINK, SUBMODULE, Entries, Repository
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.skill import Skill
from aces_ci.skills.suite_paths import case_files, named_paths
from aces_ci.skills.tree import FileKind, Tree

_KINDS: dict[str, FileKind] = {LINK: "link", SUBMODULE: "folder"}


class Snapshot(Tree):
    """Exactly the files that git lists. Those that are not checked out are exported when they are needed."""

    def __init__(self, repository: Repository, commit: str | None, *, in_place: bool) -> None:
        """Lists a commit, or with None the working tree. `in_place` says that the checkout holds its files."""
        self.entries = repository.entries(commit) if commit else repository.working_entries()
        self._repository = repository
        self._elsewhere: Collection[str] = self.entries if not in_place else repository.outside_sparse_cone()
        self._commit = commit or (repository.commit_index() if self._elsewhere else "")
        self._export_folder = repository.export(self._commit, []) if self._elsewhere else repository.root
        self._exported: set[str] = set()
        super().__init__(repository.root if in_place else self._export_folder)
        self.checkout = repository.root
        self._children = _folders(self.entries)
        self.prefetch(self.symlinks)

    @property
    def symlinks(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.mode == LINK]

    def children(self, folder: str) -> dict[str, FileKind]:
        return self._children[folder]

    def on_disk(self, path: str) -> str:
        if path not in self._elsewhere:
            return super().on_disk(path)
        self.prefetch([path])
        return f"{self._export_folder}/{path}"

    def prefetch(self, paths: Iterable[str]) -> None:
        if wanted := {path for path in paths if path in self._elsewhere and path not in self._exported}:
            self._repository.export(self._commit, wanted)
            self._exported |= wanted

    def prefetch_documents(self, skills: Iterable[Skill]) -> None:
        if self._elsewhere:
            self.prefetch(skill.locate(SKILL_FILE).source for skill in skills)

    def prefetch_skills(self, skills: list[Skill]) -> None:
        """Exports their files, what they link to, their suites and the inputs that those name, in a few git calls."""
        if not self._elsewhere:
            return
        self.prefetch_documents(skills)
        for needs in (_own_sources, self._input_sources):
            sources: list[str] = []
            for skill in skills:
                with suppress(UsageError):  # A skill past the limits says so again when it is read.
                    sources += needs(skill)
            self.prefetch(sources)

    def _input_sources(self, skill: Skill) -> list[str]:
        sources = []
        for source, kind in {self.locate(path) for path in named_paths(skill, case_files(skill))}:
            if kind == "file":
                sources.append(source)
            elif kind == "folder" and source:
                sources += [path for path, inner_kind in self.walk(source) if inner_kind == "file"]
        return sources


def _own_sources(skill: Skill) -> list[str]:
    return [*skill.contents.sources.values(), *skill.linked_sources.values(), *skill.suite_sources.values()]


def _folders(entries: Entries) -> dict[str, dict[str, FileKind]]:
    """Gives each folder's children, from git's list of files."""
    folders: dict[str, dict[str, FileKind]] = defaultdict(dict)
    for path in sorted(entries):
        kind = _KINDS.get(entries[path].mode, "file")
        while path:
            path, _, name = path.rpartition("/")
            if name in folders[path]:
                break
            folders[path][name] = kind
            kind = "folder"
    return folders
