"""What kind of live run is asked for."""

from dataclasses import dataclass
from typing import Literal

from aces_ci.trials.sharding import FinishedShard

Occasion = Literal["change", "release", "schedule"]


@dataclass(frozen=True)
class LiveRun:
    occasion: Occasion = "change"
    fresh: bool = False
    """Reuse no stored trial."""
    resumes: str | None = None
    """Names a fresh run, such as a release. Running it again reuses its own trials."""
    dry_run: bool = False
    refusal: str | None = None
    """Why the run cannot happen here, and the remedy."""
    finished_shards: list[FinishedShard] | None = None
    """Take the results from these, and run nothing."""
