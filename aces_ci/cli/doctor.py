"""`aces-ci doctor`."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from aces_ci.agents.registry import pairings
from aces_ci.cli import options
from aces_ci.cli.output import as_json
from aces_ci.errors import EXIT_OK, AcesError, CannotEvaluate, UsageError
from aces_ci.llm.client import open_models
from aces_ci.llm.endpoint import endpoint_for, judge_endpoint
from aces_ci.llm.model import Message, Request
from aces_ci.redaction import redact
from aces_ci.report import escape
from aces_ci.sandbox.containers import docker_problem
from aces_ci.settings import Settings
from aces_ci.skills.discovery import select_paths
from aces_ci.trials.subject import subjects_of


@click.command("doctor")
@options.setting_options(*options.JUDGE, "agent")
@options.format_option
def command(form: str, **flags: Any) -> int:
    """Check that a live run could start here.

    It sends each model one short request.
    """
    settings = options.load_settings(flags)
    probes: dict[str, Callable[[Settings], str]] = {
        "git": _git,
        "skills": _skills,
        "docker": _docker,
        "models": _models,
    }
    checks, exit_code = [], EXIT_OK
    for name, probe in probes.items():
        try:
            checks.append({"name": name, "ok": True, "detail": probe(settings)})
        except AcesError as error:
            checks.append({"name": name, "ok": False, "detail": redact(str(error))})
            exit_code = max(exit_code, error.exit_code)
    if form == "json":
        click.echo(as_json({"checks": checks}))
    else:
        for check in checks:
            click.echo(escape.terminal(f"{'ok' if check['ok'] else 'PROBLEM':<8}{check['name']:<8}{check['detail']}"))
    return exit_code


def _git(settings: Settings) -> str:
    if not shutil.which("git"):
        raise CannotEvaluate("git is not on PATH, and `check` and `changed` need it. Install git.")
    return "git is installed."


def _skills(settings: Settings) -> str:
    subjects = subjects_of(select_paths([Path()], settings), settings)
    if problems := [subject.problem for subject in subjects if subject.problem]:
        raise UsageError(f"{len(problems)} of {len(subjects)} cannot be run. The first: {problems[0]}")
    return f"{len(subjects)} found, {sum(subject.measurable for subject in subjects)} with evals that measure lift."


def _docker(settings: Settings) -> str:
    if set(settings.agent) == {"inline"}:
        return "The `inline` agent does not need it."
    if problem := docker_problem():
        raise CannotEvaluate(problem)
    return "The engine answers."


def _models(settings: Settings) -> str:
    endpoints = dict.fromkeys([*(endpoint_for(m, settings) for _, m in pairings(settings)), judge_endpoint(settings)])

    async def greet() -> None:
        async with open_models(settings.with_flags(model_retries=1)) as models:
            for endpoint in endpoints:
                await models.connect(endpoint).complete(Request("", (Message("user", "Reply with the word: ready"),)))

    asyncio.run(greet())
    return f"{' and '.join(endpoint.name for endpoint in endpoints)} answered."
