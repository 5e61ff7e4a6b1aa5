"""Stands between harnesses and the model: holds the key, and meters and limits each trial.

It serves whatever connections it is given: `serve` takes one socket, and `server` is a protocol factory for
`loop.create_server`. A trial is known by its token alone.
"""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.llm.budget import Budget
from aces_ci.llm.contents import redacted_json
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.gateway.clock import Clock
from aces_ci.llm.gateway.relay import NO_MORE_CALLS as NO_MORE_CALLS
from aces_ci.llm.gateway.relay import PATHS, Relay, error_response
from aces_ci.llm.gateway.screening import objection
from aces_ci.llm.gateway.session import GatewaySession as GatewaySession
from aces_ci.llm.http_client import HttpClient
from aces_ci.llm.providers import PROVIDERS
from aces_ci.settings import Settings

MAX_REQUEST_BYTES = 32 * 2**20
MAX_REFUSALS_KEPT = 10


def check_endpoint(endpoint: Endpoint) -> None:
    if not PROVIDERS[endpoint.provider].through_gateway:
        raise CannotEvaluate(
            f"Harnesses cannot use {endpoint.name}: the gateway does not carry requests for {endpoint.provider}. "
            "Use `--agent builtin` or `inline`, or an openai/ or anthropic/ model, with `base-url` if need be."
        )


class Gateway:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._sessions: dict[str, GatewaySession] = {}
        self._clients: dict[Endpoint, HttpClient] = {}
        self.server = web.Server(self._handle, access_log=None)

    async def serve(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self.server, connection)

    async def close(self) -> None:
        self.server.pre_shutdown()
        await self.server.shutdown(0.1)
        for client in self._clients.values():
            await client.aclose()

    @asynccontextmanager
    async def admit(self, endpoint: Endpoint, settings: Settings, clock: Clock) -> AsyncIterator[GatewaySession]:
        """Opens a trial's session. Its token works inside the block, and its usage is final after it."""
        check_endpoint(endpoint)
        if endpoint not in self._clients:
            self._clients[endpoint] = HttpClient(endpoint, settings.model_timeout)
        session = GatewaySession(endpoint, settings, clock)
        self._sessions[session.token] = session
        try:
            yield session
        finally:
            del self._sessions[session.token]
            for call in session.calls:
                call.cancel()
            await asyncio.gather(*session.calls, return_exceptions=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        session = self._session_of(request)
        if session is None:
            return error_response(401, "This token belongs to no running trial.")
        paths = PATHS[session.endpoint.dialect]
        if request.method != "POST" or request.path not in paths:
            return error_response(404, f"The gateway serves only POST {' and '.join(paths)}.")
        call = asyncio.create_task(self._screen(session, request))
        session.calls.add(call)
        call.add_done_callback(session.calls.discard)
        return await call

    def _session_of(self, request: web.BaseRequest) -> GatewaySession | None:
        for header in ("x-api-key", "authorization"):
            token = request.headers.get(header, "").removeprefix("Bearer ")
            if token in self._sessions:
                return self._sessions[token]
        return None

    async def _screen(self, session: GatewaySession, request: web.BaseRequest) -> web.StreamResponse:
        try:
            body = redacted_json(json.loads(await request.clone(client_max_size=MAX_REQUEST_BYTES).read()))
            reason = objection(body, session.endpoint.model_id)
        except web.HTTPRequestEntityTooLarge:
            problem = f"A request to the model passed {MAX_REQUEST_BYTES // 2**20} MB. Use smaller files in the case."
            session.note(failure=TrialLost(problem))
            return error_response(413, "The request is too large.")
        except (ValueError, RecursionError, OSError):
            reason = "The body is not valid JSON."
        if reason:
            session.refused[MAX_REFUSALS_KEPT - 1 :] = [reason]
            return error_response(400, reason)
        if not session.take_turn(body):
            return error_response(400, NO_MORE_CALLS)
        with session.clock.paused():
            return await Relay(session, request, body, self._clients[session.endpoint], self._budget).run()
