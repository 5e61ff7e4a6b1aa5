"""Changing a suite's file in place. Layout, comments and everything else that is not changed stay byte for byte."""

import codecs
import difflib
import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from aces_ci.errors import UsageError
from aces_ci.evals.documents import Location, parse, read_text, shown
from aces_ci.files import write_atomically
from aces_ci.record import digest
from aces_ci.skills.skill import Skill

UNSAFE_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
BETWEEN_VALUES = re.compile(r"[\s,:]*")


def fingerprint(value: Any) -> str:
    """A case's `generated` list holds these. Once a person edits a text it no longer matches, and is theirs."""
    return digest(value)[:8]


@dataclass(frozen=True)
class Span:
    start: int
    """Of its key, if it has one."""
    value_start: int
    end: int


class Edit:
    """The pending changes to one file, which may be new."""

    def __init__(self, file: str, skill: Skill) -> None:
        self.name = shown(file, skill)
        real, kind = skill.tree.locate(file)
        self._path = skill.root / real
        self._stored = skill.tree.read(real).content if kind == "file" else None
        self.before = self.text = read_text(file, skill) if kind == "file" else ""
        if kind != "file" and (self._path.exists() or not self._path.resolve().is_relative_to(skill.root)):
            raise UsageError(f"{self.name}: git ignores this file, or a link leads out of the repository. Change that.")

    def put(self, location: Location, value: Any) -> None:
        """Sets a key or an item, where the index after a list's last item appends."""
        # A YAML block at the very end gains a line break once anything follows it.
        expected = parent = parse(self.text.removesuffix("\n") + "\n", self.name)
        for key in location[:-1]:
            parent[key] = [] if parent[key] is None else parent[key]  # a list started with a bare `evals:`
            parent = parent[key]
        parent[slice(location[-1], location[-1] + 1) if isinstance(location[-1], int) else location[-1]] = (
            [value] if isinstance(location[-1], int) else value
        )
        try:
            changed = self._spliced(location, value)
            intact = parse(changed.removesuffix("\n") + "\n", self.name) == expected
        except (UsageError, LookupError, yaml.YAMLError):
            intact = False
        if not intact:
            raise UsageError(
                f"{self.name}: it cannot be edited safely, so it is unchanged. Spell out aliases; remove repeated keys."
            )
        self.text = changed

    def diff(self) -> list[str]:
        old, new = [text.removesuffix("\n").split("\n") if text else [] for text in (self.before, self.text)]
        return list(difflib.unified_diff(old, new, f"a/{self.name}", f"b/{self.name}", lineterm=""))

    def save(self) -> None:
        if (self._path.read_bytes() if self._path.exists() else None) != self._stored:
            raise UsageError(f"{self.name}: it changed while the model was working, so it was left alone. Run again.")
        stored = self._stored or b""
        content = self.text.encode().replace(b"\n", b"\r\n" if b"\r\n" in stored else b"\n")
        write_atomically(self._path, codecs.BOM_UTF8 * stored.startswith(codecs.BOM_UTF8) + content)

    def _spliced(self, location: Location, value: Any) -> str:
        text, key, is_yaml = self.text, location[-1], self.name.lower().endswith((".yaml", ".yml"))
        lines = self.name.lower().endswith(".jsonl")
        opening, children = _yaml_spans(text, location[:-1]) if is_yaml else _json_spans(text, location[:-1], lines)
        if lines and len(location) == 1 and key not in children:
            return text + "\n" * (text[-1:] not in "\n") + _dump(value, None) + "\n"
        neighbour = children.get(key) or (list(children.values())[-1] if children else None)
        lead = _line_before(text, neighbour.start if neighbour else opening)
        margin = lead[: len(lead) - len(lead.lstrip())]
        step = re.search(r"^[ \t]+", text, re.MULTILINE)
        spread = not is_yaml and not lines and (neighbour is None or lead == margin)
        indent = (step[0] if step else "  ") if spread else None
        label = "" if isinstance(key, int) else f"{json.dumps(key)}: "
        if neighbour is None and is_yaml and not label and re.fullmatch(r"\w+: *", lead):
            rest, _, below = text[opening:].removeprefix("[]").partition("\n")
            return f"{text[:opening].rstrip()}{rest}{_block([value], 2)}\n{below}"
        if neighbour is None:
            item = f"\n{label}{_dump(value, indent)}".replace("\n", f"\n{margin}{indent}") + f"\n{margin}"
            return text[: opening + 1] + (item if spread else label + _dump(value, None)) + text[opening + 1 :]
        written = _dump(value, indent).replace("\n", f"\n{margin}")
        if key in children:
            gap = "" if neighbour.value_start < neighbour.end else " "  # after a YAML key with no value
            return text[: neighbour.value_start] + gap + written + text[neighbour.end :]
        if text[opening] in "[{" or not is_yaml:
            separator = f",\n{margin}" if lead == margin else ", "
            return text[: neighbour.end] + separator + label + written + text[neighbour.end :]
        column, end = len(_line_before(text, opening)), f"{text}\n".index("\n", neighbour.end)
        return text[:end] + _block({key: value} if label else [value], column) + text[end:]


def _block(value: Any, column: int) -> str:
    plain = not re.search(r"\\u(?:0085|202[89])", _dump(value, None))  # YAML reads those as line breaks
    block = yaml.safe_dump(value, sort_keys=False, allow_unicode=plain, width=120)
    return f"\n{block.rstrip()}".replace("\n", "\n" + " " * column)


def _dump(value: Any, indent: str | None) -> str:
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    return UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _line_before(text: str, position: int) -> str:
    return text[text.rfind("\n", 0, position) + 1 : position]


def _json_spans(text: str, location: Location, lines: bool) -> tuple[int, dict[str | int, Span]]:
    """Where the collection at `location` opens, and where each thing in it lies. JSON Lines open before the text."""
    opening = -1 if lines else len(text) - len(text.lstrip())
    children = _json_children(text, opening)
    for key in location:
        opening = children[key].value_start
        children = _json_children(text, opening)
    return opening, children


def _json_children(text: str, opening: int) -> dict[str | int, Span]:
    def skip(position: int) -> int:
        return position + len(BETWEEN_VALUES.match(text, position)[0])  # type: ignore[index]

    decoder, position = json.JSONDecoder(), skip(opening + 1)
    children: dict[str | int, Span] = {}
    while text[position : position + 1] not in "]}":
        keyed = opening >= 0 and text[opening] == "{"
        key, after_key = decoder.raw_decode(text, position) if keyed else (len(children), position)
        children[key] = Span(position, skip(after_key), decoder.raw_decode(text, skip(after_key))[1])
        position = skip(children[key].end)
    return children


class _AliasesInPlace(yaml.SafeLoader):
    """An alias lies where it is written, and not where its anchor is."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        alias = self.get_event()  # type: ignore[no-untyped-call]
        return yaml.ScalarNode("", "", alias.start_mark, alias.end_mark)


def _yaml_spans(text: str, location: Location) -> tuple[int, dict[str | int, Span]]:
    def items(node: yaml.Node) -> dict[str | int, tuple[yaml.Node, yaml.Node]]:
        if isinstance(node, yaml.MappingNode):
            return {key.value: (key, value) for key, value in node.value}
        return {index: (item, item) for index, item in enumerate(node.value)}

    def end(node: yaml.Node) -> int:
        # A block's own end lies past the comments and blank lines that follow it.
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return end(list(items(node).values())[-1][1])
        return max(node.start_mark.index, len(text[: node.end_mark.index].rstrip()))

    def start(node: yaml.Node, key: yaml.Node) -> int:
        # A list may be level with its key, where nothing else can stand.
        block = node is not key and isinstance(node, yaml.CollectionNode) and not node.flow_style
        return key.end_mark.index + 1 if block else node.start_mark.index

    node: Any = yaml.compose(text, _AliasesInPlace)
    for step in location:
        node = items(node)[step][1]
    spans = {
        name: Span(key.start_mark.index, start(value, key), end(value)) for name, (key, value) in items(node).items()
    }
    return node.start_mark.index, spans
