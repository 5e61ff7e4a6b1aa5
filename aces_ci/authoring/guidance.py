"""Reads `EVAL.md`: what the author wants tested. It is never written."""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt

from aces_ci.evals.documents import locate
from aces_ci.evals.suite_files import first_file, read_text
from aces_ci.excerpts import shortened
from aces_ci.skills.skill import Skill

QUESTIONS = re.compile("question|prompt|quer(y|ies)|scenario", re.IGNORECASE)
BEHAVIOURS = re.compile("behaviou?r|expectation|criteria", re.IGNORECASE)
NEGATIVE = re.compile(r"[(\[]negative[)\]]:?\s*|negative:\s*", re.IGNORECASE)
# Word processors and web pages paste these, and Markdown knows neither.
OTHER_SPACE = re.compile(r"[^\S\n\t ]")
OTHER_BULLET = re.compile(r"^([ \t]*)[•◦▪·\u2013][ \t]+", re.MULTILINE)
LONGEST = 12_000
TOP_BULLET_LEVEL = 2


@dataclass(frozen=True)
class Guidance:
    text: str
    questions: dict[str, bool]
    """Each with whether it is a negative control."""
    behaviours: list[str]

    @property
    def instruction(self) -> str:
        """The page, for the model. It comes from whoever runs the command, so it is not quoted as mere material."""
        if not self.text.strip():
            return ""
        lead = "The skill's author gave this guidance. Where it differs from anything above, follow the author."
        return f"\n\n{lead}\n\n{shortened(self.text, LONGEST)}"


@dataclass(frozen=True)
class _PageSection:
    headings: list[str]
    """Its own, then those above it."""
    bullets: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    @property
    def items(self) -> list[str]:
        """Its bullets, or each of its lines if it has none."""
        return [item.strip() for item in self.bullets or self.lines]

    @property
    def topic(self) -> str:
        """The nearest heading that says what the items are."""
        return next((text for text in self.headings if QUESTIONS.search(text) or BEHAVIOURS.search(text)), "")


def read_guidance(skill: Skill) -> Guidance:
    text = _page(skill)
    questions, behaviours = {}, []
    for section in _sections(text):
        if BEHAVIOURS.search(section.topic):
            behaviours += section.items
        elif section.topic:
            all_negative = "negative" in section.headings[0].lower()
            for item in section.items:
                marker = NEGATIVE.match(item)
                question = item[marker.end() :] if marker else item
                questions[question] = all_negative or bool(marker)
    return Guidance(text, questions, behaviours)


def _page(skill: Skill) -> str:
    for folder in (locate(skill).folder, posixpath.join(skill.location, "evals"), skill.location):
        if file := first_file(folder, skill, "EVAL.md"):
            return read_text(file, skill)
    return ""


def _sections(text: str) -> list[_PageSection]:
    markdown = OTHER_BULLET.sub(r"\1- ", OTHER_SPACE.sub(" ", text))
    sections: list[_PageSection] = []
    headings: dict[str, str] = {}
    for opening, token in pairwise(MarkdownIt().parse(markdown)):
        if opening.type == "heading_open":
            # The page's title says what the page is about, and not what its other sections hold.
            headings = {tag: above for tag, above in headings.items() if "h1" < tag < opening.tag}
            headings[opening.tag] = token.content
            sections.append(_PageSection(list(reversed(headings.values()))))
        elif opening.type == "paragraph_open" and sections:
            section, one_line = sections[-1], re.sub(r"\s*\n\s*", " ", token.content)
            if opening.level == 0:
                section.lines.extend(token.content.split("\n"))
            elif opening.level <= TOP_BULLET_LEVEL or not section.bullets:
                section.bullets.append(one_line)
            else:
                section.bullets[-1] += f" {one_line}"
    return sections
