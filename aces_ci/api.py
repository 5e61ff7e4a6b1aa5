"""The Python API. `aces_ci` exports these names."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aces_ci import pipeline, scanning
from aces_ci.errors import UsageError
from aces_ci.events import Listener, ignore
from aces_ci.llm.client import open_models
from aces_ci.results.report import Report
from aces_ci.settings import Settings
from aces_ci.skills.discovery import select_paths
from aces_ci.skills.selection import Selection
from aces_ci.trials.options import LiveRun

if TYPE_CHECKING:
    from aces_ci.llm.model import Model

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def scan(paths: Paths = ".", *, judge: str | Model | None = None, **settings: Any) -> Report:
    """Scans every skill under the paths. Keyword arguments are settings, and win over `.aces.yml`."""
    name, own_judge = _name_or_model(judge)
    loaded = Settings.from_working_directory({**settings, "judge": name})
    return _written(scanning.scan(_select(paths, loaded), loaded, own_judge), loaded)


def evaluate(paths: Paths, **options: Any) -> Report:
    """Runs every skill under the paths with and without itself. Takes the options of `evaluate_async`."""
    import asyncio

    return asyncio.run(evaluate_async(paths, **options))


async def evaluate_async(
    paths: Paths,
    *,
    model: str | Model | None = None,
    judge: str | Model | None = None,
    on_event: Listener = ignore,
    together: bool = False,
    fresh: bool = False,
    **settings: Any,
) -> Report:
    """`model` and `judge` are names such as `openai/NAME`, or objects with a `name` and an async `complete`."""
    (model_name, own_model), (judge_name, own_judge) = _name_or_model(model), _name_or_model(judge)
    loaded = Settings.from_working_directory({**settings, "model": model_name, "judge": judge_name})
    run = pipeline.RunOptions(LiveRun(fresh=fresh), "keyless" if loaded.strict else "none", together)
    models = open_models(loaded, own_model, own_judge)
    report = await pipeline.check(_select(paths, loaded), loaded, run, models=models, on_event=on_event)
    return _written(report, loaded)


def _name_or_model(given: str | Model | None) -> tuple[str | None, Model | None]:
    if given is None or isinstance(given, str):
        return given, None
    if not hasattr(given, "complete"):
        raise UsageError("A model is a name, or an object with `name` and `complete`. See `aces_ci.FunctionModel`.")
    return None, given


def _select(paths: Paths, settings: Settings) -> Selection:
    return select_paths([Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)], settings)


def _written(report: Report, settings: Settings) -> Report:
    if settings.output:
        from aces_ci.report.folder import write_outputs

        write_outputs(report, settings.output)
    return report
