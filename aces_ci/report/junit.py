"""JUnit XML: a suite for each skill, whose tests fail exactly where the skill blocks."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from aces_ci.report import details, wording
from aces_ci.report.escape import one_line
from aces_ci.results.report import Report, SkillReport


class Test(NamedTuple):
    name: str
    outcome: str
    """The element that says so. A test that passed only has output."""
    lines: list[str]


def render(report: Report) -> str:
    root = Element("testsuites", name="aces-ci")
    suites = [(skill.path, list(_tests(skill))) for skill in report.skills]
    if report.blocks and not any(skill.blocks for skill in report.skills):
        suites.append(("aces-ci", [Test("run", "error", [wording.headline(report), *report.notes])]))
    for path, tests in suites:
        suite = SubElement(root, "testsuite", name=one_line(path))
        for name, outcome, lines in tests:
            case = SubElement(suite, "testcase", classname=one_line(path), name=one_line(name))
            message = {} if outcome == "system-out" else {"message": one_line(lines[0])}
            SubElement(case, outcome, message).text = "\n".join(map(one_line, lines))
    for element in (root, *root):
        for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _tests(skill: SkillReport) -> Iterator[Test]:
    errors = [f"{f.file}:{f.line}: [{f.rule}] {f.message} {f.fix}" for f in skill.findings if f.blocks]
    if skill.verdict != "removed":
        yield Test("scan", "failure" if errors else "system-out", [*errors, details.scan_summary(skill)])
    for result in skill.live:
        lift = wording.gate_lift(result)
        lines = [*result.reasons, f"Lift {wording.estimate(lift)}." if lift else result.verdict]
        yield Test(f"lift ({wording.setup(result)})", _outcome(result.verdict, result.blocks and skill.blocks), lines)
    unexplained = skill.blocks and not errors and not any(result.blocks for result in skill.live)
    if unexplained or not skill.live:
        blocks = unexplained or (skill.blocks and skill.verdict == "error")
        outcome = _outcome(skill.verdict, blocks) if blocks else "skipped"
        yield Test("lift", outcome, [*skill.reasons, wording.state(skill).label])


def _outcome(verdict: str, blocks: bool) -> str:
    if blocks:
        return "error" if verdict == "error" else "failure"
    return "system-out" if verdict == "pass" else "skipped"
