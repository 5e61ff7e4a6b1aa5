"""Runs every keyless scan, and reports which findings are new."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aces_ci.analysis.secrets import mask
from aces_ci.errors import UsageError
from aces_ci.redaction import MASK
from aces_ci.results.report import SEVERITIES, Finding, Scores, SkillReport
from aces_ci.scans.checks import check_skill
from aces_ci.scans.fields import check_version_bump
from aces_ci.scans.findings import in_force, to_finding
from aces_ci.scans.linters import linting, scripts_of
from aces_ci.scans.overlap import Neighbours
from aces_ci.scans.pool import in_shares
from aces_ci.scans.rules import RULES, SECRET_RULES, RawFinding, check_rule_ids
from aces_ci.scans.structure import structure_score
from aces_ci.scans.texts import every_file
from aces_ci.settings import Settings
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.selection import Selected, Selection
from aces_ci.skills.skill import Skill

MAX_FINDINGS_PER_RULE = 50


class Seen(NamedTuple):
    """What the rules saw in a skill and in its previous version."""

    now: list[RawFinding]
    before: list[RawFinding]


def scan_skills(selection: Selection, settings: Settings) -> list[SkillReport]:
    """Gives one report per selected skill, in order."""
    check_rule_ids(settings)
    present = [selected for selected in selection.skills if selected.status != "removed"]
    neighbours = Neighbours(selection.catalog() if present else [])
    seen = iter(in_shares(partial(_examine, neighbours), present))
    return [
        _removal(selected) if selected.status == "removed" else _report(selected, next(seen))
        for selected in selection.skills
    ]


def _examine(neighbours: Neighbours, selected: Sequence[Selected]) -> list[Seen]:
    # A previous version is compared with the others as if it stood where the skill is now.
    paths = {version: one.skill.path for one in selected for version in (one.skill, one.previous) if version}
    scripts = {version: scripts_of(version) for version in paths}
    found: dict[Skill | None, list[RawFinding]] = {None: []}
    with linting(scripts.values()) as lint_findings:
        for version, path in paths.items():
            found[version] = [*check_skill(version), *neighbours.check(version, path)]
        for version in paths:
            found[version] += lint_findings(scripts[version])
    return [Seen(found[one.skill], found[one.previous]) for one in selected]


def _removal(selected: Selected) -> SkillReport:
    return SkillReport(path=selected.skill.path, name=mask(selected.skill.name), status="removed")


def _report(selected: Selected, seen: Seen) -> SkillReport:
    skill = selected.skill
    now = [*seen.now, *_version_findings(selected)]
    findings = list(_findings(selected, now, seen.before))
    score, reasons = _score(skill, now)
    # A skill that does not load is blocked for that, and a second error would only repeat it.
    if not any(map(_stops_loading, findings)) and (low_score := _low_score(selected, score, seen.before)):
        findings.append(low_score)
    secrets = _secrets(now)
    return SkillReport(
        path=skill.path,
        name=_without(secrets, mask(skill.name)),
        status=selected.status,
        moved_from=selected.moved_from,
        scores=Scores(structure=score, structure_reasons=[_without(secrets, reason) for reason in reasons]),
        findings=[_finding_without(secrets, finding) for finding in _shortlist(findings)],
    )


def _version_findings(selected: Selected) -> list[RawFinding]:
    if selected.previous and selected.skill.settings.house_rules.version_bump:
        with suppress(UsageError):  # A skill past the limits is reported as that.
            return list(check_version_bump(selected.skill, selected.previous))
    return []


def _findings(selected: Selected, now: list[RawFinding], before: list[RawFinding]) -> Iterator[Finding]:
    """Marks as old as many of each finding as the previous version had."""
    debt = Counter(raw.fingerprint for raw in before)
    places = {(raw.fingerprint, raw.file) for raw in before}
    # Of several equal findings, the one that has not moved to another file is the old one.
    for raw in sorted(now, key=lambda raw: (raw.fingerprint, raw.file) not in places):
        debt[raw.fingerprint] -= 1
        is_new = debt[raw.fingerprint] < 0 or _may_have_changed_unseen(raw, selected)
        if finding := to_finding(raw, selected.skill, new=is_new):
            yield finding


def _may_have_changed_unseen(raw: RawFinding, selected: Selected) -> bool:
    """Tells whether this is something unscannable, other than a file that is byte for byte as it was."""
    if raw.rule != "unscannable":
        return False
    if raw.file == SKILL_FILE or not selected.previous:
        return True
    try:
        before = every_file(selected.previous).get(raw.file)
        return before is None or before != every_file(selected.skill).get(raw.file)
    except UsageError:
        return True


def _score(skill: Skill, found: list[RawFinding]) -> tuple[float, list[str]]:
    return structure_score(raw for raw in found if in_force(raw, skill))


def _low_score(selected: Selected, score: float, before: list[RawFinding]) -> Finding | None:
    skill = selected.skill
    minimum = skill.settings.min_structure_score
    if score >= minimum:
        return None
    score_before, _ = _score(skill, before)
    is_worse = not selected.previous or score < score_before
    message = f"The structure score is {score:g}, under the minimum of {minimum:g}."
    return to_finding(RawFinding("low-structure-score", 1, message), skill, new=is_worse)


def _stops_loading(finding: Finding) -> bool:
    return finding.blocks and RULES[finding.rule].group == "loading"


def _secrets(found: list[RawFinding]) -> list[str]:
    """Lists them longest first. One can turn up again where nothing marks it: in a name, a link or a lint message."""
    return sorted({raw.key for raw in found if raw.rule in SECRET_RULES}, key=len, reverse=True)


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def _finding_without(secrets: list[str], finding: Finding) -> Finding:
    if not secrets:
        return finding
    texts = {"message": _without(secrets, finding.message), "fix": _without(secrets, finding.fix)}
    return finding.model_copy(update=texts)


def _shortlist(findings: Iterable[Finding]) -> list[Finding]:
    """Sorts them worst first, and keeps only the first findings of a rule that fires without end."""
    ranked = sorted(findings, key=_rank)
    totals = Counter(finding.rule for finding in ranked)
    counts: dict[str, int] = defaultdict(int)
    shown = []
    for finding in ranked:
        counts[finding.rule] += 1
        left_out = totals[finding.rule] - MAX_FINDINGS_PER_RULE
        if counts[finding.rule] == MAX_FINDINGS_PER_RULE and left_out:
            message = f"{finding.message} ({left_out:,} more of this rule are not listed.)"
            shown.append(finding.model_copy(update={"message": message}))
        elif counts[finding.rule] <= MAX_FINDINGS_PER_RULE:
            shown.append(finding)
    return shown


def _rank(finding: Finding) -> tuple[bool, int, bool, str, int, str]:
    severity = SEVERITIES.index(finding.severity)
    return not finding.blocks, severity, not finding.new, finding.file, finding.line, finding.rule
