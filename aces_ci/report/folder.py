"""The output folder: every form of one Report, and reading it back."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import ValidationError
from pydantic_core import from_json

from aces_ci.errors import UsageError, describe
from aces_ci.files import write_atomically
from aces_ci.report import card, junit, markdown, sarif
from aces_ci.report.escape import clip
from aces_ci.results.report import Report, SkillReport
from aces_ci.trials.sharding import FinishedShard

REPORT_FILE = "report.json"
STEP_SUMMARY_BYTES = 1_000_000


def write_outputs(report: Report, output: Path) -> None:
    """The JSON goes first, since the rest can be made again from it."""
    from aces_ci.report import html

    write_atomically(output / REPORT_FILE, report.model_dump_json())
    write_atomically(output / "report.md", markdown.render(report, limit_bytes=STEP_SUMMARY_BYTES))
    write_atomically(output / "report.sarif", sarif.render(report))
    write_atomically(output / "junit.xml", junit.render(report))
    write_atomically(output / "report.html", html.render(report, output))
    for skill in report.skills:
        parts = [part.replace("..", "__") for part in PurePosixPath(skill.path).parts if part != "/"]
        folder = output.joinpath("cards", *parts)
        # A pull request can commit a link where the output goes.
        if skill.verdict != "removed" and folder.resolve().is_relative_to(output.resolve()):
            write_card(report, skill, folder)


def prepare_outputs() -> None:
    """Does the slow part of `write_outputs` ahead of it."""
    from aces_ci.report import html

    html.compile_templates()


def write_card(report: Report, skill: SkillReport, folder: Path) -> None:
    write_atomically(folder / card.CARD, card.card(report, skill))
    write_atomically(folder / card.BADGE, card.badge(skill))


def read_report(path: Path) -> Report:
    """`path` is an output folder or the JSON file itself."""
    file = path / REPORT_FILE if path.is_dir() else path
    remedy = "Give the folder that a run wrote with `--output`, or what it printed with `--format json`."
    if not file.is_file():
        raise UsageError(f"{file}: there is no such file. {remedy}")
    content = file.read_bytes()
    try:
        # Windows PowerShell saves redirected output as UTF-16.
        fields = from_json(content.decode(json.detect_encoding(content)), allow_inf_nan=False)
    except ValueError as error:
        raise UsageError(f"{file}: invalid JSON: {error}. {remedy}") from None
    schema = fields.get("schema") if isinstance(fields, dict) else None
    if isinstance(schema, int) and schema > Report().schema_version:
        raise UsageError(f"{file}: this report has format {schema}, from a later aces-ci. Upgrade aces-ci.")
    if schema is None or not {"verdict", "skills"} <= fields.keys():
        raise UsageError(f"{file}: this is not an aces-ci report. {remedy}")
    try:
        return Report.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"{file}: the report is damaged: {clip(describe(error), 300)}. {remedy}") from None


def read_shards(folders: Iterable[Path]) -> list[FinishedShard]:
    """Each folder is a shard's output, or holds several. One that cannot be read counts as missing."""
    finished = []
    for folder in folders:
        for file in [*folder.glob(REPORT_FILE), *sorted(folder.glob(f"*/{REPORT_FILE}"))]:
            with suppress(UsageError):
                finished.append(FinishedShard(file.parent, read_report(file)))
    return finished
