"""`EVAL.md`: what the author wants tested. It is read, and never written."""

import posixpath
import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from aces_ci.evals.documents import first_file, locate, read_text
from aces_ci.llm.structured import shortened
from aces_ci.skills.skill import Skill

QUESTIONS = re.compile("question|prompt|quer(y|ies)|scenario", re.IGNORECASE)
BEHAVIOURS = re.compile("behaviou?r|expectation|criteria", re.IGNORECASE)
NEGATIVE = re.compile(r"[(\[]negative[)\]]:?\s*|negative:\s*", re.IGNORECASE)
LONGEST = 12_000


@dataclass
class Guidance:
    text: str = ""
    questions: dict[str, bool] = field(default_factory=dict)
    """Each with whether it is a negative control."""
    behaviours: list[str] = field(default_factory=list)

    @property
    def instruction(self) -> str:
        """For the model. It comes from whoever runs the command, so it is not quoted as mere material."""
        lead = "The skill's author gave this guidance. Where it differs from anything above, follow the author."
        return f"\n\n{lead}\n\n{shortened(self.text, LONGEST)}" if self.text.strip() else ""


def read_guidance(skill: Skill) -> Guidance:
    folders = (locate(skill)[0], posixpath.join(skill.location, "evals"), skill.location)
    file = next(filter(None, (first_file(folder, skill, "EVAL.md") for folder in folders)), None)
    guidance = Guidance(read_text(file, skill) if file else "")
    for headings, item in _items(guidance.text):
        heading = next((text for text in reversed(headings) if QUESTIONS.search(text) or BEHAVIOURS.search(text)), "")
        if BEHAVIOURS.search(heading):
            guidance.behaviours.append(item)
        elif heading:
            marked = NEGATIVE.match(item)
            negative = bool(marked) or "negative" in headings[-1].lower()
            guidance.questions[item[marked.end() :] if marked else item] = negative
    return guidance


def _items(text: str) -> list[tuple[list[str], str]]:
    """Each bullet with the headings above it. In a section with no bullets, each line is an item."""
    sections: list[tuple[list[str], list[str], list[str]]] = []
    headings: dict[str, str] = {}
    tokens = MarkdownIt().parse(text)
    for opening, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        if opening.type == "heading_open":
            # The page's title says what the page is about, and not what its other sections hold.
            headings = {tag: above for tag, above in headings.items() if "h1" < tag < opening.tag}
            headings[opening.tag] = token.content
            sections.append((list(headings.values()), [], []))
        elif opening.type == "paragraph_open" and sections:
            _, bullets, lines = sections[-1]
            if opening.level == 0:
                lines += token.content.split("\n")
            elif opening.level <= 2 or not bullets:
                bullets.append(re.sub(r"\s*\n\s*", " ", token.content))
            else:
                bullets[-1] += " " + re.sub(r"\s*\n\s*", " ", token.content)
    return [(above, item.strip()) for above, bullets, lines in sections for item in bullets or lines]
