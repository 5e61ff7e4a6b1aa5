"""Runs every keyless scan, and turns what they saw into findings."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from aces_ci.analysis.secrets import mask
from aces_ci.errors import UsageError
from aces_ci.redaction import MASK
from aces_ci.results.report import SEVERITIES, Finding, Scores, SkillReport
from aces_ci.scans import fields, security, structure
from aces_ci.scans.cores import in_shares
from aces_ci.scans.overlap import Neighbours, check_repeats
from aces_ci.scans.rules import RULES, Flaw, check_rule_ids, severity_of
from aces_ci.scans.texts import Text, read_texts
from aces_ci.settings import Settings, matches
from aces_ci.skills.selection import Selected, Selection
from aces_ci.skills.skill import SKILL_FILE, Skill

LINTED = ("python", "shell")
MAX_FINDINGS_PER_RULE = 50


def scan_skills(selection: Selection, settings: Settings) -> list[SkillReport]:
    """One report per selected skill, in order."""
    check_rule_ids(settings)
    present = [selected for selected in selection.skills if selected.status != "removed"]
    found = iter(in_shares(partial(_examine, Neighbours(selection.catalog() if present else []), settings), present))
    return [
        _report(one, *(([], []) if one.status == "removed" else next(found)), settings.for_skill(one.skill.path))
        for one in selection.skills
    ]


def _examine(
    neighbours: Neighbours, settings: Settings, selected: Sequence[Selected]
) -> list[tuple[list[Flaw], list[Flaw]]]:
    """The flaws of each skill, and those of its previous version."""
    versions = [(version, one.skill.path) for one in selected for version in (one.skill, one.previous)]
    scripts = [_scripts(version) if version else [] for version, _ in versions]
    with _linting([script for texts in scripts for script in texts]) as lint_flaws:
        flaws = [
            [*_flaws(version, settings.for_skill(path)), *neighbours.check(version, path)] if version else []
            for version, path in versions
        ]
        for found, texts in zip(flaws, scripts, strict=True):
            found += (flaw for script in texts for flaw in lint_flaws(script))
    return list(zip(flaws[::2], flaws[1::2], strict=True))


def _linting(scripts: list[Text]) -> AbstractContextManager[Callable[[Text], Iterable[Flaw]]]:
    if not scripts:  # most skills have none
        return nullcontext(lambda _: ())
    from aces_ci.scans.linters import linting

    return linting(scripts)


def _scripts(skill: Skill) -> list[Text]:
    with suppress(UsageError, OSError):  # `_flaws` reports it.
        texts = read_texts(skill, LINTED)
        return [text for text in texts if text.given and len(text.text) <= security.MAX_SCRIPT_CHARACTERS]
    return []


def _flaws(skill: Skill, settings: Settings) -> Iterator[Flaw]:
    yield from fields.check_fields(skill)
    if not skill.text and skill.problem and skill.problem.kind != "no_frontmatter":
        return
    try:
        if not skill.problem:
            yield from structure.check_body(skill)
            yield from fields.check_house_rules(skill, settings.house_rules)
        yield from check_repeats(skill)
        yield from structure.check_references(skill)
        yield from security.check_powers(skill)
        dead: dict[str, Flaw] = {}
        for text in sorted(read_texts(skill), key=lambda text: text.path == SKILL_FILE):
            yield from security.check_text(text)
            if text.given and text.language == "markdown":
                dead |= {flaw.key: flaw for flaw in structure.check_links(skill, text)}
            if text.given and text.language and text.bad_line and text.path != SKILL_FILE:
                yield Flaw("unreadable-text", text.bad_line, "The file is not UTF-8.", text.path, text.path)
        yield from dead.values()  # Once for each target, in SKILL.md if it is there.
        yield from structure.check_evals(skill, settings)
    except (UsageError, OSError) as error:
        yield Flaw("unscannable", 1, str(error).removeprefix(f"{skill.path}: "))
    except Exception as error:  # One skill must not stop the others, nor pass unscanned.
        message = f"The scan of this skill failed with {type(error).__name__}."
        yield Flaw("unscannable", 1, message, fix="This is a bug in aces-ci; please report it.")


def _report(selected: Selected, flaws: list[Flaw], earlier: list[Flaw], settings: Settings) -> SkillReport:
    skill, previous = selected.skill, selected.previous
    moved_from = previous.path if previous and previous.path != skill.path else None
    report = SkillReport(path=skill.path, name=mask(skill.name), status=selected.status, moved_from=moved_from)
    if selected.status == "removed":
        return report
    if previous and settings.house_rules.version_bump:
        with suppress(UsageError):
            flaws += fields.check_version_bump(skill, previous)

    score, reasons = structure.structure_score(_counted(flaws, skill, settings))
    report.scores = Scores(structure=score, structure_reasons=reasons)

    debt = Counter(map(_fingerprint, earlier))
    found = []
    # Of several equal flaws, the one that has not moved to another file is the old one.
    places = {(_fingerprint(flaw), flaw.file) for flaw in earlier}
    for flaw in sorted(flaws, key=lambda flaw: (_fingerprint(flaw), flaw.file) not in places):
        debt[_fingerprint(flaw)] -= 1
        # What could not be scanned before may have changed unseen, so it is never old.
        is_new = debt[_fingerprint(flaw)] < 0 or flaw.rule == "unscannable"
        found.append(to_finding(flaw, skill, settings, new=is_new))
    # A skill that does not load is blocked for that, and a second error would only repeat it.
    if score < settings.min_structure_score and not any(_stops_loading(finding) for finding in found):
        is_worse = not previous or score < structure.structure_score(_counted(earlier, skill, settings))[0]
        message = f"The structure score is {score:g}, under the minimum of {settings.min_structure_score:g}."
        found.append(to_finding(Flaw("low-structure-score", 1, message), skill, settings, new=is_worse))
    report.findings = _shortlist(finding for finding in found if finding)
    _hide({flaw.key for flaw in flaws if flaw.rule in ("secret", "possible-secret")}, report)
    return report


def _hide(secrets: set[str], report: SkillReport) -> None:
    """A secret can turn up again where nothing marks it as one: in a name, a link or a linter's message."""
    for secret in sorted(secrets, key=len, reverse=True):
        report.name = report.name.replace(secret, MASK)
        report.scores.structure_reasons = [reason.replace(secret, MASK) for reason in report.scores.structure_reasons]
        for finding in (one for one in report.findings if secret in one.message or secret in one.fix):
            finding.message, finding.fix = finding.message.replace(secret, MASK), finding.fix.replace(secret, MASK)


def to_finding(flaw: Flaw, skill: Skill, settings: Settings, *, new: bool) -> Finding | None:
    """None where the rule is off."""
    if not (severity := severity_of(flaw.rule, settings)):
        return None
    return Finding(
        rule=flaw.rule,
        severity=severity,
        file=posixpath.normpath(posixpath.join(skill.path, flaw.file)),
        line=flaw.line,
        message=flaw.message,
        fix=flaw.fix or RULES[flaw.rule].fix,
        new=new,
        suppressed=_suppression(flaw, skill, settings),
    )


def _suppression(flaw: Flaw, skill: Skill, settings: Settings) -> str | None:
    """Its `files` may be written from the repository's root or from the skill's folder."""
    for one in settings.suppress:
        paths = (posixpath.normpath(posixpath.join(skill.path, flaw.file)), flaw.file)
        if one.rule == flaw.rule and any(matches(one.files, path) for path in paths):
            return one.reason
    return None


def _counted(flaws: list[Flaw], skill: Skill, settings: Settings) -> Iterator[Flaw]:
    return (flaw for flaw in flaws if severity_of(flaw.rule, settings) and not _suppression(flaw, skill, settings))


def _fingerprint(flaw: Flaw) -> tuple[str, str]:
    return flaw.rule, flaw.key


def _stops_loading(finding: Finding | None) -> bool:
    return finding is not None and finding.blocks and RULES[finding.rule].group == "loading"


def _shortlist(findings: Iterable[Finding]) -> list[Finding]:
    """Worst first. A rule that fires without end keeps its first findings, and those that block come first."""
    rank = SEVERITIES.index
    counts: Counter[str] = Counter()
    kept: dict[str, Finding] = {}
    shown = []
    for one in sorted(findings, key=lambda f: (not f.blocks, rank(f.severity), not f.new, f.file, f.line, f.rule)):
        counts[one.rule] += 1
        if counts[one.rule] <= MAX_FINDINGS_PER_RULE:
            shown.append(one)
            kept[one.rule] = one
    for rule, last in kept.items():
        if counts[rule] > MAX_FINDINGS_PER_RULE:
            last.message += f" ({counts[rule] - MAX_FINDINGS_PER_RULE:,} more of this rule are not listed.)"
    return shown
