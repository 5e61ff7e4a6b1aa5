"""Stands between harnesses and the model: holds the key, and meters and limits each trial.

It serves whatever connections it is given: `serve` takes one socket, and `server` is a protocol factory for
`loop.create_server`. A trial is known by its token alone.
"""

import asyncio
import json
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from aiohttp import web

from aces_ci.errors import AcesError, CannotEvaluate, TrialLost
from aces_ci.llm.budget import Budget
from aces_ci.llm.endpoint import PROVIDERS, Endpoint
from aces_ci.llm.gateway.clock import Clock
from aces_ci.llm.gateway.metering import Meter
from aces_ci.llm.gateway.screening import objection
from aces_ci.llm.retries import Retries, describe_failure, may_pass, remedy_for
from aces_ci.llm.transport import new_session, route_to
from aces_ci.llm.wire import WIRES, is_context_error, usage_of
from aces_ci.redaction import redact
from aces_ci.results.trial import Ending, Usage
from aces_ci.settings import Settings

PATHS = {
    "anthropic": {"/v1/messages": "/v1/messages"},
    "openai": {"/v1/chat/completions": "/chat/completions", "/v1/responses": "/responses"},
}
PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
MAX_REQUEST_BYTES = 32 * 2**20
MAX_REFUSALS_KEPT = 10


def check_endpoint(endpoint: Endpoint) -> None:
    if PROVIDERS[endpoint.provider].key_variable is None:
        raise CannotEvaluate(
            f"Harnesses cannot use {endpoint.name}: the gateway does not sign requests for {endpoint.provider}. "
            "Use `--agent builtin` or `inline`, or an openai/ or anthropic/ model, with `base-url` if need be."
        )


@dataclass
class GatewaySession:
    """One trial's use of the model."""

    endpoint: Endpoint
    settings: Settings
    clock: Clock
    url: str = ""
    """Where the trial finds the gateway, without `/v1`. Whoever carries the connections sets it."""
    token: str = field(default_factory=lambda: f"aces-{secrets.token_hex(16)}")
    usage: Usage = field(default_factory=Usage)
    first_request: dict[str, Any] | None = None
    """Shows which skills the model was told about."""
    turns: int = 0
    broken_replies: int = 0
    refused: list[str] = field(default_factory=list)
    ending: Ending | None = None
    failure: AcesError | None = None
    """Why the trial cannot be scored. A later call that succeeds clears it, unless the trial is `over`."""
    over: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when no more calls will be served, so that the harness can be stopped."""
    calls: set[asyncio.Task[Any]] = field(default_factory=set)

    def note(self, ending: Ending | None = None, failure: AcesError | None = None) -> None:
        if not self.over.is_set():
            self.ending, self.failure = ending, failure

    def note_error(self, status: int, detail: str) -> None:
        if is_context_error(status, detail):
            self.note("out_of_context")
        else:
            self.note(failure=TrialLost(describe_failure(self.endpoint.name, status, detail)))


class Gateway:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._tickets: dict[str, GatewaySession] = {}
        self._stopped: dict[Endpoint, CannotEvaluate] = {}
        self.server = web.Server(self._handle, access_log=None)
        self._client = new_session()

    async def serve(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self.server, connection)

    async def close(self) -> None:
        self.server.pre_shutdown()
        await self.server.shutdown(0.1)
        await self._client.close()

    @asynccontextmanager
    async def admit(self, endpoint: Endpoint, settings: Settings, clock: Clock) -> AsyncIterator[GatewaySession]:
        """The ticket's token works inside the block, and its usage is final after it."""
        check_endpoint(endpoint)
        ticket = GatewaySession(endpoint, settings, clock)
        self._tickets[ticket.token] = ticket
        try:
            yield ticket
        finally:
            del self._tickets[ticket.token]
            for call in ticket.calls:
                call.cancel()
            await asyncio.gather(*ticket.calls, return_exceptions=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        tokens = (request.headers.get(name, "").removeprefix("Bearer ") for name in ("x-api-key", "authorization"))
        ticket = next(filter(None, map(self._tickets.get, tokens)), None)
        if ticket is None:
            return _error(401, "This token belongs to no running trial.")
        if request.method != "POST" or request.path not in PATHS[ticket.endpoint.dialect]:
            return _error(404, f"The gateway serves only POST {' and '.join(PATHS[ticket.endpoint.dialect])}.")
        ticket.calls.add(call := asyncio.create_task(self._screen(ticket, request)))
        call.add_done_callback(ticket.calls.discard)
        return await call

    async def _screen(self, ticket: GatewaySession, request: web.BaseRequest) -> web.StreamResponse:
        try:
            body = json.loads(await request.clone(client_max_size=MAX_REQUEST_BYTES).read())
            reason = objection(body, ticket.endpoint.model_id)
        except web.HTTPRequestEntityTooLarge:
            ticket.note("out_of_context")
            return _error(413, "The request is too large.")
        except (ValueError, RecursionError, OSError):
            reason = "The body is not valid JSON."
        if reason:
            ticket.refused[MAX_REFUSALS_KEPT - 1 :] = [reason]
            return _error(400, reason)
        if ticket.turns >= ticket.settings.max_turns:
            ticket.note("out_of_turns")
            ticket.over.set()
        if not ticket.over.is_set():
            ticket.turns += 1
            ticket.first_request = ticket.first_request or body
            try:
                with ticket.clock.paused():
                    return await self._forward(ticket, request, body)
            except AcesError as failure:
                ticket.note(failure=failure)
                ticket.over.set()
        return _error(400, "This trial may make no more model calls.")

    async def _forward(
        self, ticket: GatewaySession, request: web.BaseRequest, body: dict[str, Any]
    ) -> web.StreamResponse:
        endpoint, settings = ticket.endpoint, ticket.settings
        if body.get("stream") and request.path == "/v1/chat/completions":
            body["stream_options"] = {"include_usage": True}
        url = f"{endpoint.base_url}{PATHS[endpoint.dialect][request.path]}"
        passed = {name: request.headers[name] for name in PASSED_HEADERS if name in request.headers}
        headers = WIRES[endpoint.dialect].headers | passed | endpoint.auth_headers
        retries = Retries(settings.model_retries)
        while True:
            if endpoint in self._stopped:
                raise self._stopped[endpoint]
            self._budget.check()
            status, retry_after, deadline = 0, None, asyncio.get_running_loop().time() + settings.model_timeout
            try:
                # The body is written afresh, so that the provider reads exactly what was screened.
                async with asyncio.timeout_at(deadline):
                    upstream = await self._client.post(url, json=body, headers=headers, **route_to(url))
                async with upstream:
                    if upstream.status == 200:
                        return await self._relay(ticket, request, upstream, deadline)
                    async with asyncio.timeout_at(deadline):
                        detail = redact((await upstream.content.read(2**16)).decode(errors="replace"))
                    status, retry_after = upstream.status, upstream.headers.get("retry-after")
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                detail = str(error) or f"no reply within {settings.model_timeout:g} s"
            problem = describe_failure(endpoint.name, status, detail)
            if remedy := remedy_for(status, detail):
                self._stopped[endpoint] = CannotEvaluate(f"{problem} {remedy}")
                raise self._stopped[endpoint]
            if status >= 400 and not may_pass(status):
                # A harness may recover, by compacting its history or dropping a parameter.
                ticket.note_error(status, detail)
                return web.Response(status=status, text=detail, content_type="application/json")
            if (wait := retries.wait_after(status, retry_after)) is None:
                raise TrialLost(problem)
            ticket.note(failure=TrialLost(problem))
            await asyncio.sleep(wait)
            if request.transport is None:  # the harness tired of waiting, and its next try is the same turn
                ticket.turns -= 1
                return _error(408, problem)

    async def _relay(
        self, ticket: GatewaySession, request: web.BaseRequest, upstream: aiohttp.ClientResponse, deadline: float
    ) -> web.StreamResponse:
        """Reads to the end even if the harness hangs up, because the end says what the call cost."""
        response = web.StreamResponse(headers={"content-type": upstream.content_type})
        meter = Meter(streaming=upstream.content_type == "text/event-stream")
        try:
            async with asyncio.timeout_at(deadline):
                async for chunk in upstream.content.iter_any():
                    meter.feed(chunk)
                    # Noted before the harness sees the end, since it may exit at once.
                    if meter.complete:
                        ticket.note()
                    elif meter.error:
                        ticket.note_error(400, meter.error)
                    with suppress(ConnectionError):
                        await response.prepare(request)
                        await response.write(chunk)
        except (aiohttp.ClientError, TimeoutError, OverflowError):
            pass
        finally:
            usage = usage_of(ticket.endpoint.name, meter.usage)
            ticket.usage += usage
            self._budget.charge(usage)
        if not meter.complete:
            # The harness will try again, which is not a turn of its own.
            ticket.turns -= 1
            ticket.broken_replies += 1
            ticket.note_error(400 if meter.error else 0, meter.error or "its reply broke off")
            if ticket.broken_replies > ticket.settings.model_retries:
                ticket.over.set()
            if request.transport and not meter.error:
                request.transport.close()
        return response


def _error(status: int, message: str) -> web.Response:
    """In a shape that the clients of all three protocols read."""
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return web.json_response(error, status=status)
