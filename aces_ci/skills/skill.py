"""A skill: a folder with a SKILL.md."""

import hashlib
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from aces_ci.errors import UsageError
from aces_ci.files import File, Files, load_yaml
from aces_ci.record import digest
from aces_ci.settings import Settings
from aces_ci.skills.frontmatter import Document, Problem, parse
from aces_ci.skills.layout import CARDS, EVAL_FOLDERS, SUITE_FILE, answer_keys, fixture_word
from aces_ci.skills.layout import SKILL_FILE as SKILL_FILE
from aces_ci.skills.links import Link, find_links, retarget
from aces_ci.skills.tree import Tree, printable

MAX_FILES = 10_000
MAX_BYTES = 100_000_000
MAX_SKILL_FILE_BYTES = 2_000_000
LINKED_FOLDER = "_linked"


@dataclass(frozen=True)
class Bundle:
    """What an agent is given of a skill: never its evals or benchmark reports."""

    name: str
    """Safe as a folder name."""
    description: str
    files: Files

    @property
    def text(self) -> str:
        return self.files[SKILL_FILE].content.decode(errors="replace") if SKILL_FILE in self.files else ""


@dataclass(frozen=True)
class Contents:
    """What a folder holds, by path within it."""

    sources: dict[str, str] = field(default_factory=dict)
    """The real path of each file in the tree."""
    outside_links: list[str] = field(default_factory=list)
    broken_links: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Skill:
    """Reads lazily. Members that need more than SKILL.md raise a `UsageError` for a skill past the limits."""

    path: str
    """As reported: POSIX, relative to the working directory."""
    folder: Path
    """Absolute. For a previous version it lies in an export of the base commit."""
    root: Path
    """The repository or export that holds it. Nothing outside is ever read."""
    settings: Settings = field(default_factory=Settings, compare=False, repr=False)
    """Its own: with the `skills:` sections of its path, and of its old path after a move."""
    shared_tree: Tree | None = field(default=None, compare=False, repr=False)

    @cached_property
    def tree(self) -> Tree:
        return self.shared_tree or Tree(self.root)

    @cached_property
    def location(self) -> str:
        """The folder's path in the tree."""
        return "/".join(self.folder.parts[len(self.root.parts) :])

    @cached_property
    def document(self) -> Document:
        source, kind = self.tree.locate(posixpath.join(self.location, SKILL_FILE))
        if kind != "file":
            cause = "is a symlink that leaves the repository" if kind == "outside" else "does not lead to a file"
            return Document(problem=Problem("unreadable", 1, f"{SKILL_FILE} {cause}. Put the file itself there."))
        try:
            if self.tree.size(source) <= MAX_SKILL_FILE_BYTES:
                return parse(self.tree.read(source).content)
        except OSError as error:
            return Document(problem=Problem("unreadable", 1, f"{SKILL_FILE} cannot be read: {error.strerror}."))
        message = f"{SKILL_FILE} is over {MAX_SKILL_FILE_BYTES // 10**6} MB. Move the detail to files in references/."
        return Document(problem=Problem("too_large", 1, message))

    def peek(self, limit: int) -> bytes:
        """The start of SKILL.md, unparsed, for work that looks at every skill in a repository."""
        with suppress(OSError):
            source, kind = self.tree.locate(posixpath.join(self.location, SKILL_FILE))
            if kind == "file":
                return self.tree.peek(source, limit)
        return b""

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def body(self) -> str:
        return self.document.body

    @property
    def body_line(self) -> int:
        return self.document.body_line

    @property
    def frontmatter(self) -> dict[str, Any]:
        return self.document.frontmatter

    @property
    def problem(self) -> Problem | None:
        return self.document.problem

    @cached_property
    def name(self) -> str:
        name = self.frontmatter.get("name")
        return (name.strip() if isinstance(name, str) else "") or printable(self.folder.name)

    @cached_property
    def description(self) -> str:
        description = self.frontmatter.get("description")
        return description.strip() if isinstance(description, str) else ""

    @cached_property
    def links(self) -> list[Link]:
        return [link for link in find_links(self.text) if link.line >= self.body_line]

    @cached_property
    def explicit_only(self) -> bool:
        """Claude Code or Codex is told to load it only when asked by name."""
        implicit = True
        source, kind = self.tree.locate(posixpath.join(self.location, "agents/openai.yaml"))
        if kind == "file" and self.tree.size(source) <= MAX_SKILL_FILE_BYTES:
            with suppress(yaml.YAMLError, LookupError, TypeError):
                codex = load_yaml(self.tree.read(source).content.decode(errors="replace"))
                implicit = codex["policy"]["allow_implicit_invocation"]
        return implicit is False or str(self.frontmatter.get("disable-model-invocation")).lower() == "true"

    @cached_property
    def contents(self) -> Contents:
        return self._list(self.location)

    @cached_property
    def files(self) -> Files:
        """Every file, evals included and nested skills left out. Symlinks inside the root give their content."""
        return self.read(self.contents.sources)

    @cached_property
    def linked_sources(self) -> dict[str, str]:
        """The real path of each file that SKILL.md links to and that is not the skill's own, by link target."""
        targets = sorted({link.target for link in self.links})
        located = {
            target: self.tree.locate(posixpath.join(self.location, target))
            for target in targets
            if posixpath.normpath(target) not in self.contents.sources
        }
        return {target: source for target, (source, kind) in located.items() if kind == "file"}

    @cached_property
    def linked_files(self) -> Files:
        """By link target."""
        return self.read(self.linked_sources)

    @cached_property
    def outside_suite(self) -> str | None:
        """The real path of the file or folder that the `evals` setting names for this skill, if it exists."""
        template = self.settings.evals
        if not template:
            return None
        source, kind = self.tree.locate(template.replace("{name}", self.folder.name).replace("{path}", self.location))
        return source if kind in ("file", "folder") else None

    @cached_property
    def suite_sources(self) -> dict[str, str]:
        """The files of the suite that is kept outside the skill."""
        if self.outside_suite is None:
            return {}
        if self.tree.locate(self.outside_suite)[1] == "file":
            return {"": self.outside_suite}
        return self._list(self.outside_suite).sources

    @cached_property
    def bundle(self) -> Bundle:
        """Linked files come along under `_linked/`, and the links in SKILL.md follow them."""
        sources = self.contents.sources
        hidden = self._answer_key_sources()
        withheld = answer_keys(sources) | {path for path, source in sources.items() if source in hidden}
        files = {path: file for path, file in self.files.items() if path not in withheld}
        carried = {
            target: _carried_path(target) for target, source in self.linked_sources.items() if source not in hidden
        }
        files |= {path: self.linked_files[target] for target, path in carried.items()}
        for path, source in sources.items():
            # Another skill's SKILL.md that a symlink brings in must not be discovered beside this one.
            if path.endswith(f"/{SKILL_FILE}") and path in files and source != posixpath.join(self.location, path):
                files[_undiscoverable(path)] = files.pop(path)
        if self.text:
            files[SKILL_FILE] = File((retarget(self.text, carried) if carried else self.text).encode())
        name = re.sub(r"[^\w.-]+", "-", self.name).encode()[:200].decode(errors="ignore").strip(".-")
        return Bundle(name or "skill", self.description, dict(sorted(files.items())))

    @cached_property
    def digest(self) -> str:
        """Of content alone, so it survives a move. Committing a card does not change the digest that the card shows."""
        own = {path: file for path, file in self.files.items() if path not in CARDS}
        groups = (own, self.linked_files, self.read(self.suite_sources))
        hashes = [
            [(path, hashlib.sha256(file.content).hexdigest(), file.executable) for path, file in files.items()]
            for files in groups
        ]
        return digest(hashes, self.contents.outside_links, self.contents.broken_links)

    def files_in(self, folder: Path) -> Files:
        """Reads another folder of the same tree, such as a Harbor task's."""
        return self.read(self._list(folder.relative_to(self.root).as_posix()).sources)

    def relative(self, source: str) -> str:
        """Gives a path of the tree as it is seen from the skill's folder."""
        return printable(posixpath.relpath(f"/{source}", f"/{self.location}"))

    def _answer_key_sources(self) -> set[str]:
        """Answer keys by real path, so that no symlink or link gives them another name."""
        own = self.contents.sources
        sources = {*own.values(), *self.linked_sources.values()}
        seen_from_here = {posixpath.relpath(f"/{source}", f"/{self.location}"): source for source in sources}
        hidden = {seen_from_here[path] for path in answer_keys(seen_from_here)}
        hidden |= {source for path, source in own.items() if SUITE_FILE.fullmatch(posixpath.basename(path))}
        folders = [self.tree.locate(posixpath.join(self.location, name))[0] for name in EVAL_FOLDERS]
        folders += [self.outside_suite] if self.outside_suite else []
        prefixes = tuple(f"{folder}/" for folder in folders if not f"{self.location}/".startswith(f"{folder}/"))
        return hidden | {source for source in sources if f"{source}/".startswith(prefixes)}

    def _list(self, top: str) -> Contents:
        contents, count = Contents(), 0
        written = [self.settings.output, self.settings.cache_dir]
        ours = {self.root / ".aces", *(folder.absolute() for folder in written if folder)}
        pending = [("", [top])]
        while pending:
            prefix, above = pending.pop()
            children = self.tree.children(above[-1])
            if above[-1] in self.tree.forbidden:
                raise UsageError(f"{self.path}: cannot read {prefix or 'the folder'}. Check its permissions.")
            for name, listed in children.items():
                if (count := count + 1) > MAX_FILES:
                    raise self._too_large(f"{MAX_FILES:,} files and folders")
                path, source = prefix + printable(name), posixpath.join(above[-1], name)
                source, kind = self.tree.locate(source) if listed == "link" else (source, listed)
                if kind == "file":
                    contents.sources[path] = source
                elif kind == "outside":
                    contents.outside_links.append(path)
                elif kind != "folder":
                    contents.broken_links.extend([path] if listed == "link" else [])
                elif not any(f"/{folder}/".startswith(f"/{source}/") or not source for folder in above):
                    is_skill = SKILL_FILE in self.tree.children(source) and not fixture_word(f"./{path}", ["."])
                    is_borrowed = source != posixpath.join(top, path) and "skills" not in path.split("/")
                    if (not is_skill or is_borrowed) and self.root / source not in ours:
                        pending.append((f"{path}/", [*above, source]))
        sources = dict(sorted(contents.sources.items()))
        return Contents(sources, sorted(contents.outside_links), sorted(contents.broken_links))

    def read(self, sources: dict[str, str]) -> Files:
        try:
            if sum(map(self.tree.size, sources.values())) > MAX_BYTES:
                raise self._too_large(f"{MAX_BYTES // 10**6} MB")
            return {path: self.tree.read(source) for path, source in sources.items()}
        except OSError as error:
            raise UsageError(f"{self.path}: cannot read {error.filename}: {error.strerror}.") from None

    def _too_large(self, limit: str) -> UsageError:
        return UsageError(f"{self.path}: the skill is past the limit of {limit}. Move data out of its folder.")


def _carried_path(target: str) -> str:
    """`../../docs/a.md` becomes `_linked/2/docs/a.md`, wherever the skill lies."""
    names = posixpath.normpath(target).split("/")
    return _undiscoverable("/".join([LINKED_FOLDER, str(names.count("..")), *(n for n in names if n != "..")]))


def _undiscoverable(path: str) -> str:
    return re.sub(r"(?i)/(skill)\.md\Z", r"/\1.linked.md", path)
