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

MAX_PROCESSES, SMALLEST_SHARE = 4, 40

Item = TypeVar("Item")
Result = TypeVar("Result")

_work_on_share: Callable[[int], list[Any]]
"""Set in each worker."""


def in_shares(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Gives `work(items)`, where `work` gives one result per item."""
    count = min(_usable_cores(), MAX_PROCESSES, len(items) // SMALLEST_SHARE)
    if count < 2:
        return work(items)

    def work_on_share(share: int) -> list[Result]:
        return work(items[share::count])

    # Forked workers already hold the skills that were read, so only numbers and results are pickled.
    fork = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(count - 1, fork, _start_worker, (work_on_share,)) as pool:
        others = pool.map(_run_share, range(1, count))
        try:
            shares = [work_on_share(0), *others]
        except concurrent.futures.BrokenExecutor:
            raise CannotEvaluate("A scan process was killed, perhaps for memory. Scan fewer skills at once.") from None
    return [shares[at % count][at // count] for at in range(len(items))]


def _usable_cores() -> int:
    """Counts one where forking is unsafe: on macOS, or beside another thread."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))


def _start_worker(work_on_share: Callable[[int], list[Any]]) -> None:
    global _work_on_share
    _work_on_share = work_on_share
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports an interrupt.


def _run_share(share: int) -> list[Any]:
    return _work_on_share(share)
