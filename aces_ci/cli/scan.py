"""`aces-ci scan`."""

from pathlib import Path
from typing import Any

import click

from aces_ci.cli.options import JUDGE, SCAN, SELECTION, STORAGE, format_option, load_settings, setting_options
from aces_ci.cli.output import finish
from aces_ci.scanning import scan
from aces_ci.settings import Settings
from aces_ci.skills.discovery import find_skills, select_paths
from aces_ci.skills.selection import Selected, Selection


@click.command("scan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--changed-files", is_flag=True, help="PATHS are files: scan the skills that hold them, if any do.")
@setting_options(*SELECTION, *SCAN, *JUDGE, *STORAGE)
@format_option
def command(paths: tuple[Path, ...], changed_files: bool, form: str, **flags: Any) -> int:
    """Scan every skill under PATHS: structure, scripts, security and overlap.

    It needs no key and runs nothing from the skills. With a model key it adds the LLM rubric.
    """
    settings = load_settings(flags)
    selection = _holding(paths, settings) if changed_files else select_paths(paths, settings)
    return finish(scan(selection, settings), settings, form)


def _holding(files: tuple[Path, ...], settings: Settings) -> Selection:
    """Discovery decides what is a skill, so a commit that touches a fixture or an excluded skill does not scan it."""
    skills = {skill.folder: skill for skill in find_skills([], settings)}
    owners = {next(filter(skills.__contains__, file.resolve().parents), None) for file in files}
    return Selection(
        [Selected(skill) for folder, skill in skills.items() if folder in owners], lambda: [*skills.values()]
    )
