"""The programs that run code, and the language that each reads."""

import posixpath

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
INTERPRETERS = {
    **dict.fromkeys((*SHELLS, "source", "."), "shell"),
    **dict.fromkeys(("node", "tsx", "ts-node", "deno", "bun"), "javascript"),
    **dict.fromkeys(("ruby", "perl"), "ruby"),  # Perl's calls, strings and comments are near enough.
    "python": "python",
    "pwsh": "powershell",
    "php": "php",
    "Rscript": "r",
}
EVALUATORS = frozenset({"eval", "iex"})
"""These run the text that they are given, and never a file."""


def language_run_by(program: str) -> str | None:
    """Returns the language of an interpreter such as `/usr/bin/python3.12`, or None for any other program."""
    name = posixpath.basename(program)
    return INTERPRETERS.get(name) or INTERPRETERS.get(name.rstrip("0123456789."))
