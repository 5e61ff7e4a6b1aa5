"""Changes YAML with ruamel.yaml, which keeps comments, order and quotes.

It does even out indentation and wrapping, so only the lines that a change touches are taken from it.
"""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from aces_ci.authoring.changes import Change, apply_to


class _Representer(RoundTripRepresenter):
    def represent_none(self, data: None) -> Any:
        """Writes `null`, since a bare `expected_skill:` would look unfinished."""
        return self.represent_scalar("tag:yaml.org,2002:null", "null")


_Representer.add_representer(type(None), _Representer.represent_none)


def edit_yaml(text: str, changes: Sequence[Change]) -> Iterator[str]:
    """Yields the changed text in the closest layout first. The caller takes the first that means what it should."""
    original = text.removesuffix("\n") + "\n"
    try:
        before, after = _round_trip(original, changes)
        comments = _comments(original)
    except (YAMLError, yaml.YAMLError, ValueError):
        return
    yield _with_comments(_carried_over(original, before, after), comments)
    yield _with_comments(after, comments)


def _round_trip(text: str, changes: Sequence[Change]) -> tuple[str, str]:
    """Gives the library's rendering of the text, without and with the changes."""
    library = YAML()
    library.Representer = _Representer
    library.preserve_quotes = True
    library.width = sys.maxsize
    if not any(line.startswith("- ") for line in text.split("\n")):
        library.indent(mapping=2, sequence=4, offset=2)
    document = library.load(text)
    before = _dump(library, document)
    for location, value in changes:
        holder = apply_to(document, Change(location, _quoted_where_needed(value)))
        if isinstance(holder, CommentedSeq) and len(holder) == 1:  # it was `[]`
            holder.fa.set_block_style()
    return before, _dump(library, document)


def _dump(library: YAML, document: Any) -> str:
    stream = io.StringIO()
    library.dump(document, stream)
    return stream.getvalue()


def _quoted_where_needed(value: Any) -> Any:
    """Puts text with line breaks or control characters in double quotes, the one style that holds anything."""
    if isinstance(value, dict):
        return {key: _quoted_where_needed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted_where_needed(item) for item in value]
    if isinstance(value, str) and not value.isprintable():
        return DoubleQuotedScalarString(value)
    return value


def _carried_over(original: str, before: str, after: str) -> str:
    """Applies the difference between the two renderings to the original text."""
    old, new = before.split("\n"), after.split("\n")
    steps = SequenceMatcher(None, old, new).get_opcodes()
    untouched = {index for tag, start, end, _, _ in steps if tag == "equal" for index in range(start, end)}
    as_written = _as_written(old, original.split("\n"), untouched)
    lines: list[str] = []
    for tag, start, end, new_start, new_end in steps:
        if tag == "equal":
            lines += [line for index in range(start, end) for line in as_written[index]]
            continue
        added = new[new_start:new_end]
        shifted = _indented_like_siblings(added, old[:end], as_written)
        # The library puts a new last item below the comments that introduce whatever comes next.
        appended = len(added) if tag == "insert" else _count_deeper(added, than=old[start])
        position = _end_of_content(lines)
        lines[position:position] = shifted[:appended]
        lines += shifted[appended:]
    return "\n".join(lines)


def _as_written(rendered: list[str], original: list[str], untouched: set[int]) -> list[list[str]]:
    """Gives, for each line of the library's rendering, the original lines that it stands for."""
    as_written = [[line] for line in rendered]
    for tag, start, end, original_start, original_end in reversed(_steps(rendered, original)):
        lines = original[original_start:original_end]
        if tag == "equal":
            as_written[start:end] = [[line] for line in lines]
        elif tag == "insert":
            following = min(start, len(rendered) - 1)
            as_written[following] = lines + as_written[following]
        elif untouched.issuperset(range(start, end)):
            as_written[start:end] = [[] for _ in range(start, end)]
            as_written[start] = lines
    return as_written


def _steps(rendered: list[str], original: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """Compares two texts by their lines, spaces aside."""
    first, second = ([line.replace(" ", "") for line in lines] for lines in (rendered, original))
    return SequenceMatcher(None, first, second).get_opcodes()


def _indented_like_siblings(added: list[str], above: list[str], as_written: list[list[str]]) -> list[str]:
    """Moves new lines to the column that the original gives to their level. What they hold moves with them."""
    level, shift, shifted = sys.maxsize, 0, []
    for line in added:
        if _is_content(line) and _column(line) < level:
            level = _column(line)
            shift = _shift_at(level, above, as_written)
        shifted.append(" " * (_column(line) + shift) + line.lstrip(" ") if line else line)
    return shifted


def _shift_at(level: int, above: list[str], as_written: list[list[str]]) -> int:
    for line, written in reversed(list(zip(above, as_written, strict=False))):
        if _is_content(line) and written and level in (_column(line), _key_column(line)):
            return _column(written[0]) - _column(line)
    return 0


def _count_deeper(lines: list[str], than: str) -> int:
    """Counts the leading lines that are indented further, and so belong to what comes before."""
    return len(list(takewhile(lambda line: _column(line) > _column(than), lines)))


def _column(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _key_column(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _end_of_content(lines: list[str]) -> int:
    end = len(lines)
    while end and not _is_content(lines[end - 1]):
        end -= 1
    return end


def _with_comments(text: str, comments: list[str]) -> str:
    """Restores the spacing of comments on changed lines, and puts at the end any that went with a replaced value."""
    for spaced in comments:
        comment = spaced.strip()
        if comment not in text:
            text += f"{comment}\n"
        elif text.count(comment) == 1:
            text = re.sub(rf"(?<=\S) +(?={re.escape(comment)})", spaced[: spaced.index("#")] or " ", text)
    return text


def _comments(text: str) -> list[str]:
    """Lists the comments, each with the spaces before it."""
    gaps, position = [], 0
    tokens: Iterator[Any] = yaml.scan(text, yaml.SafeLoader)
    for token in tokens:
        gaps += text[position : token.start_mark.index].split("\n")
        position = max(position, token.end_mark.index)
    return [gap for gap in gaps if gap.strip().startswith("#")]
