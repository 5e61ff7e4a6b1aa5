"""Sums up a whole run in one line."""

from collections import Counter
from collections.abc import Callable, Iterable

from aces_ci.report.escape import clip, one_line
from aces_ci.report.states import STATES, State, state
from aces_ci.report.wording import count
from aces_ci.results.report import Report, SkillReport

MOST_NAMED = 3
LONGEST_NAME = 64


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
