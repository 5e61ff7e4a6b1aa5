"""`aces-ci changed`."""

from pathlib import Path
from typing import Any

import click

from aces_ci.cli.options import SELECTION, base_option, format_option, load_settings, setting_options
from aces_ci.cli.output import as_json
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.report.escape import terminal
from aces_ci.skills.changes import select_changes
from aces_ci.skills.git import Repository


@click.command("changed")
@base_option
@click.option("--head", metavar="REF", help="The commit to examine. [default: the working tree]")
@setting_options(*SELECTION, "evals")
@format_option
def command(base: str | None, head: str | None, form: str, **flags: Any) -> None:
    """List the skills that changed since the merge base.

    A move is a removal and an addition.
    """
    settings = load_settings(flags)
    with Repository(Path.cwd()) as repository:
        if not head and not repository.find("HEAD"):
            raise UsageError("This branch has no commit to compare with. `aces-ci check` examines every skill.")
        if not (base := base or repository.default_branch()):
            raise UsageError("No default branch was found. Name a branch or commit with --base.")
        if not (merge_base := repository.merge_base(base, head or "HEAD")):
            raise CannotEvaluate(
                f"No history is shared by {base} and {head or 'HEAD'}. In a shallow clone, run `git fetch --unshallow`."
            )
        selection = select_changes(repository, merge_base, head, settings)

    for note in selection.notes:
        click.echo(terminal(note), err=True)
    if form == "json":
        skills = [{"path": each.skill.path, "status": each.status} for each in selection.skills]
        click.echo(as_json({"skills": skills}))
        return
    for each in selection.skills:
        origin = f" (from {each.previous.path})" if each.previous and each.status == "added" else ""
        click.echo(f"{each.status:<9}{terminal(each.skill.path + origin)}")
    if not selection.skills:
        click.echo("No skill changed.", err=True)
