"""`aces-ci run`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from aces_ci import pipeline
from aces_ci.cli import options
from aces_ci.cli.compat import compat_options, translate
from aces_ci.cli.output import finish
from aces_ci.skills.discovery import select_paths
from aces_ci.trials.options import LiveRun


@click.command("run")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--together", is_flag=True, help="Measure the skills as one set, such as a plugin.")
@click.option("--shard", metavar="I/N", help="Run one share of the skills, as `aces-ci plan` names it.")
@options.spending_options
@options.setting_options(*options.SELECTION, *options.JUDGE, *options.LIVE, *options.STORAGE, "strict")
@compat_options
@options.format_option
def command(
    paths: tuple[Path, ...], together: bool, shard: str | None, fresh: bool, dry_run: bool, form: str, **flags: Any
) -> int:
    """Run skills' cases with and without them. Needs no git.

    With --strict the skills are scanned too.
    """
    compat = translate(paths, flags)
    settings = options.load_settings(compat.flags)
    selection = select_paths(compat.paths, settings)
    settings = settings if dry_run else options.with_output(settings)
    run = pipeline.RunOptions(
        LiveRun(fresh=fresh, dry_run=dry_run), "keyless" if settings.strict else "none", together, shard=shard
    )
    with compat.progress(settings) as on_event:
        report = asyncio.run(pipeline.check(selection, settings, run, on_event=on_event))
    exit_code = finish(report, settings, form, quiet=compat.quiet)
    if not dry_run:
        compat.write(report, settings)
    return exit_code
