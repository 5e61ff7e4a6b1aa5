"""`aces-ci grade`."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from aces_ci.atif import Trajectory, text_of
from aces_ci.cli import options
from aces_ci.cli.output import as_json, claim_output, finish
from aces_ci.errors import EXIT_OK, UsageError, describe
from aces_ci.files import decode
from aces_ci.grading.grader import grade, needs_judge
from aces_ci.llm.client import open_models
from aces_ci.redaction import redacted
from aces_ci.report import escape
from aces_ci.report.folder import REPORT_FILE, read_report
from aces_ci.results.report import SkillReport
from aces_ci.results.trial import Grade, TrialOutput
from aces_ci.settings import Settings, Use
from aces_ci.skills.discovery import select_paths
from aces_ci.trials.cases import CaseRun, cases_of
from aces_ci.trials.regrade import grade_again
from aces_ci.trials.target import Target, targets_of


@click.command("grade")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--skill", type=click.Path(path_type=Path), help="For ATIF files: the skill whose cases they attempt.")
@click.option("--case", "case_id", metavar="ID", help="For ATIF files: the case. [default: the one with their prompt]")
@options.setting_options(*options.JUDGE, *options.STORAGE, "lift_threshold", "max_rounds", "concurrency", "evals")
@options.format_option
def command(paths: tuple[Path, ...], skill: Path | None, case_id: str | None, form: str, **flags: Any) -> int:
    """Grade trajectories again, with no agent run.

    Give the output folder of a run, for a new Report under today's checks and judge. Or give ATIF files
    from any tool, with --skill, for each one's metrics.
    """
    settings = options.load_settings(flags, Use.MODELS | Use.OUTPUT)
    if len(paths) == 1 and ((paths[0] / REPORT_FILE).is_file() or paths[0].match("report*.json")):
        folder, stored = paths[0] if paths[0].is_dir() else paths[0].parent, read_report(paths[0])
        ran = [each for each in stored.skills if any(case.trials for result in each.live for case in result.cases)]
        if not ran:
            raise UsageError(f"{folder}: this run has no trials. Give the output folder of a live run.")
        settings = claim_output(settings, is_live=True)
        targets = [_target_of(each, settings) for each in ran]
        return finish(asyncio.run(grade_again(stored, folder, targets, settings)), settings, form)
    if not skill:
        raise UsageError(
            f"{paths[0]} is not a run's output folder. To grade ATIF files, name their skill with --skill."
        )
    (target,) = targets_of(select_paths([skill], settings), settings, together=True)
    if target.problem:
        raise UsageError(target.problem)
    files = [file for path in paths for file in (sorted(path.rglob("trajectory.json")) if path.is_dir() else [path])]
    if not files:
        raise UsageError(f"{paths[0]}: found no trajectory.json. Name ATIF files, or a folder that holds some.")
    trajectories = [_read(file) for file in files]
    exams = [_exam_for(*each, cases_of(target), case_id) for each in zip(files, trajectories, strict=True)]
    _print(files, exams, asyncio.run(_grade(exams, trajectories, target.settings)), form)
    return EXIT_OK


def _target_of(stored: SkillReport, settings: Settings) -> Target:
    selection = select_paths([Path(stored.path)], settings)
    itself = [selected for selected in selection.skills if selected.skill.path == stored.path]
    selection = replace(selection, skills=itself or selection.skills)
    return replace(targets_of(selection, settings, together=True)[0], path=stored.path)


def _read(file: Path) -> Trajectory:
    try:
        return Trajectory.model_validate_json(decode(file.read_bytes(), str(file)))
    except ValidationError as error:
        raise UsageError(f"{file}: this is not an ATIF v1 trajectory: {describe(error)[:300]}.") from None


def _exam_for(file: Path, trajectory: Trajectory, exams: list[CaseRun], case_id: str | None) -> CaseRun:
    asked = " ".join(" ".join(text_of(step.message) for step in trajectory.steps if step.source == "user").split())
    fitting = [
        exam for exam in exams if (exam.id == case_id if case_id else " ".join(exam.case.prompt.split()) in asked)
    ]
    if not fitting:
        known = ", ".join(exam.id for exam in exams) or "none"
        raise UsageError(f"{file}: it matches no case. Choose one with --case. The skill's cases are: {known}.")
    return max(fitting, key=lambda exam: len(exam.case.prompt))


async def _grade(exams: list[CaseRun], trajectories: list[Trajectory], settings: Settings) -> list[Grade]:
    async with open_models(settings) as models:
        judge = models.judge() if any(needs_judge(exam.case) for exam in exams) else None
        return await asyncio.gather(
            *(
                grade(exam.case, exam.version.skill.bundle, TrialOutput(trajectory=trajectory), judge)
                for exam, trajectory in zip(exams, trajectories, strict=True)
            )
        )


def _print(files: list[Path], exams: list[CaseRun], grades: list[Grade], form: str) -> None:
    rows = list(zip(files, exams, map(redacted, grades), strict=True))
    if form == "json":
        graded = [{"file": str(file), "case": exam.id, **one.model_dump(mode="json")} for file, exam, one in rows]
        click.echo(as_json({"grades": graded}))
        return
    for file, exam, one in rows:
        click.echo(escape.terminal(f"{file}: case {exam.id}" + (f", judged by {one.judge}" if one.judge else "")))
        for metric, score in one.scores.items():
            click.echo(escape.terminal(f"  {metric:<17}{score.value:.2f}  {' '.join(score.evidence)[:200]}"))
