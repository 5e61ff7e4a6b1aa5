"""`aces-ci scan`."""

from pathlib import Path
from typing import Any

import click

from aces_ci import trust
from aces_ci.cli import options
from aces_ci.cli.output import claim_output, finish, listing_of, listing_options
from aces_ci.results.report import Severity
from aces_ci.scanning import scan
from aces_ci.settings import Settings, Use
from aces_ci.skills.discovery import find_skills, select_paths
from aces_ci.skills.selection import Selected, Selection


@click.command("scan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--changed-files", is_flag=True, help="PATHS are files: scan the skills that hold them, if any do.")
@options.setting_options(*options.SELECTION, *options.SCAN, *options.JUDGE, *options.STORAGE)
@listing_options
@options.format_option
def command(
    paths: tuple[Path, ...],
    changed_files: bool,
    rules: tuple[str, ...],
    severity: Severity | None,
    everything: bool,
    form: str,
    **flags: Any,
) -> int:
    """Scan every skill under PATHS: structure, scripts, security and overlap.

    It needs no key and runs nothing from the skills. With a model key it adds the LLM rubric.
    """
    listing = listing_of(rules, severity, everything)
    settings = options.load_settings(flags, Use.NOTHING)
    if not flags["trust"]:
        settings = trust.for_scan(settings)
    selection = _skills_holding(paths, settings) if changed_files else select_paths(paths, settings)
    settings = claim_output(settings, is_live=False)
    return finish(scan(selection, settings), settings, form, listing=listing)


def _skills_holding(files: tuple[Path, ...], settings: Settings) -> Selection:
    """Selects the nearest skill above each file. A fixture or an excluded skill is not one, so it is not scanned."""
    skills = find_skills([], settings)
    folders = {skill.folder for skill in skills}
    nearest = {next((above for above in file.resolve().parents if above in folders), None) for file in files}
    return Selection([Selected(skill) for skill in skills if skill.folder in nearest], lambda: skills)
