"""`aces-ci export`: a skill's cases as Harbor tasks."""

import re
from pathlib import Path
from typing import Any

import click

from aces_ci.agents.harbor.task import task_for, write_files
from aces_ci.cli.options import load_settings, setting_options
from aces_ci.errors import UsageError
from aces_ci.report.escape import terminal
from aces_ci.settings import Use
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.selection import Selected, Selection
from aces_ci.trials.arms import exported
from aces_ci.trials.target import Target


@click.command("export")
@click.argument("path", metavar="SKILL", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@setting_options("evals", "image")
def command(path: Path, folder: Path, **flags: Any) -> int:
    """Write a skill's cases as Harbor tasks."""
    settings = load_settings(flags, Use.TRIALS)
    skill = load_skill(path, settings)
    target = Target.of(Selected(skill), Selection([], list))
    if target.problem or not (exams := exported(target)):
        raise UsageError(target.problem or f"{skill.path} has no cases to export. Try `aces-ci generate`.")
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Name a new folder.")
    # Harbor uploads a skill's whole folder, so it gets a copy without the answer key.
    write_files(folder / "skills" / skill.bundle.name, target.members[0].skill.bundle.files)
    for number, (exam, assignment) in enumerate(exams, 1):
        case, name = exam.case, f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', exam.id)[:60]}"
        alone = exam.mode == "custom_only" or case.harbor_task
        fair = [] if alone else [check for check in case.checks if check.fair]
        typed = [check for check in fair if check.type != "prose" and not check.type.startswith("tool-")]
        whole = bool(alone) or (typed == fair and bool(typed or not case.reference))
        write_files(folder / "tasks" / name, task_for(assignment, target.settings, typed, whole))
        decides = typed or assignment.grader or case.harbor_task
        note = "no reward, as code can decide nothing" if not decides else "reward" if whole else "partial_reward only"
        click.echo(terminal(f"{folder / 'tasks' / name}: {note}"))
    return 0
