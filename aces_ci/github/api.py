"""GitHub's API, with every page read and every wait bounded."""

import itertools
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from aces_ci.errors import AcesError

if TYPE_CHECKING:
    from github import GithubException
    from github.Requester import Requester

ACTIONS_BOT = "github-actions[bot]"
ATTEMPTS = 3
PATIENCE_SECONDS = 75.0
"""All the waiting of one run. A secondary rate limit asks for 60."""

T = TypeVar("T")


class GitHubError(AcesError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """None where trying again cannot help."""


class Forbidden(GitHubError):
    """The token lacks a permission, as a fork's does for every write."""


class GitHub:
    """Paths are relative to the repository."""

    def __init__(self, api_url: str, repository: str, token: str | None) -> None:
        self._api_url, self._root, self._token = api_url, f"/repos/{repository}/", token
        self._patience = PATIENCE_SECONDS

    @cached_property
    def _requester(self) -> "Requester":
        import github

        # PyGithub's own retries repeat a POST that may have landed, and sleep until a rate limit resets.
        return github.Github(
            auth=github.Auth.Token(self._token) if self._token else None,
            base_url=self._api_url,
            user_agent="aces-ci",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def get(self, path: str) -> Any:
        return self.retrying(lambda: self.once("GET", path))

    def every(self, path: str, inside: str | None = None, **query: str) -> list[Any]:
        """Every page of a list, which some replies keep `inside` an object."""
        items: list[Any] = []
        for page in itertools.count(1):
            paging = {**query, "per_page": 100, "page": page}
            headers, reply = self.retrying(lambda: self._send("GET", self._root + path, paging))  # noqa: B023
            items += reply[inside] if inside else reply
            if 'rel="next"' not in headers.get("link", ""):
                break
        return items

    def once(self, verb: str, path: str, body: dict[str, Any] | None = None) -> Any:
        return self._send(verb, self._root + path, body=body)[1]

    def retrying(self, step: Callable[[], T]) -> T:
        """The step must be safe to repeat."""
        for attempt in range(1, ATTEMPTS):
            try:
                return step()
            except GitHubError as error:
                if error.retry_after is None or error.retry_after * attempt > self._patience:
                    raise
                self._patience -= error.retry_after * attempt
                time.sleep(error.retry_after * attempt)
        return step()

    def is_self(self, login: str) -> bool:
        """Only a token other than the workflow's own costs a request."""
        return login == ACTIONS_BOT or login == self._login

    @cached_property
    def _login(self) -> str:
        # `GET /user` is closed to apps. This answers for any token.
        query = {"query": "{ viewer { login } }"}
        reply = self.retrying(lambda: self._send("POST", self._requester.graphql_url, body=query))[1]
        if not reply.get("data"):
            raise GitHubError("GitHub did not say whose token this is")
        return str(reply["data"]["viewer"]["login"])

    def _send(
        self, verb: str, url: str, query: dict[str, Any] | None = None, body: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], Any]:
        import github
        import requests

        try:
            headers, reply = self._requester.requestJsonAndCheck(verb, url, query, input=body)
        except github.GithubException as error:
            raise _explained(error) from None
        except (requests.RequestException, ValueError) as error:
            raise GitHubError(f"GitHub could not be reached ({type(error).__name__})", 0.5) from None
        if reply is None or (isinstance(reply, dict) and reply.keys() <= {"data", "url"} and verb == "GET"):
            raise GitHubError("GitHub's reply was not JSON", 0.5)  # PyGithub wraps a proxy's HTML page like this
        return headers, reply


def _explained(error: "GithubException") -> GitHubError:
    headers = error.headers or {}
    said = error.data.get("message", "") if isinstance(error.data, dict) else ""
    message = f"GitHub answered {error.status} {said}".strip()
    if headers.get("retry-after", "").isdigit():
        return GitHubError(message, float(headers["retry-after"]))
    if error.status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        return GitHubError(message, max(1, float(headers.get("x-ratelimit-reset", "inf")) - time.time()))
    if error.status == 429 or "rate limit" in said:
        return GitHubError(message, 60)
    if error.status == 403 and "not accessible" in said:
        return Forbidden(message)
    return GitHubError(message, 0.5 if error.status >= 500 else None)
