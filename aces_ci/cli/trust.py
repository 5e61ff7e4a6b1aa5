"""`aces-ci trust`."""

from contextlib import suppress
from pathlib import Path

import click

from aces_ci import trust
from aces_ci.affected import select_affected
from aces_ci.cli.compat import config_file
from aces_ci.errors import EXIT_OK
from aces_ci.redaction import redact
from aces_ci.report import escape
from aces_ci.settings import Settings, SettingsFile
from aces_ci.skills.changes import base_of
from aces_ci.skills.discovery import NoSkills, select_paths
from aces_ci.skills.git import Repository
from aces_ci.skills.policy import settings_files
from aces_ci.skills.selection import Selection
from aces_ci.trials.builds import Build, builds_of
from aces_ci.trials.target import targets_of


@click.command("trust")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--base", metavar="REF", help="Agree to what `check` would obey and build, from the merge base with REF.")
@click.option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="Agree to this agent-skills-eval config file."
)
@click.option("--evals", metavar="VALUE", help="Where the suites are, if a run is told that too.")
@click.option("--revoke", is_flag=True, help="Take back every agreement for this clone.")
def command(paths: tuple[Path, ...], base: str | None, config: Path | None, evals: str | None, revoke: bool) -> int:
    """Agree to the servers, variables, outside paths and image builds that this clone chooses.

    The builds are those of the skills under PATHS. The agreement is kept outside the clone, and lasts until what it
    covers changes.
    """
    if sum(map(bool, (paths, base, config, revoke))) > 1:
        raise click.UsageError("Give one of PATHS, --base, --config and --revoke.")
    if revoke:
        trust.revoke()
        click.echo("Nothing in this clone is trusted now.")
    elif config:
        _agree(config_file.choices_of(config_file.read(config), config, overridden=()), [])
    elif base:
        _agree_from_base(base, evals)
    else:
        _agree_here(paths, evals)
    return EXIT_OK


def _agree_here(paths: tuple[Path, ...], evals: str | None) -> None:
    settings = Settings.load({"evals": evals}, SettingsFile.nearest())
    builds = []
    with suppress(NoSkills):
        builds = _builds_in(select_paths(paths, settings), settings)
    _agree(trust.choices_of(settings), builds)


def _agree_from_base(base: str, evals: str | None) -> None:
    with Repository(Path.cwd()) as repository:
        merge_base, _ = base_of(repository, base)
        if not merge_base:
            raise click.UsageError(f"HEAD shares no history with {base}, so `check` obeys the working tree's file.")
        file = SettingsFile.parse(settings_files(repository, merge_base), repository.root)
        settings = Settings.load({"evals": evals}, file)
        builds = _builds_in(select_affected(repository, merge_base, None, settings), settings)
    _agree(trust.choices_of(settings, merge_base), builds)


def _builds_in(selection: Selection, settings: Settings) -> list[Build]:
    return [build for target in targets_of(selection, settings) for build in builds_of(target)]


def _agree(choices: trust.Choices, builds: list[Build]) -> None:
    if choices.listed:
        choices.agree()
        click.echo(escape.terminal(f"{choices.source} is now trusted with:"))
        for choice in choices.listed:
            click.echo(redact(str(choice)))
    else:
        click.echo(escape.terminal(f"{choices.source} chooses nothing that needs trust."))
    if builds:
        click.echo("These may now be built with a network:")
    for build in builds:
        trust.agree_to_build(build)
        click.echo(trust.shown_build(build))
