"""Counts a change's attempts in the store, for runs that have no ledger."""

from dataclasses import dataclass
from itertools import takewhile

from aces_ci.gate.severity import worst_result
from aces_ci.record import digest
from aces_ci.results.report import Attempt, LiveResult
from aces_ci.trials.store import Store
from aces_ci.trials.target import Target


@dataclass(frozen=True)
class AttemptLog:
    store: Store
    base: str | None
    """The commit that the change starts from. Without one there is no change to count attempts at."""

    def earlier(self, target: Target) -> list[Attempt]:
        """Lists the attempts before the first at this content, so that running it again gives the same verdict."""
        logged = self.store.attempts(self._change(target)) if self.base else []
        return list(takewhile(lambda attempt: attempt.digest != _content(target), logged))

    def add(self, target: Target, results: list[LiveResult]) -> None:
        if not self.base or not results:
            return
        worst, logged = worst_result(results), self.store.attempts(self._change(target))
        if worst.verdict != "error" and all(attempt.digest != _content(target) for attempt in logged):
            attempt = Attempt(digest=_content(target), commit="", verdict=worst.verdict, blocks=worst.blocks)
            self.store.save_attempts(self._change(target), [*logged, attempt])

    def _change(self, target: Target) -> str:
        return digest(self.base, target.path)


def _content(target: Target) -> str:
    return digest(target.identity.digest, target.identity.setup)
