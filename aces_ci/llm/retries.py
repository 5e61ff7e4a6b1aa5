"""What a provider's failure means, and whether to try again. Status 0 stands for no response at all."""

import random
from contextlib import suppress

from aces_ci.redaction import redact, without_logins

LONGEST_WAIT = 60
RATE_LIMIT_PATIENCE = 3
"""A rate limit passes by itself, so it gets this many times the usual retries."""
REMEDIES = {
    401: "Check the key.",
    402: "Check the account's billing.",
    403: "Check that the key may use this model.",
    404: "Check the model's name and `base-url`.",
}


def describe_failure(model_name: str, status: int, body: str) -> str:
    if status == 200:
        return f"{model_name} gave an empty or unreadable reply."
    said = " ".join(without_logins(redact(body)[:10_000]).split())[:300]
    return f"{model_name} failed: {f'HTTP {status} ' if status else ''}{said}."


def remedy_for(status: int, body: str) -> str | None:
    """What the user must do, where no later call can succeed either."""
    out_of_credit = status != 200 and ("insufficient_quota" in body or "credit balance" in body)
    return REMEDIES.get(402 if out_of_credit else status)


def may_pass(status: int) -> bool:
    return not 300 <= status < 500 or status in (408, 409, 429)


class Retries:
    """The allowance of one call."""

    def __init__(self, count: int) -> None:
        self._left = count * RATE_LIMIT_PATIENCE
        self._made = 0

    def wait_after(self, status: int, retry_after: str | None) -> float | None:
        """Seconds to wait before trying again, or None to give up."""
        self._left -= 1 if status == 429 else RATE_LIMIT_PATIENCE
        self._made += 1
        if self._left < 0 or not may_pass(status):
            return None
        with suppress(ValueError):
            if (asked := float(retry_after or "")) >= 0:
                return min(asked, LONGEST_WAIT)
        return min(0.25 * 2.0**self._made, LONGEST_WAIT) * random.uniform(0.5, 1)
