"""Findings as SARIF 2.1.0, for code scanning."""

import json
from typing import Any
from urllib.parse import quote

from aces_ci.report.escape import one_line
from aces_ci.results.report import Finding, Report

MOST_RESULTS = 25_000  # GitHub refuses a run with more
# In a SARIF message, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def render(report: Report) -> str:
    """Renders every finding but the suppressed ones. GitHub ignores `suppressions`, and would open alerts for them."""
    findings = [finding for skill in report.skills for finding in skill.findings if finding.suppressed is None]
    kept = sorted(findings, key=lambda finding: (not finding.blocks, not finding.new))[:MOST_RESULTS]
    rules = [{"id": rule, "shortDescription": {"text": rule}} for rule in sorted({finding.rule for finding in kept})]
    run = {
        "tool": {"driver": {"name": "aces-ci", "version": report.tool_version, "rules": rules}},
        "results": [_result(finding, compared=report.base is not None) for finding in kept],
        "properties": {"verdict": report.verdict, "findingsLeftOut": len(findings) - len(kept)},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1)


def _result(finding: Finding, compared: bool) -> dict[str, Any]:
    text = one_line(f"{finding.message} {finding.fix}").translate(_ESCAPES)
    place = {
        "artifactLocation": {"uri": quote(finding.file, errors="replace")},
        "region": {"startLine": max(finding.line, 1)},
    }
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": place}],
    }
    if compared:
        result["baselineState"] = "new" if finding.new else "unchanged"
    return result
