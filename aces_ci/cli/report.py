"""`aces-ci report`: render a stored run again."""

import json
from pathlib import Path

import click

from aces_ci import __version__
from aces_ci.cli.options import load_settings, setting_options
from aces_ci.cli.output import as_json, listing_of, listing_options, tell
from aces_ci.errors import UsageError
from aces_ci.report import card, escape, folder, html, junit, markdown, ownership, sarif, terminal
from aces_ci.results.report import Report, Severity, SkillReport
from aces_ci.settings import Settings, Use
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.layout import SKILL_FILE

FORMS = ("text", "json", "markdown", "html", "sarif", "junit", "schema")


@click.command()
@click.argument("run", type=click.Path(path_type=Path), required=False)
@click.option("--format", "form", type=click.Choice(FORMS), default="text", help="`schema` needs no RUN.")
@click.option("--cards", is_flag=True, help=f"Write {card.CARD} and {card.BADGE} into each measured skill's folder.")
@listing_options
@setting_options("evals")
def command(
    run: Path | None,
    form: str,
    cards: bool,
    rules: tuple[str, ...],
    severity: Severity | None,
    everything: bool,
    evals: str | None,
) -> int:
    """Print a stored run in another form.

    RUN is a folder written by `--output`, or a report's JSON file. Exits 0 whatever the run's verdict was.
    """
    if form == "schema":
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Report.model_json_schema()}
        click.echo(json.dumps(schema | {"required": ["schema", "verdict", "skills"]}, indent=1))
        return 0
    if run is None:
        raise UsageError("Name the run: the folder that it wrote with `--output`, or its JSON file.")
    listing = listing_of(rules, severity, everything)
    report = folder.read_report(run)
    output = run if run.is_dir() else run.parent
    if cards:
        _write_cards(report, output, evals)
    click.echo(_render(report, form, output, listing))
    return 0


def _render(report: Report, form: str, output: Path, listing: terminal.Listing) -> str:
    match form:
        case "html":
            return html.render(report, output)
        case "markdown":
            return markdown.render(report)
        case "sarif":
            return sarif.render(report)
        case "junit":
            return junit.render(report)
        case "json":
            return as_json(report)
    return terminal.render(report, listing)


def _write_cards(report: Report, output: Path, evals: str | None) -> None:
    """Writes each measured skill's card. Every folder is checked first, so that a refusal leaves nothing half done."""
    measured = [skill for skill in report.skills if any(result.verdict != "error" for result in skill.live)]
    if not measured:
        raise UsageError("This run measured no skill, so there is no card to write. Use `aces-ci run --output DIR`.")
    # With its `output` set, a run's folder inside a skill is no part of that skill.
    settings = load_settings({"output": output, "evals": evals}, Use.NOTHING)
    for skill in measured:
        _check_folder(skill, settings, report.tool_version)
    for skill in measured:
        folder.write_card(report, skill, Path(skill.path))
        tell(f"Wrote {skill.path}/{card.CARD} and {card.BADGE}.")


def _check_folder(measured: SkillReport, settings: Settings, made_by: str) -> None:
    path = Path(measured.path)
    shown = escape.terminal(measured.path)
    if not (path / SKILL_FILE).is_file() or not path.resolve().is_relative_to(Path.cwd()):
        raise UsageError(f"{shown} is no skill under this folder. Run the command where the run was made.")
    for name in (card.CARD, card.BADGE):
        ownership.refuse_unless_ours(path / name, ownership.CARD, "Move it away to make room for the card.")
    if load_skill(path, settings).digest != measured.digest:
        cause = (
            "has changed since this run"
            if made_by == __version__
            else f"may have changed since aces-ci {made_by} ran it"
        )
        raise UsageError(f"{shown} {cause}, so the card might not be true of it. Run it again.")
