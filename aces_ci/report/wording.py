"""How verdicts and numbers are put into words, the same in every form."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from aces_ci.report.escape import clip, one_line
from aces_ci.results.report import SEVERITIES, Finding, Interval, Lift, LiveResult, Report, SkillReport
from aces_ci.results.trial import Arm, Usage

NOTHING = "-"
NO_WORSE = "no worse than before"
MOST_NAMED = 3
LONGEST_NAME = 64
MINUTE, HOUR, DAY = 60, 3600, 86_400
ARMS: dict[Arm, str] = {"with_skill": "with skill", "baseline": "baseline", "previous": "previous version"}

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
    "worse": State("worse than before", "❌", "bad", "is worse than before", "are worse than before"),
    "failed_live": State("fail", "❌", "bad", "failed a live run", "failed a live run"),
    "fail": State("fail", "❌", "bad", "failed", "failed"),
    "scan_errors": State("scan errors", "❌", "bad", "has scan errors", "have scan errors"),
    "maybe_worse": State("may be worse", "❓", "warn", "may be worse than before", "may be worse than before"),
    "inconclusive": State("inconclusive", "❓", "warn", "has an inconclusive lift", "have an inconclusive lift"),
    "needs_live": State("needs a live run", "❌", "bad", "needs a live run", "need a live run"),
    "pass": State("pass", "✅", "good", "passed a live run", "passed a live run"),
    "no_worse": State(NO_WORSE, "⚪", "quiet", f"is {NO_WORSE}", f"are {NO_WORSE}"),
    "waived": State("waived", "⚪", "quiet", "was waived", "were waived"),
    "triggers_only": State("triggers only", "⚪", "quiet", "had only its triggers tested", "had only triggers tested"),
    "not_measured": State("not measured", "⚪", "quiet", "was not measured", "were not measured"),
    "scans_only": State("scans only", "⚪", "quiet", "had scans only", "had scans only"),
    "unnoticeable": State(
        "same to agents",
        "⚪",
        "quiet",
        "has no change that an agent can notice",
        "have no change that an agent can notice",
    ),
    "plugin": State("plugin, scanned", "⚪", "quiet", "was scanned", "were scanned"),
    "removed": State("removed", "⚪", "quiet", "was removed", "were removed"),
}


def state(skill: SkillReport) -> State:
    """Chooses the label that best explains a skill's verdict."""
    if special := _harmless_state(skill) or _live_cause(skill):
        return special
    if skill.verdict != "error" and any(finding.blocks for finding in skill.findings):
        return STATES["scan_errors"]
    if skill.blocks and skill.verdict in ("scans_only", "not_measured"):
        return STATES["needs_live"]
    return _plain_state(skill)


def _plain_state(skill: SkillReport) -> State:
    is_scanned_plugin = skill.kind == "plugin" and skill.verdict == "scans_only"
    return STATES["plugin" if is_scanned_plugin else skill.verdict]


def _harmless_state(skill: SkillReport) -> State | None:
    """Says why a skill that did not pass does not block either, where its verdict alone would not."""
    if _is_excused(skill):
        return STATES["no_worse"]
    if is_unnoticeable(skill):
        return STATES["unnoticeable"]
    if skill.verdict == "not_measured" and not skill.blocks and any(map(tests_only_triggers, skill.live)):
        return STATES["triggers_only"]
    return None


def tests_only_triggers(result: LiveResult) -> bool:
    return result.verdict == "not_measured" and result.routing is not None


def is_unnoticeable(skill: SkillReport) -> bool:
    """Tells whether no agent can notice the change. No other skill gets a reason for passing on scans alone."""
    return skill.verdict == "scans_only" and not skill.blocks and bool(skill.reasons)


def _live_cause(skill: SkillReport) -> State | None:
    """Names what went wrong in the live runs that gave a skill its verdict, if one failed or saw a drop."""
    deciding = [result for result in skill.live if result.verdict == skill.verdict and result.blocks == skill.blocks]
    for result in deciding:
        if drop := drop_state(result):
            return drop
    return STATES["failed_live"] if deciding and skill.verdict == "fail" else None


def drop_state(result: LiveResult) -> State | None:
    """Says so where an edit did not pass because it scores less than the previous version."""
    if not result.change or result.no_worse:
        return None
    if result.verdict == "fail" and result.change.high < 0:
        return STATES["worse"]
    lift = gate_lift(result)
    lift_is_in_question = result.answers_for != "change" and lift and lift.low <= result.threshold
    if result.verdict == "inconclusive" and not lift_is_in_question:
        return STATES["maybe_worse"]
    return None


def _is_excused(skill: SkillReport) -> bool:
    """Tells whether a skill's low or undecided lift is only that of an edit which is no worse."""
    if skill.blocks or skill.verdict not in ("fail", "inconclusive"):
        return False
    short = [result for result in skill.live if result.verdict in ("fail", "inconclusive")]
    return bool(short) and all(result.no_worse for result in short)


def result_state(result: LiveResult) -> State:
    """Gives the state of one live result. An edit that is no worse keeps its lift's verdict, but not its colour."""
    plain = STATES["triggers_only" if tests_only_triggers(result) else result.verdict]
    if drop := drop_state(result):
        return drop._replace(label=f"{plain.label}, {drop.label}")
    if not result.no_worse or result.verdict not in ("fail", "inconclusive"):
        return plain
    look = plain if result.blocks else STATES["no_worse"]
    return look._replace(label=f"{plain.label}, {NO_WORSE}")


def result_state_within(skill: SkillReport, result: LiveResult) -> State:
    """Gives a live result's state. Inside a skill that blocks, a pass is neither green nor a bare "pass"."""
    own = result_state(result)
    if skill.blocks and own.tone == "good":
        return own._replace(label="live run passed", tone="quiet")
    return own


def is_decided_live(skill: SkillReport) -> bool:
    """Tells whether a live result gave the skill its state. A waiver or a scan error decides, whatever they say."""
    own = state(skill).label
    return any(own in result_state(result).label.split(", ") for result in skill.live)


def overall(report: Report) -> State:
    if report.verdict != "pass":
        return STATES[report.verdict]
    verdicts = {skill.verdict for skill in report.skills if skill.kind == "skill"} - {"removed"}
    return STATES["pass" if verdicts == {"pass"} else "scans_only"]


def headline(report: Report, written: Callable[[str], str] = one_line) -> str:
    """Says whether anything blocks, and which skills do. `written` escapes a name; the rest needs no escaping."""
    if not report.blocks:
        if report.skills and all(state(skill) == STATES["scans_only"] for skill in report.skills):
            return f"Nothing blocks (scans only): {count(len(report.skills), 'skill')} scanned, lift not measured"
        return f"Nothing blocks: {tally(report.skills) or 'no skill to check'}"
    causes = [_cause(each, names, written) for each, names in _blocking_names(report).items() if names]
    return f"Blocked: {'; '.join(causes) or 'the run could not be evaluated'}"


def _blocking_names(report: Report) -> dict[State, list[str]]:
    names = short_names(report.skills)
    by_state: dict[State, list[str]] = {each: [] for each in STATES.values()}
    for skill in report.skills:
        if skill.blocks:
            by_state[state(skill)].append(names[skill.path])
    return by_state


def _cause(shared: State, names: list[str], written: Callable[[str], str]) -> str:
    named = [written(clip(name, LONGEST_NAME)) for name in names[:MOST_NAMED]]
    if len(names) == 1:
        return f"{named[0]} {shared.one}"
    last = f"{len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else named.pop()
    return f"{', '.join(named)} and {last} {shared.many}"


def short_names(skills: list[SkillReport]) -> dict[str, str]:
    """Gives what to call each skill, by path: its name, unless another skill shares that."""
    uses = Counter(skill.name for skill in skills)
    return {skill.path: skill.name if skill.name and uses[skill.name] == 1 else skill.path for skill in skills}


def tally(skills: Iterable[SkillReport]) -> str:
    """Counts skills and then plugins by state, worst first: "2 skills failed, 1 was waived; 1 plugin was scanned"."""
    by_kind: dict[str, list[SkillReport]] = {"skill": [], "plugin": []}
    for skill in skills:
        by_kind[skill.kind].append(skill)
    return "; ".join(_tally(entries, kind) for kind, entries in by_kind.items() if entries)


def _tally(skills: list[SkillReport], noun: str) -> str:
    counts = Counter(map(state, skills))
    parts: list[str] = []
    for each in STATES.values():
        if number := counts[each]:
            subject = f"{number:,}" if parts else count(number, noun)
            predicate = each.one if number == 1 else each.many
            parts.append(f"{subject} {predicate}")
    return ", ".join(parts)


def worst_first(skills: Iterable[SkillReport]) -> list[SkillReport]:
    order = list(STATES.values())
    return sorted(skills, key=lambda skill: (not skill.blocks, order.index(state(skill))))


def reasons(skill: SkillReport) -> list[str]:
    """Lists the skill's own reasons, then those of its live results. Where it blocks, passes are left out."""
    lines = list(skill.reasons)
    for result in skill.live:
        if skill.blocks and result.verdict == "pass":
            continue
        prefix = f"{setup(result)}: " if len(skill.live) > 1 else ""
        lines += [prefix + reason for reason in result.reasons]
    return lines


def setup(result: LiveResult) -> str:
    group = f", {len(result.neighbours) + 1} visible" if result.workspace == "group" else ""
    return f"{result.agent}, {result.model}{group}"


def lifts(result: LiveResult) -> dict[str, Lift]:
    """Gives the lifts to show: none for an `error`, since what an unfinished run measured is not a result."""
    return {} if result.verdict == "error" else result.lift


def gate_lift(result: LiveResult) -> Lift | None:
    return lifts(result).get(result.gate_metric)


def against(lift: Interval, threshold: float) -> str:
    if lift.low > threshold:
        return f"above {threshold:g}"
    if lift.high < threshold:
        return f"below {threshold:g}"
    return f"spans {threshold:g}"


def what_passes(results: list[LiveResult]) -> str:
    """Says what these results had to show."""
    standards = {result.answers_for for result in results}
    said = []
    if "threshold" in standards:
        subject = "A skill" if standards == {"threshold"} else "A new skill"
        said.append(f"{subject} needs the whole interval of its lift above the threshold.")
    if "release" in standards:
        said.append("A release is blocked by a lift whose whole interval is below the threshold.")
    if any(result.change or result.answers_for == "change" for result in results):
        said.append("An edit must be no worse than the previous version, however high its lift.")
    return " ".join(said)


def new_findings(skill: SkillReport) -> list[Finding]:
    found = (finding for finding in skill.findings if finding.new and finding.suppressed is None)
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))


def to_fix(skill: SkillReport) -> list[Finding]:
    """Lists the new errors, then the new warnings."""
    return [finding for finding in new_findings(skill) if finding.severity != "note"]


def finding_counts(findings: list[Finding]) -> str:
    kinds = Counter(map(_counted_as, findings))
    parts = [count(kinds[severity], severity) for severity in SEVERITIES if kinds[severity]]
    if kinds["old"]:
        parts.append(f"{kinds['old']:,} from before this change")
    if kinds["suppressed"]:
        parts.append(f"{kinds['suppressed']:,} suppressed")
    return ", ".join(parts) or "none"


def _counted_as(finding: Finding) -> str:
    if finding.suppressed is not None:
        return "suppressed"
    return finding.severity if finding.new else "old"


def run_notes(report: Report) -> list[str]:
    notes = list(report.notes)
    measured = [skill for skill in report.skills if skill.live]
    if report.catalog and len(measured) > 1:
        notes.append(f"Mean lift over the measured skills: {estimate(report.catalog)}.")
    return notes


def rubric_notes(report: Report) -> list[str]:
    """Says where the rubric did not run, once for each reason."""
    notes = []
    skipped = Counter(skill.scores.rubric_not_run for skill in report.skills if skill.scores.rubric_not_run)
    for why, number in skipped.items():
        scope = "" if number == len(report.skills) else f" for {count(number, 'skill')}"
        notes.append(f"Rubric not run{scope}: {why}")
    return notes


def label(name: str) -> str:
    """Turns a stored name such as `out_of_turns` into words."""
    return name.replace("_", " ")


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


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
    if amount is None:
        return NOTHING
    decimals = 4 if 0 < amount < 0.1 else 2
    return f"${amount:,.{decimals}f}"


def cost(spent: Usage) -> str:
    """Gives what was spent in dollars, or in tokens where the model's prices are not known."""
    if spent.cost_usd is not None:
        return dollars(spent.cost_usd)
    return count(spent.tokens, "token") if spent.tokens else NOTHING


def age(seconds: float) -> str:
    if seconds >= DAY:
        return count(round(seconds / DAY), "day")
    if seconds >= HOUR:
        return count(round(seconds / HOUR), "hour")
    return count(max(1, round(seconds / MINUTE)), "minute")
