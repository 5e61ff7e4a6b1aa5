"""`aces-ci check`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from aces_ci import pipeline
from aces_ci.cli import options
from aces_ci.cli.output import finish
from aces_ci.report.progress import progress
from aces_ci.settings import SETTINGS_FILE
from aces_ci.skills.changes import base_of, select_changes
from aces_ci.skills.git import Repository
from aces_ci.skills.policy import own_folder, policy_between
from aces_ci.trials.options import LiveRun


@click.command("check")
@options.base_option
@click.option("--live", "asked", is_flag=True, help="Also run each changed skill's cases with and without it.")
@options.spending_options
@options.setting_options(*options.SELECTION, *options.SCAN, *options.JUDGE, *options.LIVE, *options.STORAGE)
@options.setting_options("require_live")
@options.format_option
def command(base: str | None, asked: bool, fresh: bool, dry_run: bool, form: str, **flags: Any) -> int:
    """Run the whole gate on the skills that changed.

    The working tree is compared with its merge base, whose `.aces.yml` is the one obeyed.
    """
    with Repository(Path.cwd()) as repository:
        merge_base, no_base = base_of(repository, base)
        file = repository.root / SETTINGS_FILE
        proposed = file.read_bytes() if file.is_file() else None
        trusted = repository.read(merge_base, SETTINGS_FILE) if merge_base else proposed
        policy = policy_between(options.given(flags), trusted, proposed)
        settings = options.with_output(policy.settings) if asked and not dry_run else policy.settings
        own_folder("cache-dir", settings.cache_dir, repository)
        selection = select_changes(repository, merge_base, None, settings)
        selection.notes.extend(filter(None, [no_base, policy.preview]))
        live = LiveRun(fresh=fresh, dry_run=dry_run, refusal=policy.refusal) if asked or dry_run else None
        with progress(settings) as on_event:
            report = asyncio.run(pipeline.check(selection, settings, pipeline.RunOptions(live), on_event=on_event))
    return finish(report, settings, form)
