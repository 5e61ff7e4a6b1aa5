"""Reading and writing users' files."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from aces_ci.errors import UsageError

MAX_YAML_VALUES = 200_000
MAX_YAML_CHARACTERS = 10_000_000
MAX_DEPTH = 100
KEEP_ONE = "Keep one, or join the two values."
USUAL_YAML_FIX = (
    "Check the indentation, replace tabs and no-break spaces, remove any code fence, "
    "and quote values that hold a colon or start with a symbol."
)
LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:.*\n)*?oid sha256:")
MAX_LFS_POINTER_BYTES = 1024


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False

    @property
    def text(self) -> str | None:
        """The content for a reader, with stray bytes replaced. None for a binary file."""
        text = self.content.decode(json.detect_encoding(self.content), errors="replace")
        return None if "\0" in text else text

    @property
    def is_lfs_pointer(self) -> bool:
        """Whether this is the stub that git leaves for a Git LFS file that was not fetched."""
        return len(self.content) < MAX_LFS_POINTER_BYTES and bool(LFS_POINTER.match(self.content))


Files = dict[str, File]
"""Keyed by relative POSIX path, in sorted order so that equal trees have equal digests."""


def decode(content: bytes, shown_as: str) -> str:
    """Reads UTF-8, UTF-16 or UTF-32, with every line ending as a newline."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{shown_as}:{line}: the file is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


class WrittenFloat(float):
    """A number whose `str` is its spelling in the file, so that version 1.10 never becomes 1.1."""

    spelling: str

    @classmethod
    def read(cls, spelling: str) -> "WrittenFloat":
        number = cls(spelling)
        number.spelling = spelling
        return number

    def __str__(self) -> str:
        return self.spelling


class _Loader(yaml.CSafeLoader):
    """Builds plain JSON data. Whatever would lose its spelling as a number, a date or a boolean is text."""

    yaml_implicit_resolvers = {}
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.CSafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    }

    def construct_typed(self, node: yaml.ScalarNode) -> bool | int | float:
        text, type_name = self.construct_scalar(node), node.tag.rpartition(":")[2]
        try:
            if type_name == "bool":
                return self.bool_values[text.lower()]
            return int(text) if type_name == "int" else WrittenFloat.read(text)
        except (KeyError, ValueError):
            problem = f"the value does not fit its tag `!!{type_name}`"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark, note="Remove the tag.") from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise yaml.MarkedYAMLError(problem="the value does not fit its tag `!!map`", problem_mark=node.start_mark)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Merges in the keys of `<<`, and refuses a key that is written with two values."""
        seen: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key is not text", problem_mark=key.start_mark)
            first = seen.setdefault(key.value, value)
            if first is not value and _shown(first) != _shown(value):
                problem = f"`{key.value}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark, note=KEEP_ONE)
        super().flatten_mapping(node)
        # A mapping comes here again each time that it is merged, when overridden keys would look like repeats.
        node.value = list({key.value: (key, value) for key, value in node.value}.values())


def _shown(node: yaml.Node) -> str:
    return repr(_Loader("").construct_document(node))


def _resolve(type_name: str, pattern: str, first_characters: list[str]) -> None:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{type_name}", re.compile(f"(?:{pattern})$"), first_characters)


_resolve("null", "~|null|Null|NULL|", ["~", "n", "N", ""])
_resolve("bool", "true|True|TRUE|false|False|FALSE", list("tTfF"))
_resolve("int", "0|-?[1-9][0-9]{0,99}", list("-0123456789"))
_resolve("float", r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+][0-9]{1,2})?", list("-+.0123456789"))
_resolve("merge", "<<", ["<"])
for _type_name in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_type_name}", _Loader.construct_typed)


class _Size(NamedTuple):
    values: int
    characters: int


def _refuse_oversized(text: str) -> None:
    """Measures a document with its aliases expanded, before anything is built.

    Merge keys expand while loading, and the C loader overflows its stack on deep nesting.
    """
    anchored: dict[str | None, _Size] = {}
    opened: list[tuple[str | None, _Size]] = []
    values = characters = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            characters += len(event.value)
            if event.anchor:
                anchored[event.anchor] = _Size(1, len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, _Size(values, characters)))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = _Size(values - before.values, characters - before.characters)
        elif isinstance(event, yaml.AliasEvent):
            size = _size_of_alias(event, anchored)
            values += size.values
            characters += size.characters
        if values > MAX_YAML_VALUES or characters > MAX_YAML_CHARACTERS or len(opened) > MAX_DEPTH:
            limits = f"{MAX_YAML_VALUES:,} values or {MAX_YAML_CHARACTERS:,} characters"
            problem = f"it expands past {limits}, or nests past {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, note="Make it smaller, or use fewer aliases.")


def _size_of_alias(alias: Any, anchored: dict[str | None, _Size]) -> _Size:
    if alias.anchor not in anchored:
        problem = f"the alias `*{alias.anchor}` names no value that is complete before it"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=alias.start_mark)
    return anchored[alias.anchor]


def load_yaml(text: str) -> Any:
    """Reads YAML as plain JSON data. Raises `yaml.YAMLError`, also for a document past the limits."""
    _refuse_oversized(text)
    try:
        return yaml.load(text, _Loader)
    except RecursionError:
        raise yaml.YAMLError("its aliases nest too deeply") from None


def parse_yaml(text: str, shown_as: str) -> Any:
    """Reads YAML as `load_yaml` does, and reports a mistake as a `UsageError` at its line."""
    try:
        data = load_yaml(text)
        _refuse_pasted_indentation(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{shown_as}:{mark.line + 1}" if mark else shown_as
        problem = getattr(error, "problem", None) or error
        fix = getattr(error, "note", None) or USUAL_YAML_FIX
        raise UsageError(f"{where}: invalid YAML: {problem}. {fix}") from None
    return data


def _refuse_pasted_indentation(text: str) -> None:
    """Refuses a no-break space as indentation or after a dash, where YAML would read a key or a list as mere text."""
    if "\xa0" not in text:
        return
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent) and not event.style and re.match("-?\xa0", event.value):
            raise yaml.MarkedYAMLError(
                problem="a no-break space stands for a space",
                problem_mark=event.start_mark,  # type: ignore[arg-type]
                note="Type a space there, or quote the value.",
            )


def write_atomically(path: Path, content: str | bytes) -> None:
    """Writes so that readers see the old file or the new one, even after a kill. A symlink there is replaced."""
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
    """Makes a folder that git ignores, so that nobody commits it by accident."""
    if not folder.is_dir():
        write_atomically(folder / ".gitignore", "*\n")
