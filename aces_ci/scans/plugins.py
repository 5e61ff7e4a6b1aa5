"""Scans plugins, and reports which findings are new."""

from aces_ci.analysis.secrets import mask
from aces_ci.results.report import SkillReport
from aces_ci.scans.findings import listed, marked_new, secrets_in, without
from aces_ci.scans.plugin_checks import check_plugin
from aces_ci.skills.selection import SelectedPlugin, Selection


def scan_plugins(selection: Selection) -> list[SkillReport]:
    """Gives one report per selected plugin, in order."""
    return [_report(selected, selection.path_of(selected.plugin)) for selected in selection.plugins]


def _report(selected: SelectedPlugin, path: str) -> SkillReport:
    plugin, status, previous = selected
    if status == "removed":
        return SkillReport(path=path, name=mask(plugin.name), kind="plugin", status=status)
    now = check_plugin(plugin)
    before = check_plugin(previous) if previous else []
    # What could not be scanned may have changed unseen.
    findings = marked_new(now, [raw for raw in before if raw.rule != "unscannable"], plugin)
    secrets = secrets_in(now)
    name = without(secrets, mask(plugin.name))
    return SkillReport(path=path, name=name, kind="plugin", status=status, findings=listed(findings, secrets))
