"""Spreads a large scan over the machine's cores."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

MAX_PROCESSES, SMALLEST_SHARE = 4, 40

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_shares(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """`work(items)`, where `work` gives one result per item.

    Forked children already hold the skills that were read, where a pool would have to start up and be sent them.
    """
    can_fork = (
        sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1
    )  # libraries start threads too
    count = min(len(os.sched_getaffinity(0)), MAX_PROCESSES, len(items) // SMALLEST_SHARE) if can_fork else 1
    if count < 2:
        return work(items)
    import pickle

    with ExitStack() as stack:
        pipes = []
        for share in range(1, count):
            reading, writing = os.pipe()
            if not (child := os.fork()):
                try:
                    os.close(reading)
                    with os.fdopen(writing, "wb") as pipe:
                        pipe.write(pickle.dumps(work(items[share::count])))
                    os._exit(0)
                finally:
                    os._exit(1)
            os.close(writing)
            stack.callback(os.waitpid, child, 0)
            stack.callback(os.kill, child, signal.SIGKILL)
            pipes.append(stack.enter_context(os.fdopen(reading, "rb")))
        shares = [work(items[::count])]
        for share, answer in enumerate(pipes, 1):
            try:
                shares.append(pickle.load(answer))
            except (EOFError, pickle.UnpicklingError):  # Doing a failed share here brings up its real error.
                shares.append(work(items[share::count]))
    return [shares[at % count][at // count] for at in range(len(items))]
