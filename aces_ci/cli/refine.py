"""`aces-ci refine`: improve a skill's cases from a recorded run."""

import asyncio
from pathlib import Path
from typing import Any

import click

from aces_ci.authoring.editing import Edit
from aces_ci.authoring.refine import propose
from aces_ci.authoring.review import Lesson, review
from aces_ci.cli.generate import print_diff
from aces_ci.cli.options import JUDGE, load_settings, setting_options
from aces_ci.errors import UsageError
from aces_ci.evals.loading import load_suite
from aces_ci.llm.client import open_models
from aces_ci.report.escape import terminal
from aces_ci.report.folder import DEFAULT_OUTPUT, read_report
from aces_ci.results.report import CaseResult, SkillReport
from aces_ci.scans.masking import masked
from aces_ci.settings import Settings, Use
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.skill import Skill


@click.command("refine")
@click.argument("path", metavar="SKILL", type=click.Path(path_type=Path))
@click.option(
    "--from",
    "--output",
    "run",
    type=click.Path(path_type=Path),
    help=f"A run's output folder. [default: {DEFAULT_OUTPUT}]",
)
@click.option("--write", is_flag=True, help="Apply the diff.")
@setting_options(*JUDGE, "evals")
def command(path: Path, run: Path | None, write: bool, **flags: Any) -> int:
    """Propose references and checks from a recorded run, as a diff."""
    settings = load_settings(flags, Use.MODELS | Use.OUTPUT)
    skill = load_skill(path, settings)
    settings = skill.settings
    suite = load_suite(masked(skill), settings)
    if not suite:
        raise UsageError(f"{skill.path} has no evals to refine. Start with `aces-ci generate {skill.path}`.")
    run = run or settings.output or DEFAULT_OUTPUT
    output = run if run.is_dir() else run.parent
    found = review(skill, suite, _recorded_cases(skill, run), output)
    for note in found.notes:
        click.echo(terminal(note), err=True)
    edits = asyncio.run(_propose(skill, found.lessons, settings, output)) if found.lessons else []
    _deliver(edits, write)
    return 0


def _deliver(edits: list[Edit], write: bool) -> None:
    if not edits:
        click.echo("There is nothing to propose.", err=True)
        return
    for edit in edits:
        print_diff(edit)
        if write:
            edit.save()
    done = "Applied. Run the skill again to measure it on these cases." if write else "Apply this with `--write`."
    click.echo(done, err=True)


def _recorded_cases(skill: Skill, run: Path) -> list[CaseResult]:
    matching = _reports_of(skill, read_report(run).skills) if run.exists() else []
    cases = [case for report in matching for result in report.live for case in result.cases]
    if len(matching) != 1 or not cases:
        raise UsageError(f"{run}: there is no live run of {skill.path} here. Make one with `aces-ci run {skill.path}`.")
    return cases


def _reports_of(skill: Skill, reports: list[SkillReport]) -> list[SkillReport]:
    by_path = [report for report in reports if report.path == skill.path]
    # The run may have been made from another directory.
    return by_path or [report for report in reports if report.name == skill.name]


async def _propose(skill: Skill, lessons: list[Lesson], settings: Settings, output: Path) -> list[Edit]:
    async with open_models(settings) as models:
        return await propose(skill, lessons, models.judge(), output)
