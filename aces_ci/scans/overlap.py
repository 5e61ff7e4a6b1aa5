"""Skills that copy one another or claim the same requests, and text that one skill repeats."""

import heapq
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from aces_ci.scans.fields import at_key
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.texts import STOP_WORDS, prose, words
from aces_ci.skills.skill import Skill

DUPLICATE = 0.75
"""The share of all three-word runs in two bodies that is in both."""
COMPETING = 0.75
"""The cosine between two descriptions' weighted words."""
# A skill is looked up by a few clues, and each clue leads to a few skills, so the work per skill has a ceiling.
CLUES, SKILLS_PER_CLUE, SHORTLIST = 12, 24, 4
SAMPLED_BYTES = 12_000
SHORTEST_PASSAGE, SHORTEST_COPY = 160, 200


class Neighbours:
    def __init__(self, catalog: Sequence[Skill]) -> None:
        self._skills = catalog
        self._clues = {id(skill): _clues(skill) for skill in catalog}
        self._frequency = Counter(term for terms, _ in self._clues.values() for term in terms)
        # The constant keeps a small catalog, where every shared word is common, from discounting them all.
        weights = {term: math.log((len(catalog) + 50) / (count + 2)) ** 2 for term, count in self._frequency.items()}
        self._weights = defaultdict(lambda: math.log((len(catalog) + 50) / 2) ** 2, weights)
        self._index: dict[object, list[int]] = defaultdict(list)
        for number, skill in enumerate(catalog):
            for clue in chain(*self._clues[id(skill)]):
                if len(holders := self._index[clue]) < SKILLS_PER_CLUE:
                    holders.append(number)

    def check(self, skill: Skill, own_path: str) -> Iterator[RawFinding]:
        """A previous version is no neighbour of the skill that is now at `own_path`."""
        terms = _terms(skill.description)
        rarest = heapq.nsmallest(CLUES, terms, key=lambda term: (self._frequency[term], term))
        nearest = (number for number, _ in self._holders(rarest, own_path))
        rivals = [(self.similarity(terms, _terms(self._skills[number].description)), number) for number in nearest]
        _, sketch = self._clues.get(id(skill)) or _clues(skill)
        suspects = [number for number, shared in self._holders(sketch, own_path) if 2 * shared >= len(sketch)]
        suspects += [number for similarity, number in rivals if similarity >= COMPETING]
        for other in (self._skills[number] for number in dict.fromkeys(suspects)):
            if len(skill.body) >= SHORTEST_COPY and (share := _shared(skill.body, other.body)) >= DUPLICATE:
                yield RawFinding(
                    "duplicate-skill", skill.body_line, f"{share:.0%} of the text is shared with {other.path}."
                )
                return
        for similarity, number in sorted(rivals, reverse=True):
            other = self._skills[number]
            if similarity >= COMPETING and not _told_apart(skill, other):
                message = f"The description is {similarity:.0%} like that of {other.path}, so agents may pick either."
                yield at_key(skill, "competing-skill", "description", message)
                return

    def similarity(self, one: set[str], other: set[str]) -> float:
        def weight(terms: set[str]) -> float:
            return math.fsum(map(self._weights.__getitem__, terms))

        return weight(one & other) / (math.sqrt(weight(one) * weight(other)) or 1)

    def _holders(self, clues: Sequence[str | int], own_path: str) -> list[tuple[int, int]]:
        counts = Counter(number for clue in clues for number in self._index.get(clue, ()))
        return [(n, shared) for n, shared in counts.most_common(SHORTLIST) if self._skills[n].path != own_path]


def most_similar(skill: Skill, catalog: Sequence[Skill], count: int) -> list[Skill]:
    """The loadable skills that an agent is likeliest to take for this one. A copy under the same name is left out."""
    others = {other.name: other for other in reversed(catalog) if other.description and other.name != skill.name}
    neighbours, own = Neighbours([skill, *others.values()]), _terms(f"{skill.name} {skill.description}")

    def distance(other: Skill) -> tuple[float, str]:
        return -neighbours.similarity(own, _terms(f"{other.name} {other.description}")), other.path

    return heapq.nsmallest(count, others.values(), key=distance)


def check_repeats(skill: Skill) -> Iterator[RawFinding]:
    first: dict[str, int] = {}
    line = skill.body_line
    for paragraph in re.sub(r"\n#.*", "\n", prose(skill.body)).split("\n\n"):
        start = line + len(paragraph) - len(paragraph.lstrip("\n"))
        key = " ".join(paragraph.lower().split()) if len(paragraph) >= SHORTEST_PASSAGE else ""
        if key and first.setdefault(key, start) != start:
            yield RawFinding("repeated-passage", start, f"This repeats the paragraph at line {first[key]}.", key=key)
        line += paragraph.count("\n") + 2


def _terms(description: str) -> set[str]:
    """The first letters of a word stand in for its stem."""
    stems = {word.removesuffix("s")[:6] for word in words(description[:2000]) if word not in STOP_WORDS}
    return stems - {"ask", "asked", "want", "need", "workin"}  # These only introduce the request.


def _clues(skill: Skill) -> tuple[set[str], list[int]]:
    """The description's terms, and the lines with the lowest hashes: a sample on which two copies of a text agree.

    They come from the raw file, because parsing every neighbour would take longer than scanning the changed skill.
    """
    content = skill.peek(SAMPLED_BYTES)
    described = re.search(rb"\ndescription:(.*(?:\n[ \t\r].*)*+)", content)
    terms = _terms(described[1].decode(errors="replace") if described else "")
    return terms, sorted({zlib.crc32(line) for line in content.splitlines() if len(line) > 30})[:CLUES]


def _shared(one: str, other: str) -> float:
    if one == other:
        return 1
    first, second = (set(zip(w, w[1:], w[2:], strict=False)) for w in (words(one[:50_000]), words(other[:50_000])))
    return len(first & second) / (len(first | second) or 1)


def _told_apart(one: Skill, other: Skill) -> bool:
    named = one.name != other.name and (one.name in other.description.split() or other.name in one.description.split())
    return named or one.explicit_only or other.explicit_only
