"""Follows a shell's variables and current folder, to say what a command's words stand for."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice, product, takewhile
from typing import NamedTuple, TypeVar

from aces_ci.analysis.credentials import stores_in
from aces_ci.analysis.paths import resolve
from aces_ci.analysis.shell import ITEM_BREAK, Command, Enclosure

VARIABLE = r"\$(?P<bare>\w+)|\$\{(?P<braced>\w+)(?::?(?:[-=](?P<default>[^{}]{0,200})|\?[^{}]{0,200}))?\}"
ARRAY = r"\$\{(?P<array>\w+)\[[@*]\]\}"
BRACES = r"(?<!\$)\{(?P<alternatives>[\w.*/-]{0,200}+,[\w.*/,-]{0,200}+)\}"
EXPANSION = f"{VARIABLE}|{ARRAY}|{BRACES}"
MAX_VALUE = 2000
MAX_WORD = 20_000
MAX_COMBINATIONS = 100
MAX_EXTRA_WORDS = 100_000

T = TypeVar("T")


class LocatedCommand(NamedTuple):
    command: Command
    folder: str
    """Where it runs. Empty if that is unknown."""


def locate(commands: Iterable[Command], folder: str = "") -> list[LocatedCommand]:
    """Pairs each command with the folder that it runs in."""
    state = ShellState(start_folder=folder)
    located = []
    for command in commands:
        located.append(LocatedCommand(command, state.folder_of(command)))
        state.follow(command)
    return located


def variables_in(word: str) -> list[str]:
    if "$" not in word:
        return []
    return [match["bare"] or match["braced"] for match in re.finditer(VARIABLE, word)]


def lasting_assignments(command: Command) -> dict[str, str]:
    """Returns the variables that it sets for later commands. `A=1 run` sets one for that program alone."""
    return command.assignments if command.program in ("", "export", "local", "readonly") else {}


@dataclass
class ShellState:
    values: dict[str, list[str]] = field(default_factory=lambda: {"HOME": ["~"]})
    """An array or a loop's variable has several."""
    start_folder: str = ""
    spare: int = MAX_EXTRA_WORDS
    """Below zero, each word keeps only its first spelling."""
    _folders: dict[Enclosure, str] = field(default_factory=dict)
    _sifted: set[str] = field(default_factory=set)
    """The variables of loops that test each value, and so may spare nearly all of them."""

    def follow(self, command: Command) -> None:
        """Takes in what a command changes for the ones after it."""
        for name, value in lasting_assignments(command).items():
            self._assign(name, "" if command.substituted else value)
            if command.sifts or self.is_sifted(value):
                self._sifted.add(name)
            else:
                self._sifted.discard(name)
        if command.program == "read" and command.arguments and (path := self.piped_key_file(command)):
            self._assign(command.arguments[-1], path)
            self._sifted.add(command.arguments[-1])
        if command.program in ("cd", "pushd", "popd"):
            self._folders[command.enclosure] = self._destination(command)

    def folder_of(self, command: Command) -> str:
        """Returns the folder that a command runs in, which is empty if it is unknown."""
        enclosure = command.enclosure
        entered = []
        while enclosure not in self._folders and enclosure.parent:
            entered.append(enclosure)
            enclosure = enclosure.parent
        folder = self._folders.get(enclosure, "" if enclosure.function else self.start_folder)
        self._folders.update(dict.fromkeys(entered, folder))
        return folder

    def resolve(self, path: str, command: Command) -> str:
        return resolve(self.folder_of(command), path)

    def paths(self, words: Iterable[str], command: Command) -> list[str]:
        """Returns every path that these words of a command can stand for."""
        return [self.resolve(spelling, command) for word in words for spelling in self.spellings(word) if spelling]

    def spellings(self, word: str) -> Iterator[str]:
        """Yields each word that it can become. What cannot be known stays as written."""
        word = word[:MAX_WORD]
        if word.startswith("~/") or word == "~":
            word = "${HOME}" + word.removeprefix("~")
        if "$" not in word and "{" not in word:
            yield word
            return
        parts = []
        end = 0
        for match in re.finditer(EXPANSION, word):
            parts += [[word[end : match.start()]], self._choices(match)]
            end = match.end()
        for pieces in self._rationed(_combinations([*parts, [word[end:]]])):
            spelling = "".join(pieces)[:MAX_WORD]
            yield spelling
            self.spare -= (len(pieces) + len(spelling)) // MAX_VALUE * 20  # A huge word costs as much as many.

    def expand(self, word: str) -> str:
        """Returns its spellings, one to a line."""
        return "\n".join(self.spellings(word))

    def arguments(self, command: Command) -> list[str]:
        return [self.expand(word) for word in command.arguments]

    def is_sifted(self, word: str) -> bool:
        return bool(self._sifted) and not self._sifted.isdisjoint(variables_in(word))

    def with_options_spelled_out(self, words: list[str]) -> Iterator[str]:
        """Replaces a variable that holds options with those options, since a word's meaning depends on the last one."""
        for word in words:
            match = re.fullmatch(EXPANSION, word) if word.startswith("$") else None
            values = self.values.get(_name_in(match)) if match else None
            if match and values and values[0].startswith("-"):
                yield from self._rationed(values if match["array"] else " ".join(values).split())
            else:
                yield word

    def key_file(self, lister: Command) -> str:
        """Returns a glob for the credentials that a `find` lists. Empty if it lists none."""
        if lister.program != "find":
            return ""
        names = _names_sought(lister.arguments)
        roots = takewhile(lambda word: not word.startswith(("-", "!", "(")), lister.arguments)
        globs = (f"{root.rstrip('/')}/{name}" for word in roots for root in self.spellings(word) for name in names)
        paths = [self.resolve(glob, lister) for glob in self._rationed(globs)]
        return next(filter(stores_in, paths), "")

    def piped_key_file(self, command: Command) -> str:
        return self.key_file(command.piped_from[-1]) if command.piped_from else ""

    def _destination(self, command: Command) -> str:
        named = [word for word in command.arguments if word == "-" or not word.startswith("-")]
        if command.program == "cd" and not named:
            return self.expand("~")
        if command.program == "popd" or named in ([], ["-"]):
            return ""
        return self.resolve(self.expand(named[-1]), command)

    def _assign(self, name: str, value: str) -> None:
        if not value:  # What starts empty is filled in later, so it is unknown.
            self.values[name] = [f"${name}"]
            return
        values = []
        room = MAX_VALUE
        for spelling in (one for item in value.split(ITEM_BREAK) for one in self.spellings(item)):
            values.append(spelling[:room])
            room -= len(spelling) + 1
            if room <= 0:
                break
        self.values[name] = values

    def _rationed(self, choices: Iterable[T]) -> Iterator[T]:
        """Yields the first choice for free, and the others while there are words to spare."""
        for position, choice in enumerate(choices):
            if position > 0:
                self.spare -= 1
                if self.spare < 0:
                    return
            yield choice

    def _choices(self, match: re.Match[str]) -> list[str]:
        if match["alternatives"]:
            return match["alternatives"].split(",")
        unset = re.sub(r"^\$HOME\b", lambda _: self.values["HOME"][0], match["default"] or match[0])
        return self.values.get(_name_in(match), [unset])


def _name_in(expansion: re.Match[str]) -> str:
    return expansion["bare"] or expansion["braced"] or expansion["array"]


def _names_sought(words: list[str]) -> list[str]:
    """Returns the name patterns of a `find`."""
    names = [
        name
        for before, test, name in zip(["", *words], words, words[1:], strict=False)
        if test in ("-name", "-iname") and before not in ("!", "-not")
    ]
    return names if names and "-prune" not in words else ["*"]


def _combinations(parts: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """Yields all of them if they are few, and otherwise just enough for every choice to appear."""
    if math.prod(map(len, parts)) <= MAX_COMBINATIONS:
        return product(*parts)
    return islice(zip(*map(cycle, parts), strict=False), max(map(len, parts)))
