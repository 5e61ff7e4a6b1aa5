"""`aces-ci scan`."""

from pathlib import Path
from typing import Any

import click

from aces_ci.cli.options import JUDGE, SCAN, SELECTION, STORAGE, format_option, load_settings, setting_options
from aces_ci.cli.output import finish
from aces_ci.pipeline import scan_only
from aces_ci.skills.discovery import select_paths


@click.command("scan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@setting_options(*SELECTION, *SCAN, *JUDGE, *STORAGE)
@format_option
def command(paths: tuple[Path, ...], form: str, **flags: Any) -> int:
    """Scan every skill under PATHS: structure, scripts, security and overlap.

    It needs no key and runs nothing from the skills. With a model key it adds the LLM rubric.
    """
    settings = load_settings(flags)
    return finish(scan_only(select_paths(paths, settings), settings), settings, form)
