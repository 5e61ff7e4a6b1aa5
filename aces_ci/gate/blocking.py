from aces_ci.gate.report import conclude_report
from aces_ci.results.report import Report


def conclude(report: Report) -> None:
    concluded = conclude_report(report)
    report.verdict, report.catalog = concluded.verdict, concluded.catalog
