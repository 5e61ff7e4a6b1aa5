"""Shell source as a list of commands. The only place that knows tree-sitter; nothing is ever run."""

import re
import time
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
MAX_NESTED_SHELLS, MAX_WORD_BYTES = 4, 100_000
MAX_PIPES, MAX_PARSE_SECONDS, PIECE = 3000, 1, 1000
ITEM_BREAK = "\0"
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
WORDS = frozenset(
    {"word", "number", "string", "raw_string", "ansi_c_string", "concatenation", "command_name", "array"}
    | {"expansion", "simple_expansion", "command_substitution", "process_substitution", "heredoc_body"}
)
TEST = re.compile(rb'(?<!\S)(?:case|grep|read|(?:\[\[?|test)(?! (?:! )?-[defL] "?[$\w{}/~]*\$\{?\w+\}?"? [];&|])) ')
# Programs that run the rest of their line, each with its options that take a value.
WRAPPERS = {
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "--user"),
    "doas": ("-u",),
    "env": ("-u", "-C"),
    "timeout": ("-s", "-k"),
    "nice": ("-n",),
    "xargs": ("-I", "-n", "-P", "-d", "-L"),
    **dict.fromkeys(("nohup", "time", "exec", "command", "builtin", "setsid", "stdbuf", "busybox"), ()),
}


class Redirect(NamedTuple):
    operator: str
    """Such as `>`, `>>` or `<`, without a descriptor number."""
    target: str
    """For `<<` and `<<<`, the text itself."""


@dataclass(eq=False)
class Command:
    words: list[str]
    """Without quotes or escapes. Expansions such as `$HOME` and `$(date)` stay as written."""
    line: int
    enclosure: int = 0
    """Tells one subshell or function from another. 0 at the top level."""
    function: str = ""
    """The function whose body it is directly in."""
    assignments: dict[str, str] = field(default_factory=dict)
    """`A=1 run`, `export A=1`, a loop's variable, or a bare `A=1`, which has no words. `ITEM_BREAK` parts a list."""
    sifts: bool = False
    """It starts a loop that tests more than what kind of file it has."""
    redirects: list[Redirect] = field(default_factory=list)
    piped_from: list["Command"] = field(default_factory=list, repr=False)
    """The stage before it in a pipeline."""
    substituted: list["Command"] = field(default_factory=list, repr=False)
    """The commands inside its `$(...)` and `<(...)`."""

    @cached_property
    def unwrapped(self) -> list[str]:
        """The words from the real program on, past `sudo`, `env`, `timeout 5` and the like."""
        words, start, at = self.words, 0, 0
        while at < len(words) and (options := WRAPPERS.get(words[at].rpartition("/")[2])) is not None:
            start, at = at, at + 1
            while at < len(words) and re.match(r"-|\d|\w+=", words[at]):
                at += 2 if words[at] in options else 1
        return words[at:] or words[start:]

    @property
    def program(self) -> str:
        return self.unwrapped[0].rpartition("/")[2] if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return self.unwrapped[1:]

    @property
    def pipeline(self) -> list["Command"]:
        """Every earlier stage of its pipeline, and then itself."""
        stages = [self]
        while stages[-1].piped_from:
            stages += reversed(stages[-1].piped_from)
        return stages[::-1]


def commands(source: str, first_line: int = 1, _depth: int = 0) -> list[Command]:
    """Every command in the order it would run, with those given to `sh -c`, `eval`, `trap` or a shell's here-document.

    Source with mistakes gives what can be made out.
    """
    found = []
    for command in _parse(source, first_line):
        found.append(command)
        if _depth < MAX_NESTED_SHELLS and (script := _inner_script(command)):
            found += commands(script, command.line, _depth + 1)
    return found


def _inner_script(command: Command) -> str:
    if command.program in ("eval", "trap"):
        return " ".join(command.arguments[: 1 if command.program == "trap" else None])
    if command.program not in SHELLS:
        return ""
    for option, script in pairwise(command.arguments):
        if re.fullmatch(r"-[a-z]*", option) and "c" in option:
            return script
    return "".join(f"\n{text}" if kind == "<<" else text for kind, text in command.redirects if kind.startswith("<<"))


@dataclass
class _Scope:
    """The top level, or the inside of one command's substitutions."""

    commands: list[Command]
    starts: list[int] = field(default_factory=list)
    pipe: list[Command] = field(default_factory=list)

    def last_stage(self, node: Node | None) -> list[Command]:
        # The grammar hangs a pipe or redirect on a whole `a && b`, where the shell gives it to `b` alone.
        while node and node.type in ("list", "pipeline", "redirected_statement"):
            node = node.child_by_field_name("body") if node.type == "redirected_statement" else node.children[-1]
        return self.commands[bisect_left(self.starts, node.start_byte) :] if node else self.commands[-1:]


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def _parse(source: str, first_line: int) -> list[Command]:
    """The grammar needs quadratic memory for a pipeline, and quadratic time for some nonsense.

    Source that would run into either is read line by line, in short pieces.
    """
    data, parser = source.encode(errors="replace"), Parser(_language())
    deadline = time.thread_time() + MAX_PARSE_SECONDS

    def read(start: int, _: object) -> bytes:
        return data[start : start + PIECE] if time.thread_time() < deadline else b""

    if data.count(b"|") - 2 * data.count(b"||") <= MAX_PIPES:
        tree = parser.parse(read)
        if time.thread_time() < deadline:
            return _walk(tree.root_node, data, first_line)
    return [
        command
        for number, line in enumerate(data.split(b"\n"), first_line)
        for piece in (line[at : at + PIECE] for at in range(0, len(line), PIECE))
        for command in _walk(parser.parse(piece).root_node, piece, number)
    ]


def _walk(root: Node, data: bytes, first_line: int) -> list[Command]:
    ordered: list[Command] = []
    functions: dict[int, str] = {}
    # A stack, because a long `&&` chain nests deeper than Python may recurse. A command waits on it for its insides.
    stack: list[Command | tuple[Node, Node | None, _Scope, int]] = [(root, None, _Scope([]), 0)]
    while stack:
        if isinstance(item := stack.pop(), Command):
            ordered.append(item)
            continue
        node, before, scope, enclosure = item
        if node.type in ("subshell", "command_substitution", "function_definition"):
            enclosure = node.id
            functions[enclosure] = _word(node.child_by_field_name("name"), data)
        parts = node.children
        inner = scope
        if node.type in ("|", "|&"):
            scope.pipe = scope.last_stage(before)
        elif node.type in REDIRECTS:
            stage = scope.last_stage(before)
            _redirect(node, data, stage)
            inner = _Scope(stage[-1].substituted, [0] * len(stage[-1].substituted)) if stage else scope
        elif command := _command(node, data, first_line):
            command.enclosure, command.piped_from, scope.pipe = enclosure, scope.pipe, []
            command.function = functions.get(enclosure, "")
            scope.commands.append(command)
            scope.starts.append(node.start_byte)
            inner = _Scope(command.substituted)
            if node.type == "for_statement":
                ordered.append(command)
            else:
                stack.append(command)
            parts = [
                piece
                for part in parts
                for piece in (part.children if part.type in (*REDIRECTS, "variable_assignment") else [part])
            ]
        steps, before = [], before if node.type in REDIRECTS else None
        for part in parts:
            if part.child_count or part.type in ("|", "|&"):
                steps.append((part, before, inner if part.type in WORDS else scope, enclosure))
            if part.type not in REDIRECTS and node.type not in REDIRECTS:
                before = part
        stack += reversed(steps)
    return ordered


def _command(node: Node, data: bytes, first_line: int) -> Command | None:
    kind, line = node.type, first_line + node.start_point[0]
    if kind == "for_statement":
        values = ITEM_BREAK.join(_word(value, data) for value in node.children_by_field_name("value"))
        sifts = bool(TEST.search(data, node.start_byte, min(node.end_byte, node.start_byte + PIECE)))
        return Command([], line, assignments={_word(node.child_by_field_name("variable"), data): values}, sifts=sifts)
    bare_redirect = kind in ("redirected_statement", "command_substitution") and node.child_by_field_name("redirect")
    if kind in ("command", "declaration_command", "unset_command", "variable_assignment"):
        parts = [node] if kind == "variable_assignment" else node.children
    elif bare_redirect and not node.child_by_field_name("body"):
        parts = node.named_children
    else:
        return None
    command = Command([], line)
    for part in parts:
        if part.type == "variable_assignment":
            name, value = _word(part.child_by_field_name("name"), data), part.child_by_field_name("value")
            grows = any(child.type == "+=" for child in part.children)
            kept = f"${{{name}}}" + ITEM_BREAK * bool(value and value.type == "array") if grows else ""
            command.assignments[name] = kept + _word(value, data)
        elif part.type in REDIRECTS:
            _redirect(part, data, [command])
        elif part.type != "comment":
            command.words.append(_word(part, data))
    return command


def _redirect(node: Node, data: bytes, stage: list[Command]) -> None:
    operator = next((part.type for part in node.children if not part.is_named), "").removesuffix("-")
    wanted = ("heredoc_body",) if node.type == "heredoc_redirect" else WORDS
    target, *rest = [_word(part, data) for part in node.named_children if part.type in wanted] or [""]
    for command in stage:
        command.redirects.append(Redirect(operator, target))
        command.words += rest  # `rm > log -rf x`


def _word(node: Node | None, data: bytes) -> str:
    pieces, stack = [], [node] if node else []
    while stack:
        node = stack.pop()
        if node.type in ("command_name", "concatenation"):
            stack += reversed(node.children)
            continue
        if node.type == "array":
            pieces.append(
                ITEM_BREAK.join(_word(item, data) for item in node.named_children if item.type in WORDS - {"array"})
            )
            continue
        text = data[node.start_byte : min(node.end_byte, node.start_byte + MAX_WORD_BYTES)].decode(errors="replace")
        if node.type == "word":
            text = re.sub(r"\\(.)", r"\1", text)
        elif node.type == "string":
            text = re.sub(r'\\(["\\$`])', r"\1", text[1:-1])
        elif node.type in ("raw_string", "ansi_c_string"):
            text = text.removeprefix("$")[1:-1]
        pieces.append(text)
    return "".join(pieces)
