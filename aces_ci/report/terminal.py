"""The Report as plain lines. Click drops the colours where the output is no terminal."""

from collections import Counter
from collections.abc import Iterator

import click

from aces_ci.report import details, wording
from aces_ci.report.escape import terminal
from aces_ci.results.report import Finding, LiveResult, Report, SkillReport

COLOURS = {"good": "green", "bad": "red", "warn": "yellow", "quiet": None, "error": "red", "warning": "yellow"}
MOST_ITEMS = 10


def render(report: Report) -> str:
    """Renders each skill, then the verdict. What blocks comes last, where the terminal leaves it in view."""
    skills = sorted(report.skills, key=lambda skill: skill.blocks)
    blocks = ["\n".join(_skill(skill)) for skill in skills]
    closing = [terminal(note) for note in wording.run_notes(report)]
    if findings := [finding for skill in skills for finding in skill.findings]:
        closing.append(_finding_totals(findings))
    if report.spent.tokens:
        closing.append(f"This run spent {wording.cost(report.spent)}.")
    closing.append(painted(wording.headline(report), wording.overall(report).tone))
    return "\n\n".join([*blocks, "\n".join(closing)])


def _finding_totals(findings: list[Finding]) -> str:
    line = f"Findings: {wording.finding_counts(findings)}."
    if len(findings) <= MOST_ITEMS:
        return line
    commonest = Counter(finding.rule for finding in findings).most_common(5)
    tally = ", ".join(f"{terminal(rule)} {number:,}" for rule, number in commonest)
    return f"{line} Most often: {tally}."


def _skill(skill: SkillReport) -> Iterator[str]:
    state = wording.state(skill)
    yield f"{click.style(terminal(skill.path), bold=True)}: {painted(state.label, state.tone)}"
    yield from (f"  {terminal(line)}" for line in [*details.notices(skill), details.scan_summary(skill)] if line)
    for finding in wording.new_findings(skill):
        place = terminal(f"{finding.file}:{finding.line}:")
        severity = painted(finding.severity, finding.severity)
        yield f"  {place} {severity} [{terminal(finding.rule)}] {terminal(finding.message)}"
        if finding.fix:
            yield click.style(f"    Fix: {terminal(finding.fix)}", dim=True)
    yield from _topics(details.skill_topics(skill), "  ")
    for result in skill.live:
        yield from _result(result)


def _result(result: LiveResult) -> Iterator[str]:
    state = wording.result_state(result)
    lift = wording.gate_lift(result)
    measured = f", lift {wording.estimate(lift)}, {wording.against(lift, result.threshold)}" if lift else ""
    yield f"\n  {terminal(wording.setup(result))}: {painted(state.label, state.tone)}{measured}"
    for content in (details.lift_table(result), details.arm_table(result)):
        yield from table(content, "    ")
    yield from (f"    {terminal(fact)}" for fact in details.facts(result))
    yield from _topics(details.result_topics(result), "    ")


def _topics(topics: list[details.Topic], indent: str) -> Iterator[str]:
    for title, lines in topics:
        yield f"{indent}{terminal(title)}:"
        yield from (f"{indent}- {terminal(line)}" for line in lines[:MOST_ITEMS])
        if len(lines) > MOST_ITEMS:
            yield f"{indent}- and {len(lines) - MOST_ITEMS:,} more; `--format json` has them all"


def table(content: details.Table, indent: str = "") -> Iterator[str]:
    if not content.rows:
        return
    rows = [[terminal(cell.replace("`", "")) for cell in row] for row in [content.head, *content.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = (indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield click.style(head, dim=True)
    yield from body


def painted(text: str, tone: str) -> str:
    return click.style(text, fg=COLOURS.get(tone), bold=True)
