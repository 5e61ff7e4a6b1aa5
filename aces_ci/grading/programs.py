"""What one shell command does with files: reads them, writes them or runs them."""

import posixpath
import re
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aces_ci.analysis.shell import Command

PRINTERS = {"cat", "head", "tail", "sed", "awk", "less", "more", "bat", "nl", "tac", "cut", "strings", "xxd"}
SEARCHERS = {"grep", "egrep", "rg"}
LISTERS = {"ls", "find", "tree", "stat", "file", "wc", "test", "[", "which", "type", "sort", "uniq", "diff", "du"}
IDLE = {"", "cd", "pushd", "popd", "pwd", "echo", "printf", "true", "set", "mkdir", "chmod", "sleep", "clear"}
INERT = PRINTERS | SEARCHERS | LISTERS | IDLE
"""Programs that neither run a file nor fill one, unless they are redirected."""
INTERPRETER = re.compile(r"python[\d.]*|(?:ba|z|da|k)?sh|source|\.|node|tsx|ts-node|ruby|perl|php|pwsh|Rscript")
LAUNCHERS = {"uv", "uvx", "poetry", "pipenv", "pdm", "conda", "npx", "bun", "deno", "go", "dotnet", "swift", "java"}
NOT_RUNNING = re.compile(r"-[a-z]*c|-[en]|-|--check|py_compile|compileall")
TAKES_A_VALUE = ("-W", "-X", "-o", "--with", "--python", "--with-requirements")


def resolve(folder: str, path: str) -> str:
    return posixpath.normpath(path if path.startswith(("/", "~", "$")) else posixpath.join(folder, path))


def operands(command: "Command") -> list[str]:
    """Its arguments, less options and a leading pattern."""
    words = [word for word in command.arguments if not word.startswith("-")]
    return words[1:] if command.program in (*SEARCHERS, "sed", "awk") else words


def standard_input(command: "Command") -> list[str]:
    return [target for operator, target in command.redirects if operator == "<"]


def written_to(command: "Command") -> list[str]:
    paths = [target for operator, target in command.redirects if operator in (">", ">>", ">|", "&>", "&>>")]
    if command.program == "tee" or (command.program == "sed" and any(w[:2] == "-i" for w in command.arguments)):
        paths += operands(command)
    elif command.program in ("cp", "mv", "ln", "install"):
        paths += operands(command)[-1:]
    return [path for path in paths if not path.startswith("/dev/")]


def is_inert(command: "Command") -> bool:
    return command.program in INERT and not written_to(command)


def script_of(command: "Command") -> str | None:
    """The file that a command executes. Printing, listing or checking a script does not run it."""
    if command.program in INERT:
        return None
    words = [word for before, word in pairwise(["", *command.unwrapped]) if before not in TAKES_A_VALUE]
    if command.program in LAUNCHERS:
        start = next((at for at, word in enumerate(words) if INTERPRETER.fullmatch(word)), None)
        if start is None:
            runs = command.program in ("npx", "bun", "swift", "java") or "run" in words
            return next((word for word in words[1:] if runs and re.fullmatch(r"[^-].*\.[a-z]{1,5}", word)), None)
        words = words[start:]
    if not INTERPRETER.fullmatch(posixpath.basename(words[0])):
        return words[0] if "/" in words[0] or "." in words[0] else None
    for before, word in pairwise(words):
        if NOT_RUNNING.fullmatch(word) and not (word == "-e" and words[0].endswith("sh")):
            return None
        if not word.startswith("-"):
            return f"{word.replace('.', '/')}.py" if before == "-m" else word
    piped = [path for stage in command.piped_from if stage.program == "cat" for path in operands(stage)]
    return next(iter(standard_input(command) + piped), None)
