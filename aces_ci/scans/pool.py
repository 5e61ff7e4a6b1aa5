"""Spreads a large scan over the machine's cores."""

import concurrent.futures
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from aces_ci.errors import CannotEvaluate

MAX_PROCESSES, ITEMS_PER_PROCESS, BATCH = 4, 40, 20

Item = TypeVar("Item")
Result = TypeVar("Result")

_work_from: Callable[[int], list[Any]]
"""Set in each worker."""


def in_batches(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Gives `work(items)`, where `work` gives one result per item."""
    count = min(_usable_cores(), MAX_PROCESSES, len(items) // ITEMS_PER_PROCESS)
    if count < 2:
        return work(items)

    def work_from(start: int) -> list[Result]:
        return work(items[start : start + BATCH])

    # Forked workers already hold the items, so only numbers and results are pickled.
    fork = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(count, fork, _start_worker, (work_from,)) as pool:
        try:
            return [result for batch in pool.map(_run_batch, range(0, len(items), BATCH)) for result in batch]
        except concurrent.futures.BrokenExecutor:
            raise CannotEvaluate("A scan process was killed, perhaps for memory. Scan fewer skills at once.") from None


def _usable_cores() -> int:
    """Counts one where forking is unsafe: on macOS, or beside another thread."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))


def _start_worker(work_from: Callable[[int], list[Any]]) -> None:
    global _work_from
    _work_from = work_from
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports an interrupt.


def _run_batch(start: int) -> list[Any]:
    return _work_from(start)
