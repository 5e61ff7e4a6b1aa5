"""`aces-ci run`."""

import asyncio
from pathlib import Path
from typing import Any, Literal

import click

from aces_ci import pipeline
from aces_ci.cli import options
from aces_ci.cli.compat import logs
from aces_ci.cli.compat.translation import compat_options, translate
from aces_ci.cli.output import claim_output, finish, tell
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
    translated = translate(list(paths), flags)
    logging = translated.logging
    artifacts = None if dry_run else translated.artifacts
    settings = options.load_settings(translated.flags, keeps_trials=not dry_run)
    selection = select_paths(translated.paths, settings)
    if artifacts:
        artifacts.claim(selection)
    settings = claim_output(settings, is_live=not dry_run)

    scans: Literal["keyless", "none"] = "keyless" if settings.strict else "none"
    run = pipeline.RunOptions(LiveRun(fresh=fresh, dry_run=dry_run), scans, together, shard=shard)
    with logs.logged_progress(logging, settings) as on_event:
        report = asyncio.run(pipeline.check(selection, settings, run, on_event=on_event))

    exit_code = finish(report, settings, form, quiet=logs.is_quiet(logging))
    logs.print_answers(logging, report, settings.output)
    if artifacts:
        top = artifacts.write(report, selection, settings.output)
        if not logs.is_quiet(logging):
            tell(f"Wrote agent-skills-eval's artifacts to {top}.")
    return exit_code
