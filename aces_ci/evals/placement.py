"""Puts each input in the workspace, where the prompt says that it is."""

import re
import string
from collections import Counter
from typing import NamedTuple

Parts = tuple[str, ...]

PATH_CHARACTERS = string.ascii_letters + string.digits + "_.~:/-"
LONGEST_PATH = 300
MORE_OF_A_NAME = re.compile(r"[A-Za-z0-9_-]|\.[A-Za-z0-9]")
CODE = (".py", ".js", ".mjs", ".ts", ".tsx", ".jsx", ".go", ".java", ".rs", ".rb", ".c", ".h", ".cpp", ".cs", ".sh")
MOST_MENTIONS = 20


class Source(NamedTuple):
    parts: Parts
    """Its path in the repository."""
    own_from: int
    """The index of the first part that is its own, and not the skill's folder."""
    listed_at: int
    """The index of the part that the case names: the file, or a folder above it."""
    default: Parts


class Move(NamedTuple):
    """Everything under `source` goes under `target`."""

    source: Parts
    target: Parts


class Mention(NamedTuple):
    """A path in the prompt."""

    position: int
    parts: Parts
    looks_like_path: bool


def place(sources: list[Source], prompt: str, workdir: str) -> list[str]:
    """Gives a path for each source. Files that the prompt does not name stay beside those that it does."""
    paths = _paths_from_prompt(sources, prompt, workdir)
    if _clash(paths):
        paths = [source.default for source in sources]
    if _clash(paths):
        paths = [source.parts for source in sources]
    return ["/".join(path) for path in paths]


def _paths_from_prompt(sources: list[Source], prompt: str, workdir: str) -> list[Parts]:
    names = {part for source in sources for part in source.parts}
    mentions = {name: _mentions(name, prompt, workdir) for name in names}
    own_moves = [_named_move(source, mentions) for source in sources]
    moves = sorted(dict.fromkeys(filter(None, own_moves)), key=lambda move: len(move.source))
    return [_moved(source, own, moves) for source, own in zip(sources, own_moves, strict=True)]


def _moved(source: Source, own: Move | None, shallowest_first: list[Move]) -> Parts:
    covering = [move for move in shallowest_first if source.parts[: len(move.source)] == move.source]
    if not covering:
        return source.default
    shallowest, deepest = covering[0], covering[-1]
    folder, name = source.parts[:-1], source.parts[-1]
    # Lifting one module out of its package would break the imports.
    lifts_module = own == Move(folder, ()) and name.endswith(CODE)
    move = shallowest if lifts_module else own or deepest
    return move.target + source.parts[len(move.source) :]


def _clash(paths: list[Parts]) -> bool:
    folders = {path[:length] for path in paths for length in range(len(path))}
    return any(count > 1 or path in folders for path, count in Counter(paths).items())


def _mentions(name: str, prompt: str, workdir: str) -> list[Mention]:
    """Finds the paths in the prompt that end in this name."""
    if name not in prompt:
        return []
    found = []
    for match in re.finditer(re.escape(name), prompt):
        lead = _path_before(prompt, match.start())
        if MORE_OF_A_NAME.match(prompt, match.end()) or (lead and not lead.endswith("/")):
            continue
        looks_like_path = bool(lead) or prompt.startswith("/", match.end())
        found.append(Mention(match.start(), (*_folders(lead, workdir), name), looks_like_path))
        if len(found) == MOST_MENTIONS:
            break
    return found


def _path_before(prompt: str, position: int) -> str:
    before = prompt[max(0, position - LONGEST_PATH) : position]
    lead = before[len(before.rstrip(PATH_CHARACTERS)) :]
    if "://" in lead:
        return ""
    _, _, after_colon = lead.rpartition(":")
    return after_colon


def _folders(lead: str, workdir: str) -> Parts:
    lead = lead.removeprefix(f"{workdir}/")
    # Nothing can be put outside the workspace, so only the name is kept.
    if lead.startswith(("/", "~")) or ".." in lead:
        return ()
    return tuple(part for part in lead.split("/") if part not in ("", "."))


def _named_move(source: Source, mentions: dict[str, list[Mention]]) -> Move | None:
    """Picks the mention that takes in most of the source's path, then the earliest: outputs are named later."""
    parts, last = source.parts, len(source.parts) - 1
    by_rank: dict[tuple[int, ...], Move] = {}
    for index in range(source.own_from, last + 1):
        for mention in mentions[parts[index]]:
            if index not in (last, source.listed_at) and not mention.looks_like_path:
                continue
            shared = _shared_ending(mention.parts, parts[: index + 1])
            under_input = mention.parts[0] == "input"
            rank = (not under_input, index - shared, mention.position, -index)
            by_rank.setdefault(rank, Move(parts[: index + 1 - shared], mention.parts[:-shared]))
    return by_rank[min(by_rank)] if by_rank else None


def _shared_ending(first: Parts, second: Parts) -> int:
    count = 0
    while count < min(len(first), len(second)) and first[-count - 1] == second[-count - 1]:
        count += 1
    return count
