"""A comparison of runs, in the terminal and as a page."""

from collections import Counter

from aces_ci.report import html, terminal
from aces_ci.report.comparison import Comparison, SkillChange
from aces_ci.report.details import Table
from aces_ci.report.escape import terminal as escaped
from aces_ci.report.plots import Chart
from aces_ci.report.wording import NOTHING, count, estimate, signed

TONES = {"regressed": "bad", "no_longer_needed": "warn", "lift_shrank": "warn", "improved": "good", "lift_grew": "good"}
METHOD = "Changes are on shared cases, with 95% intervals. Statuses allow for the number of results compared."
MOST_POINTS = 2000
"""Skills times runs, on one page."""


def text(comparison: Comparison) -> str:
    blocks = [list(terminal.table(runs_table(comparison)))]
    for skill in comparison.skills:
        status = terminal.painted(label(skill.status), TONES.get(skill.status, "quiet"))
        title = f"{escaped(f'{skill.path} ({skill.setup})')}: {status}"
        table = terminal.table(change_table(skill, comparison.metric), "  ")
        blocks.append([title, *table, *(f"  {escaped(note)}" for note in skill.notes)])
    blocks.append([f"Not compared: {escaped(line)}" for line in comparison.not_compared])
    blocks.append([METHOD, *map(escaped, lists(comparison)), terminal.painted(headline(comparison), "quiet")])
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def page(comparison: Comparison) -> str:
    shown = comparison.skills[: max(1, MOST_POINTS // len(comparison.runs))]
    return html.page(
        "history.html",
        title="Runs compared",
        comparison=comparison,
        headline=headline(comparison),
        tone="bad" if comparison.regressed else "warn" if comparison.no_longer_needed else "quiet",
        remarks=[*lists(comparison), METHOD],
        runs=runs_table(comparison),
        skills=[
            (s, label(s.status), TONES.get(s.status, "quiet"), change_table(s, comparison.metric), charts(s))
            for s in shown
        ],
    )


def label(status: str) -> str:
    return status.replace("_", " ")


def headline(comparison: Comparison) -> str:
    statuses = Counter(label(skill.status) for skill in comparison.skills)
    tally = ", ".join(f"{n:,} {'with ' * ('change' in status)}{status}" for status, n in statuses.items())
    compared = f"Compared {count(len(comparison.skills), 'result')}: {tally}" if tally else "Nothing to compare"
    return compared + (f" ({len(comparison.not_compared):,} not compared)" if comparison.not_compared else "")


def lists(comparison: Comparison) -> list[str]:
    named = {"Regressed": comparison.regressed, "No longer needed": comparison.no_longer_needed}
    return [f"{title}: {', '.join(f'`{path}`' for path in paths)}" for title, paths in named.items() if paths]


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
    labels = [str(number + 1) for number in range(len(skill.history))]
    return [
        Chart(title, labels, {kind: [getattr(levels, kind, None) for levels in skill.history] for kind in kinds})
        for title, kinds in (("Score", ("with_skill", "baseline")), ("Lift", ("lift",)))
    ]
