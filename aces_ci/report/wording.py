"""How verdicts and numbers are put into words, the same in every form."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from aces_ci.results.report import SEVERITIES, Finding, Interval, Lift, LiveResult, Report, SkillReport
from aces_ci.results.trial import Usage

NOTHING = "-"
ARMS = {"with_skill": "with skill", "baseline": "baseline", "previous": "previous version"}

Tone = Literal["good", "bad", "warn", "quiet"]


class State(NamedTuple):
    label: str
    icon: str
    tone: Tone
    one: str
    """Follows "1 skill"."""
    many: str


# Worst first. Only a measured pass is green.
STATES = {
    "error": State("error", "⚠️", "warn", "could not be evaluated", "could not be evaluated"),
    "failed_live": State("fail", "❌", "bad", "failed a live run", "failed a live run"),
    "fail": State("fail", "❌", "bad", "failed", "failed"),
    "scan_errors": State("scan errors", "❌", "bad", "has scan errors", "have scan errors"),
    "inconclusive": State("inconclusive", "❓", "warn", "has an inconclusive lift", "have an inconclusive lift"),
    "needs_live": State("needs a live run", "❌", "bad", "needs a live run", "need a live run"),
    "pass": State("pass", "✅", "good", "passed a live run", "passed a live run"),
    "waived": State("waived", "⚪", "quiet", "was waived", "were waived"),
    "not_measured": State("not measured", "⚪", "quiet", "was not measured", "were not measured"),
    "scans_only": State("scans only", "⚪", "quiet", "had scans only", "had scans only"),
    "removed": State("removed", "⚪", "quiet", "was removed", "were removed"),
}


def state(skill: SkillReport) -> State:
    if skill.verdict == "fail" and any(result.verdict == "fail" for result in skill.live):
        return STATES["failed_live"]
    if skill.verdict != "error" and any(finding.blocks for finding in skill.findings):
        return STATES["scan_errors"]
    return STATES["needs_live" if skill.blocks and skill.verdict in ("scans_only", "not_measured") else skill.verdict]


def overall(report: Report) -> State:
    if report.verdict != "pass":
        return STATES[report.verdict]
    verdicts = {skill.verdict for skill in report.skills} - {"removed"}
    return STATES["pass" if verdicts == {"pass"} else "scans_only"]


def headline(report: Report) -> str:
    """Whether anything blocks, and why. Plain text that quotes nothing from a skill."""
    if not report.blocks:
        if report.skills and all(skill.verdict == "scans_only" for skill in report.skills):
            return f"Nothing blocks (scans only): {count(len(report.skills), 'skill')} scanned, lift not measured"
        return f"Nothing blocks: {tally(report.skills) or 'no skill to check'}"
    blocking = [skill for skill in report.skills if skill.blocks]
    return f"Blocked: {tally(blocking) or 'the run could not be evaluated'}"


def tally(skills: Iterable[SkillReport]) -> str:
    counts = Counter(map(state, skills))
    found = [(counts[each], each) for each in STATES.values() if counts[each]]
    return ", ".join(
        f"{f'{n:,}' if index else count(n, 'skill')} {each.one if n == 1 else each.many}"
        for index, (n, each) in enumerate(found)
    )


def worst_first(skills: Iterable[SkillReport]) -> list[SkillReport]:
    order = list(STATES.values())
    return sorted(skills, key=lambda skill: (not skill.blocks, order.index(state(skill))))


def reasons(skill: SkillReport) -> list[str]:
    """The skill's own, then those of its live results. Where it blocks, what passed is beside the point."""
    return skill.reasons + [
        f"{setup(result)}: {reason}" if len(skill.live) > 1 else reason
        for result in skill.live
        if not (skill.blocks and result.verdict == "pass")
        for reason in result.reasons
    ]


def setup(result: LiveResult) -> str:
    group = f", {len(result.neighbours) + 1} visible" if result.workspace == "group" else ""
    return f"{result.agent}, {result.model}{group}"


def lifts(result: LiveResult) -> dict[str, Lift]:
    """What an unfinished run measured is not a result."""
    return {} if result.verdict == "error" else result.lift


def gate_lift(result: LiveResult) -> Lift | None:
    return lifts(result).get(result.gate_metric)


def against(lift: Interval, threshold: float) -> str:
    side = "above" if lift.low > threshold else "below" if lift.high < threshold else "spans"
    return f"{side} {threshold:g}"


def new_findings(skill: SkillReport) -> list[Finding]:
    found = (finding for finding in skill.findings if finding.new and finding.suppressed is None)
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))


def finding_counts(findings: list[Finding]) -> str:
    kinds = Counter("suppressed" if f.suppressed is not None else f.severity if f.new else "old" for f in findings)
    parts = [count(kinds[severity], severity) for severity in SEVERITIES if kinds[severity]]
    parts += [f"{kinds['old']:,} from before this change"] * bool(kinds["old"])
    parts += [f"{kinds['suppressed']:,} suppressed"] * bool(kinds["suppressed"])
    return ", ".join(parts) or "none"


def run_notes(report: Report) -> list[str]:
    skipped = Counter(skill.scores.rubric_not_run for skill in report.skills if skill.scores.rubric_not_run)
    notes = report.notes + [
        f"Rubric not run{'' if n == len(report.skills) else ' for ' + count(n, 'skill')}: {why}"
        for why, n in skipped.items()
    ]
    if report.catalog and sum(bool(skill.live) for skill in report.skills) > 1:
        notes.append(f"Mean lift over the measured skills: {estimate(report.catalog)}.")
    return notes


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def signed(value: float) -> str:
    return f"{value:+.2f}" if round(value, 2) else "0.00"


def bounds(interval: Interval | None) -> str:
    return f"{signed(interval.low)} to {signed(interval.high)}" if interval else NOTHING


def estimate(interval: Interval | None) -> str:
    return f"{signed(interval.mean)} ({bounds(interval)})" if interval else NOTHING


def score(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.0f}"


def dollars(amount: float | None) -> str:
    return NOTHING if amount is None else f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def cost(spent: Usage) -> str:
    """Tokens stand in where the model's prices are not known."""
    if spent.cost_usd is not None:
        return dollars(spent.cost_usd)
    return count(spent.tokens, "token") if spent.tokens else NOTHING


def age(seconds: float) -> str:
    unit, size = ("day", 86_400) if seconds >= 86_400 else ("hour", 3600) if seconds >= 3600 else ("minute", 60)
    return count(max(1, round(seconds / size)), unit)
