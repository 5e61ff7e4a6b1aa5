"""The terminal's listing of findings."""

import click
import pytest

from aces_ci.report import terminal
from aces_ci.results.report import Scores
from tests.report.samples import finding, report, skill
from tests.support.command import aces


def catalog():
    """300 skills, each with 4 dead links and a note. One also has an error."""
    skills = []
    for n in range(300):
        file = f"skills/s{n}/SKILL.md"
        findings = [finding("warning", rule="dead-link", file=file, line=line) for line in range(1, 5)]
        findings.append(finding("note", rule="no-example", file=file, message="No example."))
        if n == 7:
            findings.append(finding("error", rule="secret", file=file, message="A key.", fix="Revoke it."))
        skills.append(skill(f"s{n}", findings=findings, scores=Scores(structure=40 if n == 9 else 90)))
    return report(*skills)


def listed(made, **options):
    return click.unstyle(terminal.render(made, terminal.Listing(**options)))


def test_a_rule_s_repeats_are_grouped_and_taken_from_different_skills():
    text = listed(catalog())
    places = [line.split(":")[0] for line in text.splitlines() if "[dead-link]" in line]
    assert places == [f"skills/s{n}/SKILL.md" for n in range(5)]
    assert "And 1,195 more: 1,200 in 300 skills. `aces-ci scan --rule dead-link` lists them." in text
    assert text.count("Fix: Add the file") == 1
    assert len(text.splitlines()) < 30


def test_notes_are_counted_and_not_printed():
    text = listed(catalog())
    assert "No example." not in text
    assert "Notes: no-example 300." in text


def test_what_blocks_comes_last():
    *_, errors, closing = listed(catalog()).split("\n\n")
    assert errors == "skills/s7/SKILL.md:7: error [secret] A key.\n  Fix: Revoke it."
    assert closing.endswith("Blocked: s7 has scan errors")


def test_many_plain_skills_are_summed_up_with_the_lowest_scores():
    text = listed(catalog())
    assert "299 skills had scans only." in text
    assert "Lowest structure scores: skills/s9 40, " in text
    assert "skills/s250" not in text


def test_a_few_skills_each_get_their_score():
    assert "skills/a: scans only\n  Structure 92/100." in listed(report(skill("a")))


def test_findings_with_different_fixes_each_keep_theirs():
    findings = [finding(line=1, fix="One."), finding(line=2, fix="Two."), finding(line=3, fix="One.")]
    lines = [line.split(" error")[0] for line in listed(report(skill("a", findings=findings))).splitlines()]
    start = lines.index("skills/a/SKILL.md:1:")
    assert lines[start + 1 : start + 5] == [
        "skills/a/SKILL.md:3:",
        "  Fix: One.",
        "skills/a/SKILL.md:2:",
        "  Fix: Two.",
    ]


@pytest.mark.parametrize(
    ("options", "errors", "warnings", "notes"),
    [
        ({"rules": ("dead-link",)}, 0, 1200, 0),
        ({"rules": ("no-example", "secret")}, 1, 0, 300),
        ({"rules": ("no-example", "secret"), "severity": "warning"}, 1, 0, 0),
        ({"severity": "error"}, 1, 0, 0),
        ({"severity": "note"}, 1, 5, 5),
        ({"everything": True}, 1, 1200, 300),
    ],
)
def test_a_filter_changes_the_listing_but_not_the_totals_or_the_verdict(options, errors, warnings, notes):
    text = listed(catalog(), **options)
    assert [text.count(f": {severity} [") for severity in ("error", "warning", "note")] == [errors, warnings, notes]
    assert text.endswith("Findings: 1 error, 1,200 warnings, 300 notes.\nBlocked: s7 has scan errors")


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "report.json").write_text(catalog().model_dump_json())
    return tmp_path


def test_a_filter_leaves_the_json_whole(stored):
    assert aces(stored, "report", ".", "--rule", "secret,no-example").out.count("[no-example]") == 300
    assert aces(stored, "report", ".", "--rule", "secret", "--format", "json").json == catalog().model_dump(mode="json")


def test_a_misspelt_rule_is_refused(stored):
    ran = aces(stored, "report", ".", "--rule", "dead-links")
    assert ran.code == 2
    assert "Did you mean 'dead-link'?" in ran.err
