"""Findings as annotations, on a check run or in the log."""

from collections import Counter

from aces_ci.github import runner
from aces_ci.report import escape
from aces_ci.results.report import SEVERITIES, Finding, Report

MOST_ON_A_CHECK_RUN = 250
MOST_IN_A_REQUEST = 50
MOST_IN_THE_LOG = 8
"""Of each level. The runner shows ten, and the verdict and a warning need room."""
CHECK_RUN_LEVELS = {"error": "failure", "warning": "warning", "note": "notice"}
LOG_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}

Annotation = dict[str, str | int]


def batches(report: Report) -> list[list[Annotation]]:
    """Splits a check run's annotations into requests. There is always a first."""
    annotations = [_annotation(finding) for finding in _new_findings(report)]
    starts = range(0, max(len(annotations), 1), MOST_IN_A_REQUEST)
    return [annotations[start : start + MOST_IN_A_REQUEST] for start in starts]


def write_to_log(report: Report) -> None:
    shown: Counter[str] = Counter()
    for finding in _new_findings(report):
        level = LOG_LEVELS[finding.severity]
        shown[level] += 1
        if shown[level] <= MOST_IN_THE_LOG:
            message = f"{finding.message} {finding.fix}"
            runner.annotate(level, message, file=finding.file, line=finding.line, title=finding.rule)


def _new_findings(report: Report) -> list[Finding]:
    """Lists what the change brought in, worst first."""
    findings = [found for skill in report.skills for found in skill.findings if found.new and not found.suppressed]
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))[:MOST_ON_A_CHECK_RUN]


def _annotation(finding: Finding) -> Annotation:
    return {
        "path": finding.file,
        "start_line": finding.line,
        "end_line": finding.line,
        "annotation_level": CHECK_RUN_LEVELS[finding.severity],
        "title": finding.rule,
        "message": f"{escape.one_line(finding.message)}\n{escape.one_line(finding.fix)}".strip(),
    }
