"""Whether a trial filled its context itself, which is an outcome, or met a limit that is not its doing."""

import re

from aces_ci.llm.prices import context_window

STATED_WINDOW = re.compile(r"(?:context (?:length|window|size)(?: is| of)?|tokens >|tokens allowed|n_ctx)\W+(\d{3,9})")
ASSUMED_WINDOW = 32_000


def filled_by_trial(model_name: str, error: str, opening_tokens: int, tokens: int) -> bool:
    """Weighs a context error against the size of the trial's first request and of the one that failed.

    A server's word is not enough, since a broken one says this of every call, or of every call but the first.
    The margins are wide because the sizes may be estimates.
    """
    stated = STATED_WINDOW.search(error.lower())
    window = int(stated[1]) if stated else context_window(model_name) or ASSUMED_WINDOW
    window = max(window, opening_tokens)  # the first request fitted, whatever the error says
    return tokens >= window / 2 and tokens - opening_tokens >= window / 4
