"""`aces-ci merge`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from aces_ci import pipeline
from aces_ci.cli import options
from aces_ci.cli.output import finish
from aces_ci.report.folder import read_shards
from aces_ci.skills.discovery import select_paths
from aces_ci.trials.subject import subjects_of


@click.command("merge")
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--skills", multiple=True, type=click.Path(path_type=Path), help="The paths that were planned. [default: .]"
)
@options.setting_options(*options.SELECTION, *options.JUDGE, *options.LIVE, "output", "strict")
@options.format_option
def command(folders: tuple[Path, ...], skills: tuple[Path, ...], form: str, **flags: Any) -> int:
    """Join the output folders of shards into one Report.

    Run it on the same checkout, with the same options, as the shards. It needs no key.
    """
    settings = options.with_output(options.load_settings(flags))
    selection = select_paths(skills, settings)
    live = pipeline.Live(asked=True, finished_shards=read_shards(folders))
    return finish(
        asyncio.run(pipeline.evaluate(selection, subjects_of(selection, settings), settings, live)), settings, form
    )
