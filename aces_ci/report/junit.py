"""JUnit XML: a suite for each skill, whose tests fail exactly where the skill blocks."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from aces_ci.report import headlines, skill_details, states, wording
from aces_ci.report.escape import one_line
from aces_ci.results.report import LiveResult, Report, SkillReport

Tag = Literal["system-out", "failure", "error", "skipped"]
"""The element that says how a test ended. One that passed only has output."""

TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class JUnitTest(NamedTuple):
    name: str
    tag: Tag
    lines: list[str]


def render(report: Report) -> str:
    root = Element("testsuites", name="aces-ci")
    root.extend([_suite(skill.path, _tests(skill)) for skill in report.skills])
    if report.blocks and not any(skill.blocks for skill in report.skills):
        whole_run = JUnitTest("run", "error", [headlines.headline(report), *report.notes])
        root.append(_suite("aces-ci", [whole_run]))
    root.attrib |= _totals(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(name: str, tests: Iterable[JUnitTest]) -> Element:
    suite = Element("testsuite", name=one_line(name))
    for test in tests:
        case = SubElement(suite, "testcase", classname=one_line(name), name=one_line(test.name))
        ending = SubElement(case, test.tag)
        ending.text = "\n".join(map(one_line, test.lines))
        if test.tag != "system-out":
            ending.set("message", one_line(test.lines[0]))
    suite.attrib |= _totals(suite)
    return suite


def _totals(element: Element) -> dict[str, str]:
    return {total: str(len(element.findall(f".//{tag}"))) for total, tag in TOTALS.items()}


def _tests(skill: SkillReport) -> Iterator[JUnitTest]:
    if skill.verdict != "removed":
        yield _scan_test(skill)
    for result in skill.live:
        yield _live_test(result, blocks=result.blocks and skill.blocks)
    lines = [*skill.reasons, states.state(skill).label]
    if _blocks_for_its_own_reason(skill):
        yield JUnitTest("lift", _tag(skill.verdict, blocks=True), lines)
    elif not skill.live and skill.kind == "skill":
        yield JUnitTest("lift", "skipped", lines)


def _blocks_for_its_own_reason(skill: SkillReport) -> bool:
    """Tells whether a skill blocks for something that neither its scan nor a live result shows."""
    if not skill.blocks or any(result.blocks for result in skill.live):
        return False
    could_not_run = skill.verdict == "error" and not skill.live
    return could_not_run or not any(finding.blocks for finding in skill.findings)


def _scan_test(skill: SkillReport) -> JUnitTest:
    blocking = [finding for finding in skill.findings if finding.blocks]
    lines = [f"{each.file}:{each.line}: [{each.rule}] {each.message} {each.fix}" for each in blocking]
    return JUnitTest("scan", "failure" if blocking else "system-out", [*lines, skill_details.scan_summary(skill)])


def _live_test(result: LiveResult, blocks: bool) -> JUnitTest:
    lift = wording.gate_lift(result)
    measured = f"Lift {wording.estimate(lift)}." if lift else result.verdict
    return JUnitTest(f"lift ({wording.setup(result)})", _tag(result.verdict, blocks), [*result.reasons, measured])


def _tag(verdict: str, blocks: bool) -> Tag:
    if blocks:
        return "error" if verdict == "error" else "failure"
    return "system-out" if verdict == "pass" else "skipped"
