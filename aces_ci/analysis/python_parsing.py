"""Parses Python, and makes out what it can of a fragment, a template or another version's syntax."""

import ast
import re
import textwrap
import warnings
from typing import NamedTuple

from aces_ci.errors import UsageError

MAX_ATTEMPTS = 50_000
MAX_STATEMENT_LINES = 40
MAX_CALL_CHARACTERS = 1000
HEADERS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.For, ast.With, ast.AsyncWith, ast.If, ast.While)
WORTH_READING = re.compile(r"""[(=]|\"\"\"|'''|^(?:import|from|for|class|return)\b""")
CALL_START = re.compile(r"""#.*|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?<![\w.])(?P<call>[A-Za-z_][\w.]*+\()""")


def parse_python(source: str) -> list[ast.stmt]:
    """Returns the statements. Source that does not parse is read one statement at a time."""
    source = source.removeprefix("\ufeff").replace("\0", " ").replace("\r\n", "\n")
    with warnings.catch_warnings(action="ignore"):
        statements = _parsed(source)
        if statements is None:
            return _Salvager(textwrap.dedent(source)).statements()
        return statements


def _parsed(source: str) -> list[ast.stmt] | None:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Block(NamedTuple):
    indent: int
    body: list[ast.stmt]


class _Salvager:
    def __init__(self, source: str) -> None:
        self._lines = source.split("\n")
        self._attempts = 0

    def statements(self) -> list[ast.stmt]:
        """Returns the statements that parse alone, nested by their indentation."""
        top = _Block(-1, [])
        blocks = [top]
        position = 0
        while position < len(self._lines):
            line = self._lines[position]
            indent = len(line) - len(line.lstrip())
            while line.strip() and indent <= blocks[-1].indent:
                blocks.pop()
            found, length = self._statement_at(position)
            blocks[-1].body.extend(ast.increment_lineno(statement, position) for statement in found)
            if found and isinstance(found[-1], HEADERS):
                blocks.append(_Block(indent, found[-1].body))
            position += length
        return top.body

    def _statement_at(self, position: int) -> tuple[list[ast.stmt], int]:
        """Returns what starts on a line, and how many lines that takes."""
        first = self._lines[position].strip()
        if not WORTH_READING.search(first):
            return [], 1
        for length in self._possible_lengths(position):
            text = "\n".join([first, *self._lines[position + 1 : position + length]])
            found = self._attempt(text) or self._attempt(f"{text}\n pass")
            if found:
                return found, length
        return self._calls_in(first), 1

    def _possible_lengths(self, position: int) -> list[int]:
        first = self._lines[position]
        for quotes in ('"""', "'''"):
            if first.count(quotes) % 2:
                return [1, self._lines_up_to(quotes, position)]
        if first.endswith("\\") or sum(map(first.count, "([{")) > sum(map(first.count, ")]}")):
            following = self._lines[position : position + MAX_STATEMENT_LINES]
            return [1, *(length for length, line in enumerate(following, 1) if re.search(r"[)\]}]", line))]
        return [1]

    def _lines_up_to(self, quotes: str, position: int) -> int:
        for end in range(position + 1, len(self._lines)):
            if quotes in self._lines[end]:
                return end - position + 1
        return 1

    def _calls_in(self, line: str) -> list[ast.stmt]:
        """Returns the calls that parse in a line that does not, such as `print os.system(command)`."""
        calls: list[ast.stmt] = []
        covered = 0
        for start in CALL_START.finditer(line):
            if not start["call"] or start.start() < covered:
                continue
            for end in re.compile(r"\)").finditer(line, start.end(), start.end() + MAX_CALL_CHARACTERS):
                if found := self._attempt(line[start.start() : end.end()]):
                    calls += found
                    covered = end.end()
                    break
        return calls

    def _attempt(self, text: str) -> list[ast.stmt] | None:
        self._attempts += 1
        if self._attempts > MAX_ATTEMPTS:
            raise UsageError("a Python script has too many syntax errors to be checked.")
        return _parsed(text)
