"""Reading and writing users' files."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from aces_ci.errors import UsageError

MAX_YAML_NODES = 200_000
MAX_YAML_DEPTH = 100
KEEP_ONE = "Keep one, or join the two values."


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


Files = dict[str, File]
"""Keyed by relative POSIX path, in sorted order so that equal trees have equal digests."""


def decode(content: bytes, shown_as: str) -> str:
    """UTF-8 with or without a BOM, with every line ending read as a newline."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{shown_as}:{line}: the file is not UTF-8. Save it as UTF-8.") from None


class _Loader(yaml.CSafeLoader):
    """Reads plain values as harnesses do, by YAML 1.2: dates, `=`, `yes`, `no`, `on` and `off` are text."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":timestamp", ":value", ":bool"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Refuses a key with two values. One that overrides a key merged in by `<<` is not that."""
        seen: dict[str, yaml.Node] = {}
        for key, value in node.value:
            first = seen.setdefault(key.value, value) if isinstance(key.value, str) else value
            if first is not value and len({repr(_Loader("").construct_document(one)) for one in (first, value)}) > 1:
                problem = f"`{key.value}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark, note=KEEP_ONE)
        super().flatten_mapping(node)
        # A mapping comes here again each time that it is merged, when overridden keys would look like repeats.
        node.value = list({k.value if isinstance(k.value, str) else k: (k, v) for k, v in node.value}.values())


_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(?:true|True|TRUE|false|False|FALSE)$"), "tTfF")


def load_yaml(text: str) -> Any:
    """Raises `yaml.YAMLError`, also for a document that nests or expands past the limits."""
    # Sizes are counted on the event stream, before anything is built: merge keys expand while loading,
    # and the C loader overflows its stack on deep nesting.
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    nodes = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        if nodes > MAX_YAML_NODES or len(opened) > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"it expands past {MAX_YAML_NODES:,} values or nests past {MAX_YAML_DEPTH} levels")
    try:
        return yaml.load(text, _Loader)
    except (ValueError, RecursionError) as error:  # a value that does not fit its tag, or a repeated one that loops
        raise yaml.YAMLError(str(error)) from None


def parse_yaml(text: str, shown_as: str) -> Any:
    """Like `load_yaml`, with a mistake reported as a `UsageError` at its line."""
    try:
        return load_yaml(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{shown_as}:{mark.line + 1}" if mark else shown_as
        usual = "Check the indentation, and quote values that hold a colon or start with a symbol."
        problem, fix = getattr(error, "problem", None) or error, getattr(error, "note", None) or usual
        raise UsageError(f"{where}: invalid YAML: {problem}. {fix}") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, even after a kill or a full disk. A symlink there is replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def make_ignored_folder(folder: Path) -> None:
    """A folder that we create ignores itself, so that nobody commits it by accident."""
    if not folder.is_dir():
        write_atomically(folder / ".gitignore", "*\n")
