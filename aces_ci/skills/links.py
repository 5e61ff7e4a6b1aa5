"""Relative links in Markdown. Found by pattern, because a full parser would take most of a scan's time."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# Every alternative starts with a literal, which lets the engine skip plain text.
_FENCE = (
    r"\n[ \t>]{0,40}+(?P<fence>`{3,80}+(?=[^`\n]*+$)|~{3,80}+).*+"
    r"(?:\n.*+)*?(?:\n[ \t>]{0,40}+(?P=fence)[`~]*+[ \t]*+$|\Z)"
)
_CODE = r"`(?<!``)(?:[^`\n]{1,500}+`|`[^`\n].{0,500}?``)"
_TARGET = r"<[^<>\n]{1,500}>|(?:[^\s()<]|\([^\s()]{0,100}\)){1,500}+"
_TITLE = r"""(?:[ \t]{1,9}(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|\([^()\n]{0,500}+\)))?[ \t]{0,9}"""
_INLINE = rf"\]\([ \t]{{0,9}}(?P<inline>{_TARGET}){_TITLE}\)"
_DEFINITION = rf"\n {{0,3}}\[[^\]\n^]{{1,200}}\]:[ \t]{{0,9}}(?P<definition>{_TARGET}){_TITLE}$"
_TOKEN = re.compile(f"{_FENCE}|{_CODE}|{_INLINE}|{_DEFINITION}", re.MULTILINE)
_NOT_RELATIVE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|[/~]")


class Link(NamedTuple):
    target: str
    """The path alone: no fragment, query or percent escapes."""
    line: int
    span: tuple[int, int]
    """Where the path is written in the text."""


def find_links(text: str) -> list[Link]:
    """Finds inline links, images and link definitions. Those in code are examples, and are left out."""
    links = []
    line, counted = 1, 0
    for match in _TOKEN.finditer(f"\n{text}"):
        if match.lastgroup not in ("inline", "definition"):
            continue
        written = match[match.lastgroup]
        start = match.start(match.lastgroup) - 1  # less the line break that was put in front
        if written.startswith("<"):
            start += 1
        path = re.split("[#?]", written.strip("<>"))[0]
        if path and not _NOT_RELATIVE.match(path):
            line += text.count("\n", counted, start)
            counted = start
            links.append(Link(unquote(path), line, (start, start + len(path))))
    return links
