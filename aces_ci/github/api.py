"""PyGithub, with our own errors and with every wait bounded."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import github
import requests
from github.Repository import Repository
from github.Requester import Requester

from aces_ci.errors import AcesError

API_VERSION = "2022-11-28"
"""The only one that Enterprise Server has before 3.21. Nothing here uses a field that 2026-03-10 removes."""
ACTIONS_BOT = "github-actions[bot]"
ATTEMPTS = 3
PATIENCE_SECONDS = 75.0
"""All the waiting of one run."""
SECONDARY_LIMIT_SECONDS = 60.0
HICCUP_SECONDS = 0.5

T = TypeVar("T")


class GitHubError(AcesError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """None where trying again cannot help."""


class Forbidden(GitHubError):
    """The token lacks a permission, as a fork's does for every write."""


class GitHub:
    """One repository's API. Reads are retried; a write only inside `retrying`."""

    def __init__(self, api_url: str, repository: str, token: str | None) -> None:
        # PyGithub's own retries repeat a POST that may have landed, and sleep until a rate limit resets.
        client = github.Github(
            auth=github.Auth.Token(token) if token else None,
            base_url=api_url,
            user_agent="aces-ci",
            api_version=API_VERSION,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self._requester = _PatientRequester(**client.requester.kwargs)
        self.repository = Repository(self._requester, url=f"/repos/{repository}")

    def retrying(self, step: Callable[[], T]) -> T:
        """Takes a step until it succeeds or patience ends. It must be safe to repeat."""
        return self._requester.retrying(step)

    def is_self(self, login: str) -> bool:
        """Says whether we post under this login. Only a token other than the workflow's own costs a request."""
        return login == ACTIONS_BOT or login == self._login

    @cached_property
    def _login(self) -> str:
        # `GET /user` is closed to apps. This answers for any token.
        _, reply = self.retrying(lambda: self._requester.graphql_query("{ viewer { login } }", {}))
        return str(reply["data"]["viewer"]["login"])


class _PatientRequester(Requester):
    """Every request of PyGithub's objects and pages passes through here."""

    _patience = PATIENCE_SECONDS

    def requestJsonAndCheck(self, verb: str, *arguments: Any, **options: Any) -> tuple[dict[str, Any], Any]:
        send = partial(self._send, verb, *arguments, **options)
        return self.retrying(send) if verb == "GET" else send()

    def graphql_query(self, query: str, variables: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        try:
            return super().graphql_query(query, variables)
        except github.GithubException as error:  # GraphQL sends its errors with a 200
            raise _explained(error) from None

    def retrying(self, step: Callable[[], T]) -> T:
        for attempt in range(1, ATTEMPTS):
            try:
                return step()
            except GitHubError as error:
                if error.retry_after is None or error.retry_after * attempt > self._patience:
                    raise
                self._patience -= error.retry_after * attempt
                time.sleep(error.retry_after * attempt)
        return step()

    def _send(self, *arguments: Any, **options: Any) -> tuple[dict[str, Any], Any]:
        try:
            headers, reply = super().requestJsonAndCheck(*arguments, **options)
        except github.GithubException as error:
            raise _explained(error) from None
        except (requests.RequestException, ValueError) as error:
            raise GitHubError(f"GitHub could not be reached ({type(error).__name__})", HICCUP_SECONDS) from None
        is_wrapped_text = isinstance(reply, dict) and isinstance(reply.get("data"), str)  # such as a proxy's page
        if reply is None or is_wrapped_text:
            raise GitHubError("GitHub's reply was not JSON", HICCUP_SECONDS)
        return headers, reply


def _explained(error: github.GithubException) -> GitHubError:
    said = error.data.get("message", "") if isinstance(error.data, dict) else ""
    message = f"GitHub answered {error.status} {said}".strip()
    wait = _wait_before_retrying(error.status, error.headers or {}, said)
    if wait is None and error.status == 403 and "not accessible" in said:
        return Forbidden(message)
    return GitHubError(message, wait)


def _wait_before_retrying(status: int, headers: dict[str, str], said: str) -> float | None:
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        return max(1, float(headers.get("x-ratelimit-reset", "inf")) - time.time())
    if status == 429 or "rate limit" in said:
        return SECONDARY_LIMIT_SECONDS
    return HICCUP_SECONDS if status >= 500 else None
