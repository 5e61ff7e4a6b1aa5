"""The body of SKILL.md, the files it points at, and the structure score."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from aces_ci.analysis.patterns import Hit, Patterns
from aces_ci.scans.fields import at_key
from aces_ci.scans.rules import RULES, RawFinding
from aces_ci.scans.texts import STOP_WORDS, Text, excerpt, words
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.links import Link, find_links
from aces_ci.skills.skill import Skill

MAX_TOKENS, MAX_LINES, OPENING = 5000, 500, 2000
FILLER = frozenset(
    words(
        "todo tbd fixme xxx placeholder blah bla foo bar baz asdf qwerty stuff thing things something whatever here "
        "goes insert coming soon lorem ipsum dolor sit amet consectetur adipiscing elit sed eiusmod tempor incididunt "
        "labore dolore magna aliqua enim minim veniam quis nostrud exercitation ullamco laboris nisi aliquip commodo "
        "consequat duis aute irure reprehenderit voluptate velit esse cillum fugiat nulla pariatur excepteur sint "
        "occaecat "
    )
)
# Any skill may use these, but a body of nothing else says nothing.
VAGUE = (
    "help helps helpful good well best great nice task tasks job work progress replace instructions content text "
    "add added write written later test please make sure try needed done yet under construction draft wip 待补充 待完善"
)
ENGLISH = frozenset({"the", "and", "with", "from", "of"})
TRIGGER = re.compile(r"(?i)\b(?:when|whenever|if|before|after|use[sd]?|using|trigger\w*|invoke\w*|asks?|asked|for)\b")
PLACEHOLDER = re.compile(r"[{}$*<\[]|\.\.\.|path/to|^www\.")
MISSING_RULES = {"script": "missing-script", "reference": "dead-link"}
"""By the kinds of mention that name a file."""
MENTIONS = Patterns(
    {
        "script": r"""(?m)(?:^|[\s`"'(=])(?:\./|\$\{?\w*SKILL\w*\}?/|\{baseDir\}/|<skill[\w-]*>/"""
        r"|[\w./~-]*skills/[\w-]+/)?(scripts/[\w./-]*\w\.(?:py|sh|bash|js|mjs|cjs|ts|rb|ps1|pl|R))\b",
        "reference": r"(?i)\b(?:load|read|see|consult|open|follow)[:* ]+`(?:\./)?(references/[\w./-]*\w\.md)`",
        "harness": r"\$ARGUMENTS\b|\$\{?CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PROJECT_DIR)\}?|~/\.(?:claude|codex)/skills/",
        "backslash": r"\b(?:scripts|references|assets)\\[\w-]+\.\w+",
    }
)


def check_body(skill: Skill) -> Iterator[RawFinding]:
    yield from _check_description(skill)
    yield from _check_substance(skill)
    body = skill.body
    if not re.search(r"[`|]|~~~|\n {4}|[Ee]xample|e\.g\.", body):
        yield RawFinding("no-example", skill.body_line, "The body has no code, table or example.")
    tokens, lines = len(body.encode()) // 4, body.count("\n")
    if tokens > MAX_TOKENS or lines > MAX_LINES:
        yield RawFinding("too-long", skill.body_line, f"Each use loads about {tokens:,} tokens in {lines:,} lines.")


def _check_description(skill: Skill) -> Iterator[RawFinding]:
    described = _content(skill.description)
    if _is_filler(described):
        yield at_key(skill, "filler", "description", "The description is placeholder text.")
    elif skill.description and len(set(described)) < 3:
        yield at_key(skill, "short-description", "description", "The description has under three telling words.")
    elif not _says_when(skill):
        yield at_key(skill, "no-trigger", "description", "The description does not say when to use the skill.")


def _check_substance(skill: Skill) -> Iterator[RawFinding]:
    # The opening is enough to judge by, and headings or comments alone are an outline.
    content = _content(re.sub(r"\n#.*|<!--(?s:.*?)(?:-->|\Z)", "", f"\n{skill.body}")[:OPENING])
    is_vague = 1 < len(content) < 30 and FILLER.union(words(VAGUE)).issuperset(content)
    distinct = len(set(content))
    if is_vague or _is_filler(content):
        yield RawFinding("filler", skill.body_line, "The body is mostly placeholder or repeated words.")
    elif len(content) < 2:
        yield RawFinding("empty-skill", skill.body_line, "The body has no instructions.")
    elif distinct < 15:
        yield RawFinding("thin-body", skill.body_line, f"The body has {distinct} telling words.")


def _says_when(skill: Skill) -> bool:
    if TRIGGER.search(skill.description) or ENGLISH.isdisjoint(words(skill.description)):
        return True
    return skill.explicit_only or "when_to_use" in skill.frontmatter


def _content(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOP_WORDS and not word.isdigit()]


def _is_filler(content: list[str]) -> bool:
    distinct = set(content)
    repeats_itself = len(distinct) < 15 and len(content) > 6 * len(distinct)
    return repeats_itself or sum(word in FILLER for word in content) > 0.3 * len(content)


def check_references(skill: Skill) -> Iterator[RawFinding]:
    for path in skill.contents.broken_links:
        yield RawFinding("dead-link", 1, "This symlink leads nowhere.", path, path)
    for path in skill.contents.outside_links:
        yield RawFinding("dead-link", 1, "This symlink leaves the repository, so it was not followed.", path, path)
    for key, hit in _first_mentions(skill).items():
        if hit.name not in MISSING_RULES:
            message = f"`{hit.value}` does not work in every harness or system."
            yield RawFinding("not-portable", hit.line, message, key=key)
        elif not _is_there(skill, key):
            yield RawFinding(MISSING_RULES[hit.name], hit.line, f"`{excerpt(key)}` is not in the skill.", key=key)


def _first_mentions(skill: Skill) -> dict[str, Hit]:
    """Finds the first mention of each own file, by path, and of each kind of syntax. Links have their own check."""
    linked = {link.target for link in skill.links}
    first: dict[str, Hit] = {}
    for hit in MENTIONS.find(skill.text):
        if hit.name not in MISSING_RULES:
            first.setdefault(hit.name, hit)
        elif hit.value not in linked and hit.value not in first and _is_own(skill, hit):
            first[hit.value] = hit
    return first


def _is_there(skill: Skill, path: str) -> bool:
    """Looks in the skill's folder, among the shared files that it is given, and at the repository's root."""
    return skill.locate(path).exists or path in skill.borrowed.carried or skill.tree.locate(path).kind == "file"


def _is_own(skill: Skill, path: Hit) -> bool:
    """Tells the skill's own file from one in another skill's folder, or one that is only an example."""
    before = skill.text[max(0, path.start - 200) : path.start].rpartition("\n")[2]
    folder = re.search(r"skills/([\w-]+)/$", path.whole.removesuffix(path.value))
    is_example = re.search(r"(?i)(?:\bexamples?\W{0,6}|e\.g\.,? |such as |\ban? )`(?:[^` ]*`[^`]*`)*$", before)
    return not is_example and (not folder or folder[1] == skill.folder.name)


def check_links(skill: Skill, text: Text) -> Iterator[RawFinding]:
    for link in _links_to_check(skill, text):
        target = link.target
        path = posixpath.normpath(posixpath.join(posixpath.dirname(text.path), target))
        if not (skill.locate(path).exists or skill.locate(target).exists):
            yield RawFinding("dead-link", link.line, f"`{excerpt(target)}` does not exist.", text.path, path)
        elif text.path == SKILL_FILE and path.startswith(".."):
            message = f"`{excerpt(target)}` is outside the skill, and is left behind when the folder is installed."
            yield RawFinding("not-portable", link.line, message, key=f"outside {path}")


def _links_to_check(skill: Skill, text: Text) -> list[Link]:
    """Gives the first link to each target, less those that are placeholders."""
    if text.path == SKILL_FILE:
        links = skill.links
    elif _has_links_of_its_own(text):
        links = find_links(text.text)
    else:
        return []
    first: dict[str, Link] = {}
    for link in links:
        first.setdefault(link.target, link)
    return [link for link in first.values() if re.search(r"[./]", link.target) and not PLACEHOLDER.search(link.target)]


def _has_links_of_its_own(text: Text) -> bool:
    # A template's links are meant for wherever it is copied to.
    if text.language != "markdown" or text.path.startswith(("assets/", "..")) or "template" in text.path:
        return False
    return bool(re.search(r"\]\((?!http|#)", text.text))


def check_encoding(text: Text) -> Iterator[RawFinding]:
    if text.language and text.bad_line and text.path != SKILL_FILE:
        yield RawFinding("unreadable-text", text.bad_line, "The file is not UTF-8.", text.path, text.path)


def structure_score(found: Iterable[RawFinding]) -> tuple[float, list[str]]:
    """Scores from 100 down, with a reason for each deduction. Only SKILL.md's own links and text count."""
    first: dict[str, RawFinding] = {}
    for raw in found:
        if RULES[raw.rule].points and raw.file == SKILL_FILE:
            first.setdefault(raw.rule, raw)
    costliest = sorted(first, key=lambda rule: -RULES[rule].points)
    reasons = [f"-{RULES[rule].points} {rule}: {first[rule].message}" for rule in costliest]
    return max(0, 100 - sum(RULES[rule].points for rule in first)), reasons
