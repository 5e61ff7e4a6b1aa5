"""One escaper for each medium. Every path, name, message, reason and note in a Report is untrusted text."""

import re

LONGEST_TEXT = 1000

_BACKTICKED = re.compile(r"`([^`]+)`")
# GitHub finds mentions, references, addresses, emoji and maths after it has undone backslash escapes. Only a code
# span hides a word from it.
_LIVE_ON_GITHUB = re.compile(r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|\$(?!\d)|[0-9a-f]{7}", re.IGNORECASE)
_MARKUP = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&vert;", "`": "&grave;"} | {mark: f"\\{mark}" for mark in "\\*_[]~#"}
)
_KEPT = "\n\t\u200c\u200d"  # the joiners are part of Persian words and of emoji


def visible(text: str) -> str:
    """Spells out control, bidirectional and invisible characters. What is left is also valid in XML."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in _KEPT else ascii(c)[1:-1] for c in text.replace("\r\n", "\n"))


def clip(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def one_line(text: str) -> str:
    return visible(clip(" ".join(text.split())))


def terminal(text: str) -> str:
    """One line that neither a terminal nor the Actions runner takes as a command."""
    return without_commands(one_line(text))


def without_commands(text: str) -> str:
    """Breaks up what the Actions runner would obey. Lines and their indents are kept."""
    return re.sub(r"(?m)^(\s*)::", r"\1: :", text).replace("##[", "## [")


def printable_json(text: str) -> str:
    """The same JSON value, spelled so that it is as safe to print."""
    return re.sub(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\[(?<=##\[)", lambda found: f"\\u{ord(found[0]):04x}", text)


def spans(text: str) -> list[tuple[str, bool]]:
    """The text as one line, in pieces, each with whether it stood between backticks."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(_BACKTICKED.split(one_line(text))) if piece]


def code(text: str) -> str:
    """A Markdown code span. In a table it must go through `table_row`."""
    # The ledger is read from the comment's source, where a code span hides nothing.
    text = re.sub(r"`{9,}", "`…", terminal(text)).replace("<!--", "<! --")
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def markdown(text: str) -> str:
    """Prose that renders as itself, on one line. `Backticks` still mark code."""
    pieces: list[tuple[str, bool]] = []
    for span, is_code in spans(text):
        for word in [span] if is_code else re.findall(r" |[^ ]+", span):
            hidden = bool(word.strip()) and (is_code or bool(_LIVE_ON_GITHUB.search(word)))
            if pieces and pieces[-1][1] == hidden:  # code spans that touch would lose their fences
                word = pieces.pop()[0] + word
            pieces.append((word, hidden))
    line = "".join(_spaced(piece) if hidden else piece.translate(_MARKUP) for piece, hidden in pieces).strip()
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+](?:[- ]|$)))", r"\1\\", line)


def _spaced(piece: str) -> str:
    return " " * piece.startswith(" ") + code(piece) + " " * piece.endswith(" ")


def table_row(cells: list[str]) -> str:
    """The cells are Markdown already. Only in a table does a code span need its pipes escaped."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
