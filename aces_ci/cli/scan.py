"""`aces-ci scan`."""

from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from aces_ci import trust
from aces_ci.cli import options
from aces_ci.cli.output import claim_output, finish, listing_of, listing_options, tell
from aces_ci.results.report import Severity
from aces_ci.scanning import scan
from aces_ci.scans.repairs import repair
from aces_ci.settings import Use
from aces_ci.skills.scan_selection import against_head, select_for_scan, select_holding
from aces_ci.skills.selection import Selection


@click.command("scan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--changed-files",
    is_flag=True,
    help="PATHS are files: report what is new since HEAD in the skills and plugins that hold them.",
)
@click.option("--fix", is_flag=True, help="First make the repairs that are safe, and then report what remains.")
@options.setting_options(*options.SELECTION, *options.SCAN, *options.JUDGE, *options.STORAGE)
@listing_options
@options.format_option
def command(
    paths: tuple[Path, ...],
    changed_files: bool,
    fix: bool,
    rules: tuple[str, ...],
    severity: Severity | None,
    everything: bool,
    form: str,
    **flags: Any,
) -> int:
    """Scan every skill and plugin under PATHS: structure, scripts, security and overlap.

    It needs no key and runs nothing from the skills. With a model key it adds the LLM rubric.
    """
    listing = listing_of(rules, severity, everything)
    settings = options.load_settings(flags, Use.NOTHING)
    if not flags["trust"]:
        settings = trust.for_scan(settings)
    select = partial(select_holding if changed_files else select_for_scan, paths, settings)
    settings = claim_output(settings, is_live=False)
    if fix:
        _fix(select(), listing.rules)
    with against_head(select(), settings) if changed_files else nullcontext(select()) as selection:
        report = scan(selection, settings)
    return finish(report, settings, form, listing=listing)


def _fix(selection: Selection, rules: tuple[str, ...]) -> None:
    made = Counter(one.rule for one in repair(selection.present, rules))
    tally = ", ".join(f"{rule} {number:,}" for rule, number in made.most_common())
    tell(f"Fixed: {tally}." if made else "Nothing could be fixed safely.")
