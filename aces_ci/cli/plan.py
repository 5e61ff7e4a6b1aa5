"""`aces-ci plan`."""

from pathlib import Path
from typing import Any

import click

from aces_ci.cli import options
from aces_ci.cli.output import as_json
from aces_ci.report import escape
from aces_ci.settings import Use
from aces_ci.skills.discovery import select_paths
from aces_ci.trials.sharding import make_plan, most_trials, shards_needed
from aces_ci.trials.target import targets_of


@click.command("plan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--shards", type=int, help="How many. [default: enough for each to fit --max-trials]")
@options.setting_options(*options.SELECTION, *options.JUDGE, *options.LIVE)
@options.format_option
def command(paths: tuple[Path, ...], shards: int | None, form: str, **flags: Any) -> None:
    """Split a catalog into balanced shards.

    Run each with `aces-ci run PATH... --shard NAME`, and join them with `aces-ci merge`.
    """
    settings = options.load_settings(flags, Use.NOTHING)
    targets = targets_of(select_paths(paths, settings), settings)
    plan = make_plan(targets, shards_needed(targets, shards, settings.max_trials))
    shards_json = []
    lines = []
    for name, share in zip(plan.names, plan.shards, strict=True):
        trials = sum(most_trials(target) for target in share)
        skills = sorted(target.path for target in share)
        shards_json.append({"shard": name, "most_trials": trials, "skills": skills})
        lines.append(escape.terminal(f"{name}: up to {trials:,} trials: {', '.join(skills)}"))
    if form == "json":
        click.echo(as_json({"matrix": {"shard": plan.names}, "shards": shards_json}))
    elif lines:
        click.echo("\n".join(lines))
    else:
        click.echo("No skill has evals to run.", err=True)
