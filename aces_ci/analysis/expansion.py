"""What a shell's words stand for: variables, arrays, braces, the current folder, and the files that `find` lists."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice, pairwise, product, takewhile
from typing import TypeVar

from aces_ci.analysis.shell import ITEM_BREAK, Command

VARIABLE = r"\$(\w+)|\$\{(\w+)(?::?(?:[-=]([^{}]{0,200})|\?[^{}]{0,200}))?\}"
ARRAY = r"\$\{(\w+)\[[@*]\]\}"
BRACES = r"(?<!\$)\{([\w.*/-]{0,200}+,[\w.*/,-]{0,200}+)\}"
EXPANSION = f"{VARIABLE}|{ARRAY}|{BRACES}"
MAX_VALUE, MAX_WORD, MAX_COMBINATIONS, MAX_EXTRA_WORDS = 2000, 20_000, 100, 100_000

T = TypeVar("T")


def _combinations(parts: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """All of them if they are few, and otherwise just enough for every choice to appear."""
    if math.prod(map(len, parts)) <= MAX_COMBINATIONS:
        return product(*parts)
    return islice(zip(*map(cycle, parts), strict=False), max(map(len, parts)))


@dataclass
class Expander:
    values: dict[str, list[str]] = field(default_factory=lambda: {"HOME": ["~"]})
    """An array or a loop's variable has several."""
    folders: dict[int, str] = field(default_factory=dict)
    """Where `cd` has led, by enclosure."""
    spare: int = MAX_EXTRA_WORDS
    """Below zero, each word keeps only its first spelling."""

    def spellings(self, word: str) -> Iterator[str]:
        """Each word that it can become. What cannot be known stays as written."""
        word = f"${{HOME}}{word[1:MAX_WORD]}" if word.startswith("~/") or word == "~" else word[:MAX_WORD]
        if "$" not in word and "{" not in word:
            yield word
            return
        parts, end = [], 0
        for match in re.finditer(EXPANSION, word):
            parts += [[word[end : match.start()]], self._choices(match)]
            end = match.end()
        for pieces in self._rationed(_combinations([*parts, [word[end:]]])):
            yield (spelling := "".join(pieces)[:MAX_WORD])
            self.spare -= (len(pieces) + len(spelling)) // MAX_VALUE * 20  # A huge word costs as much as many.

    def expand(self, word: str) -> str:
        """A spelling a line."""
        return "\n".join(self.spellings(word))

    def resolve(self, path: str, command: Command) -> str:
        folder = self.folders.get(command.enclosure, "?")
        return path if path.startswith(("/", "~", "$", "`")) else f"{folder}/{path}"[:MAX_VALUE]

    def assign(self, name: str, value: str) -> None:
        """A value that starts empty is filled in later, so it is unknown."""
        values, room = [], MAX_VALUE
        for spelling in (one for item in value.split(ITEM_BREAK) for one in self.spellings(item)):
            values.append(spelling[:room])
            if (room := room - len(spelling) - 1) <= 0:
                break
        self.values[name] = values if value else [f"${name}"]

    def with_options_spelled_out(self, words: list[str]) -> Iterator[str]:
        """Scripts keep options in a variable, and what a word means depends on the option before it."""
        for word in words:
            whole = re.fullmatch(EXPANSION, word) if word.startswith("$") else None
            values = self.values.get(whole[1] or whole[2] or whole[4]) if whole else None
            if whole and values and values[0].startswith("-"):
                yield from self._rationed(values if whole[4] else " ".join(values).split())
            else:
                yield word

    def found_by(self, command: Command) -> list[str]:
        """Globs for what a `find` lists."""
        words = command.arguments if command.program == "find" else []
        tests = zip(["", *words], pairwise(words), strict=False)
        names = [name for mark, (test, name) in tests if test in ("-name", "-iname") and mark not in ("!", "-not")]
        names = names if names and "-prune" not in words else ["*"]
        roots = takewhile(lambda word: not word.startswith(("-", "!", "(")), words)
        globs = (f"{root.rstrip('/')}/{name}" for word in roots for root in self.spellings(word) for name in names)
        return [self.resolve(glob, command) for glob in self._rationed(globs)]

    def _rationed(self, choices: Iterable[T]) -> Iterator[T]:
        for is_extra, choice in enumerate(choices):
            self.spare -= bool(is_extra)
            if is_extra and self.spare < 0:
                return
            yield choice

    def _choices(self, match: re.Match[str]) -> list[str]:
        bare, braced, default, array, alternatives = match.groups()
        if alternatives:
            return alternatives.split(",")
        unset = re.sub(r"^\$HOME\b", lambda _: self.values["HOME"][0], default or match[0])
        return self.values.get(bare or braced or array, [unset])
