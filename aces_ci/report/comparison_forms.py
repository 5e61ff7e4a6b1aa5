"""A comparison of runs, in the terminal and as a page."""

from collections import Counter
from typing import NamedTuple

from aces_ci.report import html, terminal
from aces_ci.report.comparison import Comparison, SkillChange
from aces_ci.report.details import Table
from aces_ci.report.escape import terminal as escaped
from aces_ci.report.plots import Chart
from aces_ci.report.wording import NOTHING, count, estimate, label, quoted, signed
from aces_ci.results.report import Interval

TONES = {"regressed": "bad", "no_longer_needed": "warn", "lift_shrank": "warn", "improved": "good", "lift_grew": "good"}
LABELS = {"model_improved": "the model improved, not the skill"}
COUNTED_AS = {
    "no_clear_change": "with no clear change",
    "model_improved": "where only the model improved",
    "score_rose": "where the score rose",
    "baseline_fell": "where the baseline fell",
}
METHOD = "Changes are on shared cases. Their intervals hold together at 95%, and each status is read from them."
MOST_POINTS = 2000
"""Skills times runs, on one page."""


class SkillSection(NamedTuple):
    skill: SkillChange
    status: str
    tone: str
    table: Table
    charts: list[Chart]


def text(comparison: Comparison) -> str:
    blocks = [list(terminal.table(runs_table(comparison)))]
    for skill in comparison.skills:
        status = terminal.painted(_status(skill), TONES.get(skill.status, "quiet"))
        title = f"{escaped(f'{skill.path} ({skill.setup})')}: {status}"
        table = terminal.table(change_table(skill, comparison.metric), "  ")
        blocks.append([title, *table, *(f"  {escaped(note)}" for note in skill.notes)])
    blocks.append([f"Not compared: {escaped(line)}" for line in comparison.not_compared])
    blocks.append([METHOD, *map(escaped, lists(comparison)), terminal.painted(headline(comparison), "quiet")])
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def page(comparison: Comparison) -> str:
    shown = comparison.skills[: max(1, MOST_POINTS // len(comparison.runs))]
    return html.page(
        "comparison.html",
        title="Runs compared",
        comparison=comparison,
        headline=headline(comparison),
        tone=_tone(comparison),
        remarks=[*lists(comparison), METHOD],
        runs=runs_table(comparison),
        skills=[_section(skill, comparison.metric) for skill in shown],
    )


def _status(skill: SkillChange) -> str:
    return LABELS.get(skill.status, label(skill.status))


def _tone(comparison: Comparison) -> str:
    if comparison.regressed:
        return "bad"
    return "warn" if comparison.no_longer_needed else "quiet"


def _section(skill: SkillChange, metric: str) -> SkillSection:
    tone = TONES.get(skill.status, "quiet")
    return SkillSection(skill, _status(skill), tone, change_table(skill, metric), charts(skill))


def headline(comparison: Comparison) -> str:
    parts = []
    for status, number in Counter(skill.status for skill in comparison.skills).items():
        parts.append(f"{number:,} {COUNTED_AS.get(status, label(status))}")
    line = f"Compared {count(len(comparison.skills), 'result')}: {', '.join(parts)}" if parts else "Nothing to compare"
    if comparison.not_compared:
        line += f" ({len(comparison.not_compared):,} not compared)"
    return line


def lists(comparison: Comparison) -> list[str]:
    named = {"Regressed": comparison.regressed, "No longer needed": comparison.no_longer_needed}
    return [f"{title}: {quoted(paths)}" for title, paths in named.items() if paths]


def runs_table(comparison: Comparison) -> Table:
    rows = [
        [str(n), run.name, run.created_at[:10] or NOTHING, (run.commit or NOTHING)[:7], "; ".join(run.setups)]
        for n, run in enumerate(comparison.runs, 1)
    ]
    return Table(["Run", "From", "Date", "Commit", "Agent and model"], rows)


def change_table(skill: SkillChange, metric: str) -> Table:
    before, after, change = skill.before, skill.after, skill.change
    first = next(number for number, levels in enumerate(skill.history, 1) if levels)
    rows = [
        ["With skill", f"{before.with_skill.mean:.2f}", f"{after.with_skill.mean:.2f}", estimate(change.with_skill)],
        ["Baseline", f"{before.baseline.mean:.2f}", f"{after.baseline.mean:.2f}", estimate(change.baseline)],
        ["Lift", signed(before.lift.mean), estimate(after.lift), estimate(change.lift)],
    ]
    head = [f"`{metric}`, {count(skill.cases, 'case')}", f"Run {first}", f"Run {len(skill.history)}", "Change"]
    return Table(head, rows)


def charts(skill: SkillChange) -> list[Chart]:
    def points(kind: str) -> list[Interval | None]:
        return [getattr(levels, kind) if levels else None for levels in skill.history]

    labels = [str(number + 1) for number in range(len(skill.history))]
    return [
        Chart("Score", labels, {"with_skill": points("with_skill"), "baseline": points("baseline")}),
        Chart("Lift", labels, {"lift": points("lift")}),
    ]
