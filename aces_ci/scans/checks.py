"""Runs every rule that needs only one version of one skill."""

from collections.abc import Iterator

from aces_ci.errors import UsageError
from aces_ci.scans import fields, security, structure
from aces_ci.scans.overlap import check_repeats
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.suites import outside_texts, read_suite
from aces_ci.scans.texts import read_texts
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.skill import Skill


def check_skill(skill: Skill) -> Iterator[RawFinding]:
    """Yields what the rules see. A skill that cannot be scanned stops no other, and does not pass."""
    yield from fields.check_fields(skill)
    if not skill.text and skill.problem and skill.problem.kind != "no_frontmatter":
        return
    try:
        yield from _check_document(skill)
        yield from _check_files(skill)
        yield from _check_evals(skill)
    except (UsageError, OSError) as error:
        yield RawFinding("unscannable", 1, str(error).removeprefix(f"{skill.path}: "))
    except Exception as error:
        message = f"The scan of this skill failed with {type(error).__name__}."
        yield RawFinding("unscannable", 1, message, fix="This is a bug in aces-ci; please report it.")


def _check_document(skill: Skill) -> Iterator[RawFinding]:
    if not skill.problem:
        yield from structure.check_body(skill)
        yield from fields.check_house_rules(skill, skill.settings.house_rules)
    yield from check_repeats(skill)
    yield from structure.check_references(skill)
    yield from security.check_powers(skill)


def _check_files(skill: Skill) -> Iterator[RawFinding]:
    links: dict[str, RawFinding] = {}
    # SKILL.md comes last, so that a target that several files link to is reported there.
    for text in sorted(read_texts(skill), key=lambda text: text.path == SKILL_FILE):
        yield from security.check_text(text)
        if text.given:
            links |= {raw.key: raw for raw in structure.check_links(skill, text)}
            yield from structure.check_encoding(text)
    yield from links.values()


def _check_evals(skill: Skill) -> Iterator[RawFinding]:
    suite, found = read_suite(skill)
    yield from found
    for text in outside_texts(skill, suite):
        yield from security.check_secrets(text)
