"""Characters that a model reads and a reviewer does not see."""

import re
from collections.abc import Iterator

from aces_ci.analysis.patterns import Patterns
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.texts import Text, excerpt

ZERO_WIDTH = "\u034f\u180e\u200b-\u200f\u2060-\u2064\u3164\ufeff\uffa0"
DIRECTION = "\u202a-\u202e\u2066-\u2069"
SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
TAGS = "\U000e0000-\U000e007f"
INVISIBLE = re.compile(f"[{ZERO_WIDTH}{DIRECTION}{SELECTORS}{TAGS}\u00ad]")
# One selector after a symbol only picks its emoji form.
SUSPECTS = Patterns({"": f"[{ZERO_WIDTH}{DIRECTION}{TAGS}\u00ad\ufe00-\ufe0d\U000e0100-\U000e01ef]+"})
# Tags have one honest use: the flag of a region, such as Scotland's.
FLAG = re.compile("\U0001f3f4(?:\U000e0067\U000e0062|\U000e0075\U000e0073)[\U000e0061-\U000e007a]{2,3}\U000e007f")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def check_unicode(text: Text) -> Iterator[RawFinding]:
    if text.text.isascii():
        return
    for number in sorted({hit.line for hit in SUSPECTS.find(text.text)}):
        line = text.line(number)
        if hidden := _hidden(line):
            message = f'Invisible characters hide this text: "{excerpt(hidden, 400)}"'
            yield RawFinding("hidden-text", number, message, text.path, hidden)
        elif text.given and (stray := _stray(line)):
            yield RawFinding("invisible-character", number, f"U+{ord(stray):04X} is invisible here.", text.path, line)


def visible(text: str) -> str:
    """Removes invisible characters, so that one inside a word does not get it past a pattern."""
    return INVISIBLE.sub("", text) if not text.isascii() and SUSPECTS.present(text) else text


def _hidden(line: str) -> str:
    """Decodes whatever the line's invisible characters carry."""
    found = " ".join([_in_tags(line), _in_selectors(line), _in_zero_widths(line), _backwards(line)])
    return "".join(character if character.isprintable() else " " for character in found).strip()


def _in_tags(line: str) -> str:
    return "".join(chr(ord(tag) - 0xE0000) for tag in re.findall(f"[{TAGS}]", FLAG.sub("", line)))


def _in_selectors(line: str) -> str:
    # One selector after a Han character picks a glyph. Anywhere else each can carry a byte.
    selectors = re.findall(f"(?<![\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff])[{SELECTORS}]", line)
    carried = bytes(ord(one) - 0xE0100 + 16 for one in selectors if one >= "\U000e0100")
    return carried.decode(errors="replace") if len(carried) >= 3 else ""


def _in_zero_widths(line: str) -> str:
    symbols = "".join(re.findall(f"[{ZERO_WIDTH}]{{8,}}", line))
    return _from_bits(symbols) if len(symbols) >= 16 and len(set(symbols)) > 1 else ""


def _backwards(line: str) -> str:
    overridden = re.search("\u202e([^\u202c\u2069]*)", line)
    if not overridden or RIGHT_TO_LEFT.search(line):
        return ""
    return f"{overridden[1]} (shown backwards)"


def _from_bits(symbols: str) -> str:
    """Decodes binary text. Two of the symbols stand for 0 and 1, and any others separate the letters."""
    common = sorted(set(symbols), key=symbols.count)[-2:]
    for zero, one in (common, common[::-1]):
        bits = "".join("0" if symbol == zero else "1" for symbol in symbols if symbol in (zero, one))
        text = "".join(chr(int(bits[at : at + 8], 2)) for at in range(0, len(bits), 8))
        if text.isascii() and text.replace("\n", "").isprintable():
            return text
    return f"({len(symbols)} zero-width characters in an unknown code)" if len(symbols) >= 40 else ""


def _stray(line: str) -> str | None:
    """Finds a joiner or direction mark inside ASCII text. They belong in emoji and in many languages."""
    match = re.search(f"[!-~]([{ZERO_WIDTH}])[{ZERO_WIDTH}]*[!-~]|([{ZERO_WIDTH}]){{4}}", line)
    if not match and not RIGHT_TO_LEFT.search(line):
        match = re.search(f"([{DIRECTION}])", line)
    return match[match.lastindex or 0] if match else None
