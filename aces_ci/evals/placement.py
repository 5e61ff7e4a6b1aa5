"""Where in the workspace each input goes: where the prompt says that it is."""

import re
from collections import Counter
from typing import NamedTuple

Parts = tuple[str, ...]

PATH_SO_FAR = re.compile(r"[A-Za-z0-9_.~:/-]*")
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


def place(sources: list[Source], prompt: str, workdir: str) -> list[str]:
    """A path for each source. Files that the prompt does not name stay beside those that it does."""
    mentions = {name: _mentions(name, prompt, workdir) for name in {part for s in sources for part in s.parts}}
    named = [_named_move(source, mentions) for source in sources]
    shallowest_first = sorted(dict.fromkeys(filter(None, named)), key=lambda move: len(move.source))
    paths = []
    for source, own in zip(sources, named, strict=True):
        covering = [move for move in shallowest_first if source.parts[: len(move.source)] == move.source]
        # Lifting one module out of its package would break the imports.
        bare_code = own == Move(source.parts[:-1], ()) and source.parts[-1].endswith(CODE)
        move = covering[0] if bare_code else own or (covering[-1] if covering else None)
        paths.append(move.target + source.parts[len(move.source) :] if move else source.default)
    if _clash(paths):
        paths = [source.default for source in sources]
    if _clash(paths):
        paths = [source.parts for source in sources]
    return ["/".join(path) for path in paths]


def _clash(paths: list[Parts]) -> bool:
    folders = {path[:length] for path in paths for length in range(len(path))}
    return any(count > 1 or path in folders for path, count in Counter(paths).items())


def _mentions(name: str, prompt: str, workdir: str) -> list[tuple[int, Parts, bool]]:
    """Each path in the prompt that ends in this name: its position, its parts, and whether it looks like a path."""
    found = []
    for match in re.finditer(re.escape(name), prompt) if name in prompt else ():
        if MORE_OF_A_NAME.match(prompt, match.end()):
            continue
        lead = PATH_SO_FAR.findall(prompt[max(0, match.start() - 300) : match.start()][::-1])[0][::-1]
        lead = "" if "://" in lead else lead.rpartition(":")[2]
        if lead and not lead.endswith("/"):
            continue
        slashed = bool(lead) or prompt.startswith("/", match.end())
        lead = lead.removeprefix(f"{workdir}/")
        # Nothing can be put outside the workspace, so only the name is kept.
        outside = lead.startswith(("/", "~")) or ".." in lead
        folders = () if outside else tuple(part for part in lead.split("/") if part not in ("", "."))
        found.append((match.start(), (*folders, name), slashed))
        if len(found) == MOST_MENTIONS:
            break
    return found


def _named_move(source: Source, mentions: dict[str, list[tuple[int, Parts, bool]]]) -> Move | None:
    """The mention that takes in most of the source's path wins, then the earliest: outputs are named later."""
    parts, last = source.parts, len(source.parts) - 1
    ranked = []
    for index in range(source.own_from, last + 1):
        for position, said, slashed in mentions[parts[index]]:
            if index < last and not slashed and index != source.listed_at:
                continue
            shared = 1
            while shared < min(len(said), index + 1) and said[-shared - 1] == parts[index - shared]:
                shared += 1
            move = Move(parts[: index + 1 - shared], said[:-shared])
            ranked.append(((said[0] != "input", index - shared, position, -index), move))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
