"""What a command shows: the Report, on stdout."""

import json
from typing import Any

import click

from aces_ci.record import Record
from aces_ci.report import escape, terminal
from aces_ci.results.report import Report
from aces_ci.settings import Settings


def finish(report: Report, settings: Settings, form: str, *, quiet: bool = False) -> int:
    """Prints first, so that a full disk cannot cost the verdict."""
    click.echo(as_json(report) if form == "json" else terminal.render(report))
    if settings.output:
        from aces_ci.report.folder import write_outputs

        write_outputs(report, settings.output)
        if not quiet:
            click.echo(f"Wrote {escape.terminal(str(settings.output / 'report.html'))} and the other forms.", err=True)
    return report.exit_code


def as_json(value: Record | dict[str, Any]) -> str:
    if isinstance(value, Record):
        return escape.printable_json(value.model_dump_json(indent=1))
    return escape.printable_json(json.dumps(value, indent=1, ensure_ascii=False))
