"""The pull request comment, which is also the step summary and the check run's text."""

import html
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from aces_ci.report import details, wording
from aces_ci.report.escape import code, markdown, one_line, table_row
from aces_ci.report.wording import NOTHING, STATES, State, count, signed
from aces_ci.report.wording import headline as headline
from aces_ci.results.report import Finding, LiveResult, Report, SkillReport

ALL = sys.maxsize
SHOWN_UNFOLDED = 5


class Stage(NamedTuple):
    """How much is kept. Skills come worst first, so those that block go last."""

    rows: int
    folded: int
    items: int


STAGES = [
    *(Stage(ALL, ALL, 50), Stage(ALL, ALL, 5), Stage(ALL, 20, 5), Stage(ALL, 5, 3), Stage(ALL, 0, 1)),
    *(Stage(200, 0, 1), Stage(100, 0, 1), Stage(50, 0, 1), Stage(20, 0, 1), Stage(5, 0, 1), Stage(0, 0, 0)),
]


def render(
    report: Report, *, limit_bytes: int = 60_000, blob_url: str | None = None, run_url: str | None = None
) -> str:
    """At most `limit_bytes` of UTF-8. `blob_url` is where the commit's files are shown, such as `.../blob/SHA`."""
    for stage in STAGES:
        text = b""
        for block in _blocks(report, stage, blob_url, run_url):
            text += f"{block}\n\n".encode() if block else b""
            if len(text) > limit_bytes:
                break
        else:
            return text.decode()[:-1]
    return headline(report).encode()[:limit_bytes].decode(errors="ignore")


def _blocks(report: Report, stage: Stage, blob_url: str | None, run_url: str | None) -> Iterator[str]:
    yield f"### {wording.overall(report).icon} {headline(report)}"
    skills = wording.worst_first(report.skills)
    shown, left_out = skills[: stage.rows], skills[stage.rows :]
    yield from _live_summary(shown) if any(skill.live for skill in shown) else [_scan_summary(shown)]
    if left_out:
        yield f"Not listed: {wording.tally(left_out)}."
    yield "\n".join(_notices(shown, stage.items, blob_url))
    notes = _first([markdown(note) for note in wording.run_notes(report)], stage.items * 5)
    yield "\n>\n".join(f"> {note}" for note in notes)
    for skill in skills[: stage.folded]:
        if body := "\n\n".join(filter(None, _folded(skill, stage.items, blob_url))):
            title = f"<code>{html.escape(one_line(skill.path))}</code>: {_contents(skill)}"
            yield f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
    if stage != STAGES[0]:
        findings = wording.finding_counts([finding for skill in skills for finding in skill.findings])
        yield f"Shortened to fit; `report.json` has everything. Findings in all: {findings}."
    yield _footer(report, run_url)


def _notices(skills: list[SkillReport], items: int, blob_url: str | None) -> Iterator[str]:
    """Skills about which the same is said, such as a missing key, share an entry."""
    alike: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for skill in skills:
        said = " ".join(_first([markdown(notice) for notice in details.notices(skill)], max(items, 3)))
        errors = [finding for finding in skill.findings if finding.blocks]
        most = min(items, SHOWN_UNFOLDED)
        listed = _first([_finding(finding, blob_url) for finding in errors[:most]], most, len(errors))
        if said or listed:
            alike.setdefault((wording.state(skill).icon, said, tuple(listed)), []).append(code(skill.path))
    for (icon, said, lines), paths in alike.items():
        yield f"- {icon} **{', '.join(_first(paths, SHOWN_UNFOLDED))}**: {said}".rstrip()
        yield from (f"  - {line}" for line in lines)


def _scan_summary(skills: list[SkillReport]) -> str:
    rows = [
        {
            "Skill": code(skill.path),
            "Verdict": _verdict(wording.state(skill)),
            "Structure": wording.score(skill.scores.structure),
            "Rubric": wording.score(skill.scores.rubric),
            "Findings": wording.finding_counts(skill.findings),
        }
        for skill in skills
    ]
    return _columns_in_use(rows)


def _live_summary(skills: list[SkillReport]) -> Iterator[str]:
    results = [result for skill in skills for result in skill.live]
    setups = {wording.setup(result) for result in results}
    metrics = {result.gate_metric for result in results}
    names = Counter(skill.name for skill in skills)
    rows = []
    for skill in skills:
        name = code(skill.path if names[skill.name] > 1 else skill.name)
        state = wording.state(skill)
        # A waiver or a scan error decides the skill, whatever its live results say.
        if state.label not in [STATES[result.verdict].label for result in skill.live]:
            rows.append({"Skill": name, "Verdict": _verdict(state)})
        for result in skill.live:
            agent = f"<br><sub>{markdown(wording.setup(result))}</sub>" if len(setups) > 1 else ""
            rows.append({"Skill": name + agent, **_live_cells(result)})
    yield _columns_in_use(rows)
    legend = f"Agent: {markdown(setups.pop())}. " if len(setups) == 1 else ""
    if any(map(wording.gate_lift, results)):
        legend += (
            f"Skill Lift is the {' or '.join(map(code, sorted(metrics)))} score with the skill minus the score without."
            " To pass, its whole interval must be above the threshold."
        )
    yield legend and f"<sub>{legend}</sub>"


def _live_cells(result: LiveResult) -> dict[str, str]:
    aside = "recorded earlier" if result.recorded_at else ""
    aside = "does not block" if result.verdict == "inconclusive" and not result.blocks else aside
    cells = {"Verdict": _verdict(STATES[result.verdict]) + _below(aside)}
    if lift := wording.gate_lift(result):
        other = "task" if result.gate_metric == "composite" else "composite"
        beside = f"{other} {signed(result.lift[other].mean)}" if other in result.lift else ""
        change = result.change
        cells |= {
            "With skill": f"{lift.with_skill:.2f}",
            "Baseline": f"{lift.baseline:.2f}",
            "Skill Lift": f"**{signed(lift.mean)}**{_below(beside)}",
            "Interval": _unbroken(wording.bounds(lift)) + _below(wording.against(lift, result.threshold)),
            "Vs previous": signed(change.mean) + _below(wording.bounds(change)) if change else NOTHING,
        }
    return cells | {"Cost": wording.cost(result.spent)}


def _folded(skill: SkillReport, items: int, blob_url: str | None) -> Iterator[str]:
    findings, topics = wording.new_findings(skill), details.skill_topics(skill)
    for result in skill.live:
        yield from live_details(result, items)
    if (skill.live or findings or topics or skill.moved_from) and (scans := details.scan_summary(skill)):
        yield f"**Scans.** {markdown(scans)}"
    yield _bullets(_first([_finding(finding, blob_url) for finding in findings[:items]], items, len(findings)))
    yield from _topics(topics, items)


def _contents(skill: SkillReport) -> str:
    losing = sum(details.is_losing(case) for result in skill.live if result.verdict != "error" for case in result.cases)
    findings = len(wording.new_findings(skill))
    parts = ["metrics"] * any(map(wording.lifts, skill.live)) + [count(losing, "losing case")] * bool(losing)
    return ", ".join(parts + [count(findings, "new finding")] * bool(findings)) or "details"


def live_details(result: LiveResult, items: int) -> Iterator[str]:
    """Blocks of Markdown, some of them empty."""
    yield f"#### {markdown(wording.setup(result))}: {STATES[result.verdict].label}"
    yield table(details.lift_table(result))
    yield table(details.arm_table(result))
    yield _bullets(_first([markdown(fact) for fact in details.facts(result)], items + 4))
    yield from _topics(details.result_topics(result), items)


def _topics(topics: list[details.Topic], items: int) -> Iterator[str]:
    for title, lines in topics:
        kept = _first([markdown(line) for line in lines[:items]], items, len(lines))
        yield f"**{markdown(title)}**\n{_bullets(kept)}"


def _finding(finding: Finding, blob_url: str | None) -> str:
    place = code(f"{finding.file}:{finding.line}")
    if blob_url:  # without `plain`, GitHub renders a Markdown file and ignores the line
        place = f"[{place}]({blob_url.rstrip('/')}/{quote(finding.file, errors='replace')}?plain=1#L{finding.line})"
    fix = f" *Fix:* {markdown(finding.fix)}" if finding.fix else ""
    return f"**{finding.severity}** {code(finding.rule)} at {place}: {markdown(finding.message)}{fix}"


def _footer(report: Report, run_url: str | None) -> str:
    parts = [f"aces-ci {markdown(report.tool_version)}"]
    if report.commit:
        parts.append(f"commit {code(report.commit[:7])}" + (f" against {code(report.base[:7])}" if report.base else ""))
    if report.spent.tokens:
        parts.append(f"this run spent {wording.cost(report.spent)}")
    if run_url:
        parts.append(f"[full report]({run_url})")
    return f"<sub>{' · '.join(parts)}</sub>"


def table(content: details.Table) -> str:
    rows = [[cell if cell == NOTHING else markdown(cell) for cell in row] for row in content.rows]
    return _table([markdown(name) for name in content.head], rows)


def _columns_in_use(rows: list[dict[str, str]]) -> str:
    names = max(rows, key=len, default={})
    head = [name for name in names if any(row.get(name, NOTHING) != NOTHING for row in rows)]
    return _table(head, [[row.get(name, NOTHING) for name in head] for row in rows])


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(map(table_row, [head, [":--"] * len(head), *rows])) if rows else ""


def _verdict(state: State) -> str:
    return _unbroken(f"{state.icon} ") + state.label


def _below(text: str) -> str:
    return f"<br><sub>{_unbroken(text)}</sub>" if text else ""


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _first(lines: list[str], most: int, total: int = 0) -> list[str]:
    more = max(total, len(lines)) - most
    return lines[:most] + [f"… and {more:,} more"] * (more > 0)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
