"""Copes with a server that ignores `stream`, and answers with one JSON object."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2

from aces_ci.llm.failures import CallFailed
from aces_ci.llm.http_client import HttpClient

_replayed: ContextVar[bytes | None] = ContextVar("replayed", default=None)


class NotStreamed(Exception):
    def __init__(self, body: bytes) -> None:
        self.body = body


@contextmanager
def replaying(body: bytes) -> Iterator[None]:
    """Answers this task's request with a reply that has arrived already, so that it is not paid for twice."""
    token = _replayed.set(body)
    try:
        yield
    finally:
        _replayed.reset(token)


class ReplayingClient(HttpClient):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if (body := _replayed.get()) is not None:
            return httpx2.Response(200, content=body, headers={"content-type": "application/json"}, request=request)
        response = await super().send(request, stream=stream, **options)
        if response.status_code == 200 and response.headers.get("content-type", "").startswith("application/json"):
            body = await response.aread()
            _raise_if_error(body)
            if stream:
                raise NotStreamed(body)
        return response


def _raise_if_error(body: bytes) -> None:
    with suppress(ValueError, AttributeError, RecursionError):
        if error := json.loads(body).get("error"):
            raise CallFailed.inside_reply(error)
