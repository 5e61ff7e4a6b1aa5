"""`aces-ci report`: render a stored run again."""

import json
from pathlib import Path

import click

from aces_ci.cli.output import as_json
from aces_ci.errors import UsageError
from aces_ci.report import card, escape, folder, junit, markdown, sarif, terminal
from aces_ci.results.report import Report
from aces_ci.skills.layout import SKILL_FILE

FORMS = ("text", "json", "markdown", "html", "sarif", "junit", "schema")


@click.command()
@click.argument("run", type=click.Path(path_type=Path), required=False)
@click.option("--format", "form", type=click.Choice(FORMS), default="text", help="`schema` needs no RUN.")
@click.option("--cards", is_flag=True, help=f"Write {card.CARD} and {card.BADGE} into each measured skill's folder.")
def command(run: Path | None, form: str, cards: bool) -> int:
    """Print a stored run in another form.

    RUN is a folder written by `--output`, or a report's JSON file. Exits 0 whatever the run's verdict was.
    """
    if form == "schema":
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Report.model_json_schema()}
        click.echo(json.dumps(schema | {"required": ["schema", "verdict", "skills"]}, indent=1))
        return 0
    if run is None:
        raise UsageError("Name the run: the folder that it wrote with `--output`, or its JSON file.")
    report = folder.read_report(run)
    if cards:
        _write_cards(report)
    click.echo(_render(report, form, run if run.is_dir() else run.parent))
    return 0


def _render(report: Report, form: str, output: Path) -> str:
    if form == "html":
        from aces_ci.report import html

        return html.render(report, output)
    if form == "markdown":
        return markdown.render(report)
    return {"text": terminal.render, "json": as_json, "sarif": sarif.render, "junit": junit.render}[form](report)


def _write_cards(report: Report) -> None:
    """Checks every folder first, so that a refusal leaves nothing half done."""
    measured = [skill for skill in report.skills if any(result.verdict != "error" for result in skill.live)]
    if not measured:
        raise UsageError("This run measured no skill, so there is no card to write. Use `aces-ci run --output DIR`.")
    for skill in measured:
        path, shown = Path(skill.path), escape.terminal(skill.path)
        if not (path / SKILL_FILE).is_file() or not path.resolve().is_relative_to(Path.cwd()):
            raise UsageError(f"{shown} is no skill under this folder. Run the command where the run was made.")
        for name in (card.CARD, card.BADGE):
            if (path / name).exists() and card.SIGNATURE.encode() not in (path / name).read_bytes():
                raise UsageError(f"{shown}/{name} was not written by aces-ci. Move it away to make room for the card.")
    for skill in measured:
        folder.write_card(report, skill, Path(skill.path))
        click.echo(f"Wrote {escape.terminal(skill.path)}/{card.CARD} and {card.BADGE}.", err=True)
