"""`aces-ci changed`."""

from pathlib import Path
from typing import Any

import click

from aces_ci.affected import select_affected
from aces_ci.cli.options import SELECTION, base_option, format_option, load_settings, setting_options
from aces_ci.cli.output import as_json
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.report.escape import terminal
from aces_ci.settings import Use
from aces_ci.skills.git import Repository
from aces_ci.skills.selection import Selected, Selection


@click.command("changed")
@base_option
@click.option("--head", metavar="REF", help="The commit to examine. [default: the working tree]")
@setting_options(*SELECTION, "evals")
@format_option
def command(base: str | None, head: str | None, form: str, **flags: Any) -> None:
    """List the skills and plugins that changed since the merge base.

    A move is a removal and an addition.
    """
    settings = load_settings(flags, Use.NOTHING)
    with Repository(Path.cwd()) as repository:
        selection = select_affected(repository, _merge_base(repository, base, head), head, settings)

    for note in selection.notes:
        click.echo(terminal(note), err=True)
    if form == "json":
        skills = [{"path": each.skill.path, "status": each.status} for each in selection.skills]
        plugins = [{"path": each.plugin.path, "status": each.status} for each in selection.plugins]
        click.echo(as_json({"skills": skills, "plugins": plugins} if plugins else {"skills": skills}))
    else:
        _print(selection)


def _print(selection: Selection) -> None:
    for each in selection.skills:
        click.echo(f"{each.status:<9}{terminal(_described(each))}")
    for plugin, status, _ in selection.plugins:
        click.echo(f"{status:<9}{terminal(plugin.path)} (plugin)")
    if not selection.skills and not selection.plugins:
        click.echo("No skill changed.", err=True)


def _merge_base(repository: Repository, base: str | None, head: str | None) -> str:
    if not head and not repository.find("HEAD"):
        raise UsageError("This branch has no commit to compare with. `aces-ci check` examines every skill.")
    head = head or "HEAD"
    base = base or repository.default_branch()
    if not base:
        raise UsageError("No default branch was found. Name a branch or commit with --base.")
    merge_base = repository.merge_base(base, head)
    if not merge_base:
        raise CannotEvaluate(
            f"No history is shared by {base} and {head}. In a shallow clone, run `git fetch --unshallow`."
        )
    return merge_base


def _described(selected: Selected) -> str:
    line = selected.skill.path
    if selected.moved_from:
        line += f" (from {selected.moved_from})"
    if selected.changed_dependencies:
        line += f" (uses {', '.join(selected.changed_dependencies)})"
    return line
