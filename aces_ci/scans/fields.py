"""Frontmatter: what stops a skill from loading, what the spec asks, and a team's own rules."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from aces_ci.analysis.secrets import mask
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.texts import excerpt, prose
from aces_ci.settings import HouseRules
from aces_ci.skills.skill import Skill

SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
HARNESS_KEYS = (
    *("when_to_use", "argument-hint", "arguments", "disallowed-tools", "paths", "disable-model-invocation"),
    *("user-invocable", "background", "model", "effort", "context", "agent", "hooks", "shell"),
)
# Each is one letter from a known key, and means something else.
OTHER_WORDS = ("mode", "path", "agents", "models", "content")
LONGEST = {"description": 1024, "compatibility": 500}
PROBLEM_RULES = {
    "not_utf8": "not-utf8",
    "no_frontmatter": "missing-frontmatter",
    "unclosed_frontmatter": "missing-frontmatter",
    "invalid_yaml": "invalid-yaml",
}


def check_fields(skill: Skill) -> Iterator[RawFinding]:
    if problem := skill.problem:
        fix = f"Write:\n{mask(problem.corrected)[:2000]}" if problem.corrected else ""
        rule = PROBLEM_RULES.get(problem.kind, "unscannable")
        yield RawFinding(rule, problem.line, problem.message, key=problem.kind, fix=fix)
        return
    if not skill.description:
        state = "is not text" if skill.frontmatter.get("description") else "is missing or empty"
        yield at_key(
            skill, "missing-description", "description", f"`description` {state}, so harnesses skip the skill."
        )
    yield from _name(skill)
    yield from _keys(skill)
    for key, value in skill.frontmatter.items():
        if isinstance(value, str) and key in LONGEST and (length := len(value.strip())) > LONGEST[key]:
            message = f"`{key}` has {length:,} characters, and the spec allows {LONGEST[key]:,}."
            yield at_key(skill, "field-too-long", key, message)
        if form := _expected_form(key, value):
            yield at_key(skill, "field-type", key, f"The spec has `{key}` as {form}.")


def at_key(skill: Skill, rule: str, key: str, message: str, fix: str = "") -> RawFinding:
    return RawFinding(rule, skill.document.key_lines.get(key, 1), message, key=key, fix=fix)


def _name(skill: Skill) -> Iterator[RawFinding]:
    written = skill.frontmatter.get("name")
    if written in (None, ""):
        yield at_key(
            skill, "missing-name", "name", "There is no `name`. Only some harnesses fall back on the folder's."
        )
        return
    name, folder = (unicodedata.normalize("NFKC", str(text).strip()) for text in (written, skill.folder.name))
    well_formed = all(name.split("-")) and all(c == "-" or unicodedata.category(c)[0] in "LMN" for c in name)
    if not (isinstance(written, str) and well_formed and name == name.lower() and len(name) <= 64):
        message = f"`{excerpt(name)}` is not 1 to 64 lowercase letters, digits and single hyphens."
        yield at_key(skill, "invalid-name", "name", message)
    # A repository's own folder has whatever name it was cloned under.
    elif name != folder and (skill.location or not (skill.tree.checkout / ".git").exists()):
        yield at_key(skill, "name-mismatch", "name", f"The name is `{name}`, and the folder is `{folder}`.")


def _keys(skill: Skill) -> Iterator[RawFinding]:
    for key in skill.frontmatter:
        if key in SPEC_KEYS:
            continue
        if key in HARNESS_KEYS:
            yield at_key(skill, "harness-key", key, f"`{key}` is outside the spec, so some harnesses ignore it.")
        elif meant := next((known for known in (*SPEC_KEYS, *HARNESS_KEYS) if _nearly(key, known)), None):
            yield at_key(skill, "misspelt-key", key, f"Harnesses ignore `{key}`.", f"Write `{meant}`.")
        else:
            yield at_key(skill, "unknown-key", key, f"`{excerpt(key)}` is outside the spec.")


def _nearly(key: str, known: str) -> bool:
    """But for case and separators, one letter is added, lost or changed, or two are swapped."""
    one, other = (text.lower().replace("-", "").replace("_", "") for text in (key, known))
    if key in OTHER_WORDS or abs(len(one) - len(other)) > 1:
        return False
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    swapped = one[1::-1] + one[2:]
    return other in (one[1:], swapped) or one == other[1:] or (one[1:] == other[1:] and len(known) > 5)


def _expected_form(key: str, value: Any) -> str | None:
    if key == "metadata":
        is_plain = isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
        return None if is_plain else "a map from text to text"
    if key == "allowed-tools":
        is_spaced = isinstance(value, str) and "," not in re.sub(r"\([^()]*\)", "", value)
        return None if is_spaced else "one line of tools with spaces between them"
    if key in ("license", "compatibility") and not (isinstance(value, str) and value.strip()):
        return "text that is not empty"
    return None


def check_house_rules(skill: Skill, house: HouseRules) -> Iterator[RawFinding]:
    for key, required in (("author", house.author), ("tags", house.tags)):
        if required and not _metadata(skill, key):
            yield at_key(skill, f"house-{key}", "metadata", f"There is no `metadata.{key}`.")
    licences = (path for path in skill.files if re.match("(?i)licen[cs]e|copying", path))
    if house.license and not (skill.frontmatter.get("license") or any(licences)):
        yield RawFinding("house-license", 1, "There is no `license` field or licence file.")
    for section in house.sections:
        headings = (line.strip("# \t").casefold() for line in prose(skill.body).split("\n") if line.startswith("#"))
        if section.strip("# ").casefold() not in headings:
            yield RawFinding("house-sections", skill.body_line, f"There is no `{section}` heading.", key=section)


def check_version_bump(skill: Skill, previous: Skill) -> Iterator[RawFinding]:
    """A move, or an edit to the evals alone, is no new version."""
    if skill.bundle.files != previous.bundle.files and _version(skill) <= _version(previous):
        now, before = (excerpt(str(_metadata(one, "version") or "missing")) for one in (skill, previous))
        message = f"The skill changed, but its version is {now}, and was {before}."
        yield at_key(skill, "house-version-bump", "metadata", message)


def _metadata(skill: Skill, key: str) -> Any:
    metadata = skill.frontmatter.get("metadata")
    return (metadata.get(key) if isinstance(metadata, dict) else None) or skill.frontmatter.get(key)


def _version(skill: Skill) -> tuple[list[int], bool, list[int]]:
    """Ordered as releases are: 1.9 < 1.10-rc1 < 1.10 = 1.10.0."""
    version = str(_metadata(skill, "version") or "")[:100].partition("+")[0]
    parts = re.fullmatch(r"(?s)\D*((?:\d+[.-]?)*+)(.*)", version)
    release, early = ([int(number) for number in re.findall(r"\d+", parts[at])] if parts else [] for at in (1, 2))
    return [*release, 0, 0, 0][:4] if release else [], not (parts and parts[2]), early
