"""Every git call.

The checkout's own repository is only asked for names. All other work happens in a scratch repository that borrows
its objects, so nothing is written to `.git`, and its config and hooks are never in force.
"""

import base64
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.redaction import conceal, redact, without_logins
from aces_ci.skills.tree import JUNK, MAX_LINK_HOPS

LINK, SUBMODULE = "120000", "160000"
DEPTHS = (64, 1024, 2**31 - 1)

_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_INHERITED = r"^(remote\.origin\.url|core\.(filemode|autocrlf|eol|ignorecase|precomposeunicode))$"
_CONFIG = {
    "safe.directory": "*",
    "safe.bareRepository": "explicit",
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
_ENVIRONMENT = {
    # A partial clone must not fetch by itself, and older versions of git heed only the first of these.
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
}


class Entry(NamedTuple):
    mode: str
    id: str


Entries = dict[str, Entry]


class Tag(NamedTuple):
    name: str
    commit: str


class GitFailed(CannotEvaluate):
    pass


class Repository:
    """Commits may be named by id or by ref. One that the checkout lacks is fetched from `origin` when first needed."""

    def __init__(self, path: Path, token: str | None = None, server_url: str | None = None) -> None:
        """The token is sent to `server_url` alone."""
        self.root = Path(path).resolve()
        self._token, self._server_url = token, server_url
        self._config = dict(_CONFIG)
        self._entries: dict[str, Entries] = {}
        self._submodules: dict[str, Repository] = {}
        self._present: set[str] = set()

    def __enter__(self) -> Self:
        paths = ("objects", "shallow", "index", "info/exclude")
        question = ["--show-toplevel", "--show-object-format", *(word for p in paths for word in ("--git-path", p))]
        try:
            root, hashing, *found = self._ask("rev-parse", "--path-format=absolute", *question).splitlines()
        except GitFailed as error:
            raise UsageError(f"{self.root}: not a git checkout ({error}). Check the repository out first.") from None
        objects, shallow, index, exclude = map(Path, found)
        self.root = Path(root)
        for setting in _split(self._ask("config", "-z", "--get-regexp", _INHERITED, check=False)):
            key, has_value, value = setting.partition("\n")
            self._config[key] = value if has_value else "true"
        if self._token:
            basic = conceal(base64.b64encode(f"x-access-token:{conceal(self._token)}".encode()).decode())
            server = (self._server_url or "https://github.com").rstrip("/")
            self._config[f"http.{server}/.extraHeader"] = f"Authorization: Basic {basic}"

        self._scratch = tempfile.TemporaryDirectory(prefix="aces-git-")
        self._git = Path(self._scratch.name).resolve() / "git"
        for folder in ("objects/info", "refs", "info"):
            (self._git / folder).mkdir(parents=True)
        (self._git / "HEAD").write_text("ref: refs/heads/scratch\n")
        (self._git / "config").write_text(f"[core]\nrepositoryFormatVersion=1\n[extensions]\nobjectFormat={hashing}\n")
        (self._git / "objects/info/alternates").write_bytes(bytes(objects) + b"\n")
        (self._git / "info/attributes").write_text("* -filter\n")
        for source in (shallow, index, exclude, *index.parent.glob("sharedindex.*")):
            if source.is_file():
                shutil.copy2(source, self._git / ("info/exclude" if source == exclude else source.name))
        return self

    def __exit__(self, *_: object) -> None:
        for submodule in self._submodules.values():
            submodule.__exit__()
        self._scratch.cleanup()

    def find(self, ref: str) -> str | None:
        """The commit's id, or None if it can be neither found nor fetched. An id of zeros is no commit."""
        try:
            return self.commit(ref)
        except (UsageError, GitFailed):
            return None

    def commit(self, ref: str) -> str:
        if ref in self._present:
            return ref
        peel = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if not _OBJECT_ID.fullmatch(ref) or not ref.strip("0"):
            if not (found := self._ask(*peel, check=False).strip()):
                raise UsageError(f"'{ref}' is not a commit, branch or tag of this checkout. Fetch it, or name another.")
        elif not (found := self._run(*peel, check=False).strip()):
            self._fetch([ref], "--depth=1")
            found = self._run(*peel).strip()
        self._present.add(found)
        return found

    def parents(self, commit: str) -> list[str]:
        """As the commit records them, although a shallow clone pretends that there are none."""
        header = self._run("cat-file", "commit", self.commit(commit)).partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.MULTILINE)

    def merge_base(self, one: str, other: str) -> str | None:
        tips = self.commit(one), self.commit(other)
        return self._search(tips, lambda: self._run("merge-base", *tips, check=False).strip() or None)

    def fetch_branch(self, name: str) -> str | None:
        """The branch's tip on `origin`, or the checkout's last sight of it where `origin` does not answer."""
        tip = self._remote_refs(f"refs/heads/{name}").get(f"refs/heads/{name}")
        return self.find(tip or f"refs/remotes/origin/{name}")

    def default_branch(self) -> str | None:
        """A name for its tip. `origin` is asked only if the checkout does not know."""
        names = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
        return next(filter(self.find, names), None) or self.find(self._remote_refs("HEAD").get("HEAD", ""))

    def previous_tag(self, commit: str, globs: Sequence[str]) -> Tag | None:
        """The nearest matching tag on an earlier commit. A second tag on the same commit is no earlier release."""
        head = self.commit(commit)
        refs = _refs(self._ask("show-ref", "--tags", "--dereference", check=False)) | self._remote_refs("refs/tags/*")
        names = {ref.removeprefix("refs/tags/"): target for ref, target in refs.items() if target != head}
        tags = {target: name for name, target in names.items() if any(fnmatchcase(name, glob) for glob in globs)}

        def nearest() -> str | None:
            return next(filter(tags.__contains__, self._run("rev-list", "--date-order", head).split()), None)

        found = self._search([head], nearest) if tags else None
        return Tag(tags[found], found) if found else None

    def read(self, commit: str, path: str) -> bytes | None:
        """None only where the commit has no such file: a commit that cannot be fetched raises."""
        for _ in range(MAX_LINK_HOPS):
            if path not in self.entries(commit):
                return None
            file = self.export(commit, [path]) / path
            if not file.is_symlink():
                return file.read_bytes()
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), file.readlink()))
        return None

    def entries(self, commit: str) -> Entries:
        """Every file, by path. A submodule gives its files if it is checked out, or else one entry of its own."""
        commit = self.commit(commit)
        if commit not in self._entries:
            if not (listing := self._run("ls-tree", "-rz", commit, check=False)):
                self._fetch_objects(commit, {self._run("cat-file", "commit", commit).split()[1]})
                listing = self._run("ls-tree", "-rz", commit)
            entries = _entries(listing, id_field=2)
            for path, entry in list(entries.items()):
                if entry.mode == SUBMODULE and (submodule := self._submodule(path)) and submodule.find(entry.id):
                    entries |= {f"{path}/{inner}": file for inner, file in submodule.entries(entry.id).items()}
            self._entries[commit] = entries
        return self._entries[commit]

    def working_entries(self, *, untracked: bool = True) -> Entries:
        """Like `entries`, for the working tree. Ignored files count only if they were committed."""
        others = ["--others", "--exclude-standard", *(f"--exclude={name}" for name in JUNK)] if untracked else []
        if edited := _split(self._run("ls-files", "-z", "--modified", *others)):
            # Tracked paths go first, to make room where a file has become a folder or the reverse.
            self._run("update-index", "--force-remove", "-z", "--stdin", stdin=edited)
            present = [path.rstrip("/") for path in edited if self._holds(path.rstrip("/"))]
            self._run("update-index", "--add", "--replace", "--info-only", "-z", "--stdin", stdin=present)
        entries = _entries(self._run("ls-files", "-z", "--stage"), id_field=1)
        for path, entry in list(entries.items()):
            if entry.mode == SUBMODULE and (submodule := self._submodule(path)):
                inside = submodule.working_entries(untracked=untracked)
                entries |= {f"{path}/{inner}": file for inner, file in inside.items()}
        return entries

    def is_checked_out(self, commit: str) -> bool:
        """Whether every file of the commit is in the working tree, unedited."""
        is_partial = any(not line.startswith("H") for line in _split(self._run("ls-files", "-z", "-v")))
        return not is_partial and self.entries(commit).items() <= self.working_entries(untracked=False).items()

    def export(self, commit: str, paths: Iterable[str], into: Path | None = None) -> Path:
        """Adds these files to the commit's folder, as a checkout would write them. It lasts until exit."""
        commit, entries = self.commit(commit), self.entries(commit)
        into = into or self._git.parent / commit / (self.root.name or "root")
        into.mkdir(parents=True, exist_ok=True)
        wanted = {path for path in paths if not os.path.lexists(into / path)}
        for path, submodule in self._submodules.items():
            inside = {inner for inner in wanted if inner.startswith(f"{path}/")}
            if inside and entries.get(path, Entry("", "")).mode == SUBMODULE:
                submodule.export(entries[path].id, [inner.removeprefix(f"{path}/") for inner in inside], into / path)
                wanted -= inside
        if wanted:
            attributes = [path for path in entries if path.endswith(".gitattributes")]
            self._fetch_objects(commit, {entries[path].id for path in [*wanted, *attributes]})
            place = {"GIT_INDEX_FILE": str(self._git / f"index-{commit}"), "GIT_WORK_TREE": str(into)}
            self._run("read-tree", commit, env=place)
            self._run("-C", str(into), "checkout-index", "--force", "-z", "--stdin", stdin=sorted(wanted), env=place)
        return into

    def _holds(self, path: str) -> bool:
        """Whether the index could hold what is at this path of the working tree."""
        file = self.root / path
        if file.parent.resolve() != file.parent:
            return False
        if file.is_symlink() or file.is_file():
            return True
        return bool((submodule := self._submodule(path)) and submodule.find("HEAD"))

    def _submodule(self, path: str) -> "Repository | None":
        folder = self.root / path
        if path not in self._submodules and (folder / ".git").exists() and folder.resolve() == folder:
            self._submodules[path] = Repository(folder, self._token, self._server_url).__enter__()
        return self._submodules.get(path)

    def _search(self, tips: Sequence[str], look: Callable[[], str | None]) -> str | None:
        """Fetches history until no shallow edge lies between the tips and the commit that `look` finds."""
        shallow = self._git / "shallow"
        for depth in DEPTHS:
            found = look()
            edges = set(shallow.read_text().split()) if shallow.exists() else set()
            edges = edges and edges & set(self._run("rev-list", *tips, *([f"^{found}"] if found else [])).split())
            if not edges:
                return found
            try:
                self._fetch(edges, f"--depth={depth}")
            except GitFailed:
                return found
        return look()

    def _remote_refs(self, pattern: str) -> dict[str, str]:
        return _refs(self._run("ls-remote", "origin", pattern, online=True, check=False))

    def _fetch_objects(self, commit: str, ids: set[str]) -> None:
        listing = self._run("rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", commit)
        if missing := ids & {line.removeprefix("?") for line in listing.split()}:
            self._fetch(missing, negotiation="noop")

    def _fetch(self, ids: Collection[str], *options: str, negotiation: str = "consecutive") -> None:
        command = ("-c", f"fetch.negotiationAlgorithm={negotiation}", "fetch", "origin", "--quiet", "--no-tags")
        light = ("--filter=blob:none", "--recurse-submodules=no")
        try:
            self._run(*command, *light, *options, "--stdin", stdin=sorted(ids), online=True)
        except GitFailed as error:
            raise GitFailed(
                f"Could not fetch {min(ids)[:12]} from origin ({error}). "
                "Give the token `contents: read`, or check out the full history with `fetch-depth: 0`."
            ) from None

    def _ask(self, *arguments: str, check: bool = True) -> str:
        """In the checkout's own repository."""
        return self._execute(arguments, {}, None, check)

    def _run(
        self,
        *arguments: str,
        stdin: Sequence[str] | None = None,
        env: dict[str, str] | None = None,
        online: bool = False,
        check: bool = True,
    ) -> str:
        """In the scratch repository."""
        place = {"GIT_DIR": self._git, "GIT_WORK_TREE": self.root, "GIT_INDEX_FILE": self._git / "index"}
        network = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"} if online else {}
        end = "\0" if "-z" in arguments else "\n"
        given = None if stdin is None else os.fsencode("".join(line + end for line in stdin))
        return self._execute(arguments, {k: str(v) for k, v in place.items()} | network | (env or {}), given, check)

    def _execute(self, arguments: Sequence[str], env: dict[str, str], stdin: bytes | None, check: bool) -> str:
        try:
            from git import Git
        except ImportError:
            raise CannotEvaluate("git was not found. Install it, or use `aces-ci scan` or `aces-ci run`.") from None
        # Config travels in the environment, which keeps the token out of the arguments and needs no HOME.
        defaults = dict(_ENVIRONMENT)
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(self._config.items(), first):
            defaults |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        defaults["GIT_CONFIG_COUNT"] = str(first + len(self._config))
        with tempfile.TemporaryFile() as given:
            given.write(stdin or b"")
            given.seek(0)
            status, output, errors = Git().execute(
                ["git", "-C", str(self.root), *arguments],
                istream=given,
                env=defaults | env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status and check:
            raise GitFailed(redact("git: " + without_logins(" ".join(errors.split()))[:500]))
        return "" if status else os.fsdecode(output)


def _split(output: str) -> list[str]:
    return output.split("\0")[:-1]


def _entries(listing: str, id_field: int) -> Entries:
    rows = (row.partition("\t") for row in _split(listing))
    return {path: Entry(about[:6], about.split()[id_field]) for about, _, path in rows}


def _refs(listing: str) -> dict[str, str]:
    """An annotated tag's second line, marked `^{}`, gives its commit."""
    return {name.removesuffix("^{}"): target for target, name in (row.split(None, 1) for row in listing.splitlines())}
