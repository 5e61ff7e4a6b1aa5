"""Settings of the whole process, for the front doors. A short run's time is mostly imports."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn


def run(front_door: str) -> NoReturn:
    """Calls that module's `main`. It is imported after the set-up, which makes imports quicker and interruptible."""
    codes: list[int] = []
    atexit.register(_leave, codes)  # first in, so last out
    set_up()
    codes.append(import_module(front_door).main())
    sys.exit(codes[0])


def _leave(codes: list[int]) -> None:
    """Threads and other exit handlers have ended by now. Freeing every object would only take time."""
    if codes:
        sys.stdout.flush()
        os._exit(codes[0])


def set_up() -> None:
    # A runner sends SIGINT, then SIGTERM. Process 1 would ignore both.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # Imports make many objects and no garbage.
    gc.set_threshold(300_000)
    # Our arrays are tiny, and starting a pool of threads for them costs more than any sum.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for pydantic plugins reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # So that a `preload` does not keep replies waiting.
    sys.setswitchinterval(0.0001)


def preload(*steps: str | Callable[[], object]) -> None:
    """Imports modules and calls functions in the background, for work that is waiting on something anyway."""

    def take_steps() -> None:
        for step in steps:
            import_module(step) if isinstance(step, str) else step()

    threading.Thread(target=take_steps).start()
