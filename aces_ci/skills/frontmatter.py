"""Splits a SKILL.md into frontmatter and body, or says why a harness could not."""

import json
import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, NamedTuple, cast

import yaml
from pydantic_core import to_jsonable_python

from aces_ci.files import load_yaml

MAX_FRONTMATTER_CHARACTERS = 100_000
MAX_CORRECTED_CHARACTERS = 5_000

_OPENING = re.compile(r"---[ \t]*(?:\n|\Z)")
_CLOSING = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
_FIELD = re.compile(r"( *)([\w.-]+):(?: +|$)(.*)")
_EXAMPLE = "---\nname: my-skill\ndescription: What it does, and when to use it.\n---"

ProblemKind = Literal["unreadable", "too_large", "not_utf8", "no_frontmatter", "unclosed_frontmatter", "invalid_yaml"]


class Problem(NamedTuple):
    kind: ProblemKind
    line: int
    message: str
    corrected: str | None = None
    """What to write instead. For invalid YAML, the lines to change, and only if they then parse."""


@dataclass(frozen=True)
class Document:
    text: str = ""
    body: str = ""
    body_line: int = 1
    frontmatter: dict[str, Any] = field(default_factory=dict)
    """Plain JSON data: dates are text."""
    key_lines: dict[str, int] = field(default_factory=dict)
    problem: Problem | None = None


def parse(content: bytes) -> Document:
    try:
        text = _with_newlines(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        # The rest stays readable, so that one stray byte hides nothing from the scans.
        text = _with_newlines(content.decode("utf-8-sig", "replace"))
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        return Document(text, text, problem=Problem("not_utf8", line, "The file is not UTF-8. Save it as UTF-8."))

    opening = _OPENING.match(text)
    if not opening:
        late = text.lstrip().startswith("---")
        message = "The first line must be exactly `---`." if late else "The file does not start with frontmatter."
        return Document(text, text, problem=Problem("no_frontmatter", 1, message, _EXAMPLE))
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        message = "The frontmatter never ends. Close it with a line that holds only `---`."
        return Document(text, text, problem=Problem("unclosed_frontmatter", 1, message))

    source, body = text[opening.end() : closing.start()], text[closing.end() :]
    body_line = source.count("\n") + 3
    if len(source) > MAX_FRONTMATTER_CHARACTERS:
        message = f"The frontmatter is over {MAX_FRONTMATTER_CHARACTERS:,} characters. Move the text to the body."
        return Document(text, body, body_line, problem=Problem("too_large", 2, message))
    try:
        return Document(text, body, body_line, *_load(source))
    except yaml.YAMLError as error:
        return Document(text, body, body_line, problem=_explain(source, error))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _load(source: str) -> tuple[dict[str, Any], dict[str, int]]:
    """Gives the fields, and the line of each in the file."""
    try:
        fields = to_jsonable_python(load_yaml(source))
    except (ValueError, TypeError, LookupError, AttributeError):
        raise yaml.YAMLError("a value contains itself, or does not fit its tag") from None
    if fields is None:
        return {}, {}
    if not isinstance(fields, dict):
        raise yaml.YAMLError("it must be `key: value` lines")
    lines: dict[str, int] = {}
    for key, _ in cast(yaml.MappingNode, yaml.compose(source, yaml.CSafeLoader)).value:
        # PyYAML keeps the last of two equal keys, but the harnesses' parsers refuse the file.
        if key.value in lines:
            raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        lines[key.value] = key.start_mark.line + 2
    return fields, lines


def _explain(source: str, error: yaml.YAMLError) -> Problem:
    """Says where the frontmatter stops being YAML, and if possible what to write instead."""
    mark = getattr(error, "problem_mark", None)
    index = mark.line if mark else source.encode().count(b"\n", 0, getattr(error, "position", 0))
    cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
    if "\xa0" in source:
        cause += " (it holds no-break spaces, which YAML reads as letters)"
    message = f"The frontmatter is not valid YAML: {cause}."
    if mark and len(source) <= MAX_CORRECTED_CHARACTERS and (corrections := _corrections(source)):
        return Problem("invalid_yaml", min(corrections) + 2, message, "\n".join(corrections.values()))
    return Problem("invalid_yaml", min(index, source.count("\n") - 1) + 2, message)


def _corrections(source: str) -> dict[int, str]:
    """Gives the lines to change, by index, if the frontmatter then parses."""
    original = source.split("\n")
    lines = _with_values_quoted([_with_plain_spaces(line) for line in original])
    if not _parses(lines):
        return {}
    return {index: line for index, line in enumerate(lines) if line and line != original[index]}


def _with_plain_spaces(line: str) -> str:
    unindented = line.lstrip("\t")
    return "  " * (len(line) - len(unindented)) + unindented.replace("\xa0", " ")


def _with_values_quoted(lines: list[str]) -> list[str]:
    """Quotes the value of each field that stops the parse. Lines keep their places."""
    done: list[str] = []
    while len(done) < len(lines):
        first, *rest = lines[len(done) :]
        match = _FIELD.fullmatch(first)
        if not match or not match[3].strip():
            done.append(first)
            continue
        indent, key, value = match.groups()
        continued = _continuation(rest, indent)
        if _parses([*done, first, *continued]):
            done += [first, *continued]
        else:
            joined = " ".join(part.strip() for part in [value, *continued] if part.strip())
            done += [f"{indent}{key}: {_quoted(joined)}", *[""] * len(continued)]
    return done


def _continuation(lines: list[str], indent: str) -> list[str]:
    """Gives the first lines that carry on the value of a field with this indent."""
    return list(takewhile(lambda line: line.startswith(f"{indent} ") or not line.strip(), lines))


def _quoted(value: str) -> str:
    """Quotes a value. Quotes that were meant to enclose all of it are dropped; those around a part are text."""
    mark = value[0]
    if mark in "'\"" and not re.search(rf"\S{mark}\s", value[1:]):
        value = value[1:].removesuffix(mark)
    return json.dumps(value, ensure_ascii=False)


def _parses(lines: list[str]) -> bool:
    try:
        _load("\n".join(lines))
    except yaml.YAMLError:
        return False
    return True
