"""`aces_ci.scan`. It imports nothing that only live runs need."""

import asyncio
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from aces_ci import scanning
from aces_ci.api.arguments import ModelArgument, Paths, as_paths
from aces_ci.llm.model import Model
from aces_ci.report import folder
from aces_ci.results.report import Report
from aces_ci.settings import Settings, SettingsFile, Use
from aces_ci.skills.scan_selection import select_for_scan
from aces_ci.trust import check, for_scan


def scan(paths: Paths = ".", *, judge: str | Model | None = None, trust: bool = False, **settings: Any) -> Report:
    """Scans every skill and plugin under the paths. Keyword arguments are settings, and win over `.aces.yml`.

    `trust` obeys that file's servers, variables and outside paths, as `aces-ci trust` does.
    """
    given = ModelArgument.of(judge)
    loaded = Settings.load({**settings, "judge": given.name}, SettingsFile.nearest())
    if not trust:
        if given.own:
            check(loaded, Use.MODELS)
        loaded = for_scan(loaded)
    selection = select_for_scan(as_paths(paths), loaded)
    output = folder.claim_for(loaded, is_live=False).output
    if loaded.output and not output:
        warnings.warn(f"{loaded.output} holds a live run's report, so nothing is written there.", stacklevel=2)
    report = _outside_the_event_loop(partial(scanning.scan, selection, loaded, given.own))
    if output:
        folder.write_outputs(report, output)
    return report


def _outside_the_event_loop(run: Callable[[], Report]) -> Report:
    """Calls `run`, on a thread if this one has an event loop, as in a notebook. The rubric needs a loop of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run).result()
    return run()
