"""The parts of a skill that no agent can notice: paperwork, bookkeeping fields and the layout of prose."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import yaml

from aces_ci.files import File, Files
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.shared_paths import SCRIPT_SUFFIXES

BOOKKEEPING_KEYS = frozenset(
    {"license", "version", "author", "authors", "maintainer", "maintainers", "owner", "team", "tags"}
    | {"created", "modified", "updated", "last-updated", "last_updated", "reviewed"}
)
"""At the top of the frontmatter or under `metadata`. Other keys there stay, because some harnesses read them."""

_PAPERWORK = re.compile(
    r"(?P<title>(?i:changelog|licen[cs]e|copying)|CHANGES|NOTICE|LICEN[CS]E-[A-Z0-9.-]+?)(?i:\.md|\.txt|\.rst)?"
    r"|[^/]+\.(?:sig|sigstore|sigstore\.json)"
)
_READS_ITS_FRONTMATTER = ("frontmatter", "front matter", "front-matter", "metadata.version", "metadata.author")
_KEY = re.compile(r"( *)([\w-]+):(?: |$)")
_FENCE = re.compile(rb"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(?P<marks>`{3,}+(?!.*`)|~{3,}+)(?P<label>.*)")
_DATA_FOLDER = re.compile(r"(?i)assets|scripts|data|templates?|fixtures?|testdata|samples?")


def paperwork_in(files: Files) -> set[str]:
    """Finds the changelogs, licences and signatures at the top of a bundle that none of its other files names."""
    titles = {path: match["title"] or path for path in files if (match := _PAPERWORK.fullmatch(path))}
    unnamed = set(titles)
    readable = files.keys() - unnamed if titles else set()
    while readable:  # What the agent is sent to read may name more.
        text = b"\n".join(files[path].content for path in readable).lower()
        readable = {path for path in unnamed if titles[path].lower().encode() in text}
        unnamed -= readable
    return unnamed


def reads_its_frontmatter(body: str, files: Files) -> bool:
    """Tells whether the instructions or a script may look a field up, in which case every field stays."""
    lowered = body.lower()
    if any(phrase in lowered for phrase in _READS_ITS_FRONTMATTER):
        return True
    scripts = (file for path, file in files.items() if path.endswith(SCRIPT_SUFFIXES) or path.startswith("scripts/"))
    return any(SKILL_FILE.encode() in file.content for file in scripts)


def without_bookkeeping(text: str, body_line: int, frontmatter: dict[str, Any]) -> str:
    """Removes the bookkeeping fields from a SKILL.md, unless that would disturb another field."""
    kept = _kept_fields(frontmatter)
    if kept == frontmatter:
        return text
    lines = text.split("\n", body_line - 1)
    closing = body_line - 2
    fields = list(_kept_lines(lines[1:closing], has_metadata="metadata" in kept))
    try:
        left = yaml.load("\n".join(fields), yaml.CBaseLoader)
    except yaml.YAMLError:
        return text
    if not isinstance(left, dict) or left.keys() != kept.keys():
        return text
    return "\n".join([lines[0], *fields, *lines[closing:]])


def _kept_fields(frontmatter: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in frontmatter.items() if key not in BOOKKEEPING_KEYS}
    if isinstance(metadata := kept.get("metadata"), dict):
        kept["metadata"] = {key: value for key, value in metadata.items() if key not in BOOKKEEPING_KEYS}
        if not kept["metadata"]:
            del kept["metadata"]
    return kept


def _kept_lines(lines: list[str], *, has_metadata: bool) -> Iterator[str]:
    for key, (first, *rest) in _fields(lines):
        if key == "metadata" and has_metadata:
            yield first
            is_block = not first.partition(":")[2].strip()
            for inner_key, inner_lines in _fields(rest):
                if not is_block or inner_key not in BOOKKEEPING_KEYS:
                    yield from inner_lines
        elif key != "metadata" and key not in BOOKKEEPING_KEYS:
            yield from (first, *rest)


def _fields(lines: list[str]) -> list[tuple[str, list[str]]]:
    """Groups a YAML mapping's lines by key. Lines above the first key have the key ""."""
    fields: list[tuple[str, list[str]]] = []
    indent = None
    for line in lines:
        match = _KEY.match(line)
        if match and indent in (None, match[1]):
            indent = match[1]
            fields.append((match[2], []))
        elif not fields:
            fields.append(("", []))
        _, own_lines = fields[-1]
        own_lines.append(line)
    return fields


def fingerprints(files: Files) -> list[tuple[str, str, bool]]:
    """Hashes a bundle's files: prose without its layout, and scripts and data byte for byte."""
    return [fingerprint(path, _without_layout(file) if _is_prose(path, file) else file) for path, file in files.items()]


def fingerprint(path: str, file: File) -> tuple[str, str, bool]:
    return path, hashlib.sha256(file.content).hexdigest(), file.executable


def _is_prose(path: str, file: File) -> bool:
    """Tells Markdown that an agent reads from Markdown that it copies or processes, such as a template."""
    *folders, name = path.split("/")
    is_data = "template" in name.lower() or any(map(_DATA_FOLDER.fullmatch, folders))
    return posixpath.splitext(name)[1].lower() in (".md", ".markdown") and not is_data and b"\0" not in file.content


def _without_layout(file: File) -> File:
    """Evens out line endings, and outside code fences drops blank lines and trailing spaces."""
    lines, opened_with = [], b""
    for line in file.content.splitlines():
        fence = _FENCE.fullmatch(line)
        if fence and not opened_with:
            opened_with = fence["marks"]
        elif fence and fence["marks"].startswith(opened_with) and not fence["label"].strip():
            opened_with = b""
        elif opened_with:
            lines.append(line)
            continue
        if line.strip():
            lines.append(line.rstrip())
    return File(b"\n".join(lines), file.executable)


def without_suite_layout(name: str, file: File) -> File:
    """Evens out the line endings of a file of cases. Its blank lines go too, but in YAML, where they can be text."""
    if b"\0" in file.content:
        return file
    lines = file.content.splitlines()
    if name.endswith((".json", ".jsonl")):
        lines = [line.strip() for line in lines if line.strip()]
    return File(b"\n".join(lines), file.executable)
