"""`aces-ci calibrate`: test a judge."""

import asyncio
from pathlib import Path
from typing import Any

import click

from aces_ci.authoring.anchors import SHIPPED, Anchor, load_anchors
from aces_ci.authoring.calibrate import Calibration, calibrate
from aces_ci.cli.options import JUDGE, format_option, load_settings, setting_options
from aces_ci.cli.output import as_json
from aces_ci.errors import EXIT_BLOCKED, EXIT_OK, UsageError
from aces_ci.llm.client import open_models
from aces_ci.redaction import redacted
from aces_ci.report.escape import terminal
from aces_ci.settings import Settings, Use


@click.command()
@click.option("--anchors", "files", multiple=True, type=Path, metavar="FILE", help="Anchors of your own. Repeatable.")
@click.option("--shipped/--no-shipped", default=True, help="Also use the shipped, model-labelled anchors.")
@click.option("--limit", type=click.IntRange(2), help="Use only the first so many anchors. Yours come first.")
@click.option("--repeats", type=click.IntRange(1, 20), default=3, show_default=True, help="Gradings of each anchor.")
@setting_options(*JUDGE, "concurrency", "model_timeout", "max_minutes", "max_tokens", "max_cost")
@format_option
def command(files: list[Path], shipped: bool, limit: int | None, repeats: int, form: str, **flags: Any) -> int:
    """Test a judge on runs whose right grades are known. Exits 1 if it should not gate merges."""
    settings = load_settings(flags, Use.MODELS)
    paths = [*files, SHIPPED] if shipped else files
    anchors = [anchor for path in paths for anchor in load_anchors(path)][:limit]
    if not anchors:
        raise UsageError("`--no-shipped` needs `--anchors FILE`.")
    result = redacted(asyncio.run(_measure(anchors, repeats, settings)))
    click.echo(as_json(result) if form == "json" else _text(result))
    return EXIT_OK if result.fit_to_gate else EXIT_BLOCKED


async def _measure(anchors: list[Anchor], repeats: int, settings: Settings) -> Calibration:
    async with open_models(settings) as models:
        judge = models.judge()
        click.echo(f"Asking {judge.name} for {len(anchors) * repeats} gradings.", err=True)
        return await calibrate(anchors, judge, repeats)


def _text(result: Calibration) -> str:
    shares = {
        "agreement": result.agreement,
        "false passes": result.false_passes,
        "false fails": result.false_fails,
        "repeatability": result.repeatability,
    }
    verdict = "is fit to gate" if result.fit_to_gate else "should not gate"
    lines = [
        f"{result.judge} {verdict}.",
        *result.reasons,
        f"{result.anchors} anchors, {result.repeats} times each: {result.judgements} judgements, "
        f"{result.unusable} unusable gradings, {result.outages} lost to the provider.",
    ]
    for name, share in shares.items():
        lines.append(f"{name}: not measured" if share is None else f"{name}: {share:.0%}")
    for mistake in result.mistakes:
        error = "false pass" if mistake.given else "false fail"
        lines.append(f"{error}: {mistake.anchor}: {mistake.question}: {mistake.reason}")
    return "\n".join(map(terminal, lines))
