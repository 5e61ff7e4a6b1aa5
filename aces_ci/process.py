"""Settings of the whole process, for the front doors. A short run's time is mostly imports."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module


def set_up() -> None:
    # A runner sends SIGINT, then SIGTERM. Process 1 would ignore both.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # Imports make many objects and no garbage, and nothing needs collecting on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Our arrays are tiny, and starting a pool of threads for them costs more than any sum.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for pydantic plugins reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # So that a `preload` does not keep replies waiting.
    sys.setswitchinterval(0.0005)


def preload(*steps: str | Callable[[], object]) -> None:
    """Imports modules and calls functions in the background, for work that is waiting on something anyway."""

    def take_steps() -> None:
        for step in steps:
            import_module(step) if isinstance(step, str) else step()

    threading.Thread(target=take_steps).start()
