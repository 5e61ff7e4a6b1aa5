"""Shows a run's progress as agent-skills-eval's logging flags ask."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

import click

from aces_ci.cli.compat.config_file import Logging
from aces_ci.cli.output import tell
from aces_ci.events import Event, Listener, ignore
from aces_ci.redaction import redact
from aces_ci.report import escape, ownership
from aces_ci.report.progress import progress
from aces_ci.results import archive
from aces_ci.results.report import CaseResult, Report
from aces_ci.settings import StorageSettings


def is_quiet(logging: Logging) -> bool:
    """Tells whether stderr is to be empty, or JSON lines alone."""
    return logging.format in ("jsonl", "silent")


@contextmanager
def logged_progress(logging: Logging, settings: StorageSettings) -> Iterator[Listener]:
    if isinstance(logging.color, bool):
        click.get_current_context().color = logging.color
    with ExitStack() as stack:
        log = sys.stderr if logging.format == "jsonl" else None
        if logging.file:
            log = stack.enter_context(_open_to_append(logging.file))
        show = ignore if is_quiet(logging) else stack.enter_context(progress(settings))

        def listen(event: Event) -> None:
            if log:
                print(redact(json.dumps(asdict(event), default=str)), file=log)
            show(event)

        yield listen


def _open_to_append(file: Path) -> TextIO:
    """Adds only to a log of events, so that no other file is spoilt. A device such as /dev/stderr is no file."""
    if file.is_file():
        ownership.refuse_unless_ours(file.resolve(), ownership.ANY_EVENT_LOG, "Change `--log-file`.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file.open("a", encoding="utf-8", buffering=1)


def print_answers(logging: Logging, report: Report, output: Path | None) -> None:
    """Prints every prompt and answer, if `--verbose` asks for them."""
    if not logging.verbose or is_quiet(logging) or not output:
        return
    for skill in report.skills:
        for result in skill.live:
            for case in result.cases:
                _print_case(skill.path, case, output, logging.snippet_length)


def _print_case(path: str, case: CaseResult, output: Path, longest: int | None) -> None:
    _quote(f"{path}: case {case.id}", case.prompt, longest)
    for trial in case.trials:
        stored = archive.load(output, trial.id) if trial.id else None
        if stored:
            _quote(f"{trial.arm}, round {trial.round}", stored.outcome.trajectory.answer, longest)


def _quote(label: str, text: str, longest: int | None) -> None:
    tell(label)
    shown = escape.clip(text, longest) if longest else text
    for line in shown.splitlines():
        click.echo(f"  | {escape.terminal(line)}", err=True)
