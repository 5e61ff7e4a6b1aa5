"""Reading the output folders of a sharded run."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from aces_ci.errors import UsageError
from aces_ci.report.folder import REPORT_FILE, read_report
from aces_ci.trials.sharding import FinishedShard


def read_shards(folders: Iterable[Path]) -> list[FinishedShard]:
    """Each folder is a shard's output, or holds several. One that cannot be read counts as missing."""
    finished = []
    for folder in folders:
        for file in [*folder.glob(REPORT_FILE), *sorted(folder.glob(f"*/{REPORT_FILE}"))]:
            with suppress(UsageError):
                finished.append(FinishedShard(file.parent, read_report(file)))
    return finished
