"""The body of SKILL.md, the files it points at, and the structure score."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from aces_ci.analysis.patterns import Hit, Patterns
from aces_ci.scans.fields import at_key
from aces_ci.scans.rules import RULES, RawFinding
from aces_ci.scans.texts import STOP_WORDS, Text, excerpt, words
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.links import find_links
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
    body, line = skill.body, skill.body_line
    described = _content(skill.description)
    if _is_filler(described):
        yield at_key(skill, "filler", "description", "The description is placeholder text.")
    elif skill.description and len(set(described)) < 3:
        yield at_key(skill, "short-description", "description", "The description has under three telling words.")
    elif not _says_when(skill):
        yield at_key(skill, "no-trigger", "description", "The description does not say when to use the skill.")

    # The opening is enough to judge by, and headings or comments alone are an outline.
    content = _content(re.sub(r"\n#.*|<!--(?s:.*?)(?:-->|\Z)", "", f"\n{body}")[:OPENING])
    if _is_filler(content) or (1 < len(content) < 30 and FILLER.union(words(VAGUE)).issuperset(content)):
        yield RawFinding("filler", line, "The body is mostly placeholder or repeated words.")
    elif len(content) < 2:
        yield RawFinding("empty-skill", line, "The body has no instructions.")
    elif (distinct := len(set(content))) < 15:
        yield RawFinding("thin-body", line, f"The body has {distinct} telling words.")
    if not re.search(r"[`|]|~~~|\n {4}|[Ee]xample|e\.g\.", body):
        yield RawFinding("no-example", line, "The body has no code, table or example.")
    tokens, lines = len(body.encode()) // 4, body.count("\n")
    if tokens > MAX_TOKENS or lines > MAX_LINES:
        yield RawFinding("too-long", line, f"Each use loads about {tokens:,} tokens in {lines:,} lines.")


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
    seen = {link.target for link in skill.links}
    for hit in MENTIONS.find(skill.text):
        is_file = hit.name in ("script", "reference")
        key = hit.value if is_file else hit.name
        if key in seen or (is_file and not _is_own(skill, hit)):
            continue
        seen.add(key)
        if not is_file:
            yield RawFinding(
                "not-portable", hit.line, f"`{hit.value}` does not work in every harness or system.", key=key
            )
        elif not (_exists(skill, key) or skill.tree.locate(key)[1] == "file"):
            rule = "missing-script" if hit.name == "script" else "dead-link"
            yield RawFinding(rule, hit.line, f"`{excerpt(key)}` is not in the skill.", key=key)


def _is_own(skill: Skill, path: Hit) -> bool:
    """Not one in another skill's folder, or one that is only named as an example."""
    before = skill.text[max(0, path.start - 200) : path.start].rpartition("\n")[2]
    folder = re.search(r"skills/([\w-]+)/$", path.whole.removesuffix(path.value))
    is_example = re.search(r"(?i)(?:\bexamples?\W{0,6}|e\.g\.,? |such as |\ban? )`(?:[^` ]*`[^`]*`)*$", before)
    return not is_example and (not folder or folder[1] == skill.folder.name)


def check_links(skill: Skill, text: Text) -> Iterator[RawFinding]:
    is_main = text.path == SKILL_FILE
    if text.language != "markdown":
        return
    # A template's links are meant for wherever it is copied to.
    if not is_main and (
        text.path.startswith(("assets/", ".."))
        or "template" in text.path
        or not re.search(r"\]\((?!http|#)", text.text)
    ):
        return
    first = {link.target: link for link in reversed(skill.links if is_main else find_links(text.text))}
    for target, link in reversed(first.items()):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(text.path), target))
        if not re.search(r"[./]", target) or re.search(r"[{}$*<\[]|\.\.\.|path/to|^www\.", target):
            continue
        if not (_exists(skill, path) or _exists(skill, target)):
            yield RawFinding("dead-link", link.line, f"`{excerpt(target)}` does not exist.", text.path, path)
        elif is_main and path.startswith(".."):
            message = f"`{excerpt(target)}` is outside the skill, and is left behind when the folder is installed."
            yield RawFinding("not-portable", link.line, message, key=f"outside {path}")


def _exists(skill: Skill, path: str) -> bool:
    return skill.tree.locate(posixpath.join(skill.location, path))[1] in ("file", "folder")


def check_encoding(text: Text) -> Iterator[RawFinding]:
    if text.language and text.bad_line and text.path != SKILL_FILE:
        yield RawFinding("unreadable-text", text.bad_line, "The file is not UTF-8.", text.path, text.path)


def structure_score(flaws: Iterable[RawFinding]) -> tuple[float, list[str]]:
    """From 100 down, with a reason for each deduction. Only SKILL.md's own links and text count."""
    first: dict[str, RawFinding] = {}
    for flaw in flaws:
        if RULES[flaw.rule].points and flaw.file == SKILL_FILE:
            first.setdefault(flaw.rule, flaw)
    costs = sorted(((RULES[rule].points, flaw) for rule, flaw in first.items()), key=lambda cost: -cost[0])
    reasons = [f"-{points} {flaw.rule}: {flaw.message}" for points, flaw in costs]
    return max(0, 100 - sum(points for points, _ in costs)), reasons
