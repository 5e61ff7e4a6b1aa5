"""`aces-ci init`: the workflow file, or the start of a custom grader or a Harbor task."""

import re
from pathlib import Path

import click

from aces_ci.cli.options import load_settings
from aces_ci.errors import UsageError
from aces_ci.evals.documents import locate
from aces_ci.files import write_atomically
from aces_ci.report.escape import terminal
from aces_ci.skills.discovery import load_skill

ACTION = "aces-ci/aces-ci@v0"
SCAFFOLDS = Path(__file__).with_name("scaffolds")
WORKFLOW = Path(".github/workflows/aces-ci.yml")
NEXT_STEPS = """Next, in the repository on GitHub:
  1. Add ANTHROPIC_API_KEY or OPENAI_API_KEY as an Actions secret.
  2. Create the labels run-live-eval and waive-live-eval.
  3. Require the check `aces-ci` in the default branch's ruleset."""


@click.command("init")
@click.option("--action", default=ACTION, show_default=True, help="The action that the workflow uses.")
@click.option("--grader", metavar="SKILL", type=click.Path(path_type=Path), help="Start a custom grader instead.")
@click.option("--task", metavar="SKILL", type=click.Path(path_type=Path), help="Start a Harbor task instead.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def command(action: str, grader: Path | None, task: Path | None, force: bool) -> int:
    """Write the GitHub workflow, or start a custom grader or a Harbor task."""
    files: dict[Path, str] = {}
    if grader:
        files[_evals_folder(grader) / "grader.py"] = (SCAFFOLDS / "grader.py.txt").read_text()
    if task:
        source, target = SCAFFOLDS / "task", _evals_folder(task) / "harbor/first-task"
        files |= {target / f.relative_to(source): f.read_text() for f in sorted(source.rglob("*")) if f.is_file()}
    advice = "It fails until you fill it in."
    if not files:
        files = {_repository_root() / WORKFLOW: workflow(action)}
        advice = NEXT_STEPS
        if action == ACTION:
            advice += (
                f"\n  4. Replace {ACTION} with your copy of the action, or run `init --action OWNER/REPOSITORY@SHA`."
            )
    for path, content in files.items():
        if (path.exists() or path.is_symlink()) and not force and not _holds(path, content):
            raise UsageError(f"{_shown(path)}: this file exists, so nothing was written. Use --force to replace it.")
    for path, content in files.items():
        write_atomically(path, content)
        click.echo(terminal(f"Wrote {_shown(path)}"))
    click.echo(advice)
    return 0


def workflow(action: str = ACTION) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise UsageError("--action: write OWNER/REPOSITORY@REF, or ./FOLDER for a copy in this repository.")
    return (SCAFFOLDS / "workflow.yml").read_text().replace("uses: ACTION", f"uses: {action}")


def _repository_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in [here, *here.parents] if (folder / ".git").exists()), here)


def _evals_folder(path: Path) -> Path:
    skill = load_skill(path, load_settings({}))
    return skill.root / locate(skill)[0]


def _holds(path: Path, content: str) -> bool:
    return path.is_file() and path.read_bytes() == content.encode()


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
