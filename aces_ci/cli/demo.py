"""`aces-ci demo`."""

import asyncio
import contextlib
import tempfile
from pathlib import Path
from typing import Any

import click

from aces_ci.agents.base import TrialInput
from aces_ci.agents.sandboxed import prepare_sandbox
from aces_ci.cli import options
from aces_ci.cli.output import as_json
from aces_ci.demo.walkthrough import check_change, make_repository
from aces_ci.errors import EXIT_CANNOT_EVALUATE, EXIT_OK, CannotEvaluate
from aces_ci.llm.budget import Budget
from aces_ci.report import markdown
from aces_ci.report.folder import claim, write_outputs
from aces_ci.report.progress import progress
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import PYTHON_IMAGE
from aces_ci.settings import Settings


@click.command("demo")
@options.setting_options(*options.JUDGE, "agent", "concurrency", "max_rounds", "build_network", "output")
@options.format_option
def command(form: str, **flags: Any) -> int:
    """Gate a change to four example skills, and print the comment. Needs no key."""
    settings = Settings.load(options.given(flags)).with_flags(image=PYTHON_IMAGE)  # its skills need no tools
    if settings.output:
        claim(settings.output)
        settings = settings.with_flags(output=settings.output.absolute())
    no_sandbox = None if flags["agent"] else asyncio.run(_sandbox_problem(settings))
    if no_sandbox:
        settings = settings.with_flags(agent="inline")
    with tempfile.TemporaryDirectory(prefix="aces-ci-demo-") as folder, contextlib.chdir(folder):
        make_repository(Path.cwd())
        with progress(settings) as on_event:
            report = asyncio.run(check_change(Path.cwd(), settings, on_event))
    if no_sandbox:
        note = f"Without Docker this used the `inline` agent, which cannot run scripts. {no_sandbox}"
        report = report.model_copy(update={"notes": [*report.notes, note]})
    try:
        click.echo(as_json(report) if form == "json" else markdown.render(report))
    finally:
        if settings.output:
            write_outputs(report, settings.output)
    ran = any(result.rounds for skill in report.skills for result in skill.live)
    return EXIT_OK if ran else EXIT_CANNOT_EVALUATE


async def _sandbox_problem(settings: Settings) -> str | None:
    """Says why no sandbox can start. An engine that answers may still be unable to fetch the image."""
    try:
        async with Sandboxes(settings, Budget(settings)) as sandboxes:
            await prepare_sandbox(TrialInput(""), settings, sandboxes)
    except CannotEvaluate as error:
        return str(error)
    return None
