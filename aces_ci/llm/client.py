"""Hosted models, with retries, backoff and the budget."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count
from typing import Self

from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.llm.budget import Budget
from aces_ci.llm.custom import Metered
from aces_ci.llm.endpoint import NO_KEY, Endpoint, NoKey, judge_endpoint
from aces_ci.llm.model import Model, Reply, Request, read_json
from aces_ci.llm.retries import Retries, describe_failure, may_pass, remedy_for
from aces_ci.llm.transport import Response, transport_for
from aces_ci.llm.wire import WIRES, is_context_error
from aces_ci.settings import Settings

DEFAULT_CALLS_AT_ONCE = 24
OUTAGE_AFTER = 8
"""Calls in a row that used up their retries."""


class Throttle:
    """Halves the calls under way on a rate limit, and wins them back one at a time."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._under_way = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._freed:
            await self._freed.wait_for(lambda: self._under_way < int(self._limit))
            self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            async with self._freed:
                self._freed.notify(max(1, int(self._limit) - self._under_way))

    def slow_down(self) -> None:
        self._limit = max(1, self._limit / 2)

    def speed_up(self) -> None:
        self._limit = min(self._ceiling, self._limit + 1 / self._limit)


class HostedModel:
    def __init__(self, endpoint: Endpoint, settings: Settings, budget: Budget) -> None:
        self.name = endpoint.name
        self.endpoint = endpoint
        self.transport = transport_for(endpoint)
        self._wire = WIRES[endpoint.dialect]
        self._settings = settings
        self._budget = budget
        self._throttle = Throttle(settings.concurrency or DEFAULT_CALLS_AT_ONCE)
        self._takes_schemas = True
        self._failed_in_a_row = 0
        self._stopped: CannotEvaluate | None = None

    async def complete(self, request: Request) -> Reply:
        if request.json_schema:
            request = replace(request, params=self._settings.judge_params | request.params)
        retries = Retries(self._settings.model_retries)
        for attempt in count():
            response = await self._send(request)
            if reply := self._read(request, response, is_retry=attempt > 0 or not self._settings.model_retries):
                self._failed_in_a_row = 0
                self._throttle.speed_up()
                return reply
            problem = describe_failure(self.name, response.status, response.body)
            if remedy := remedy_for(response.status, response.body):
                keyless = response.status in (401, 403) and self.endpoint.lacks_its_key
                self._stopped = NoKey(f"{problem} {NO_KEY}") if keyless else CannotEvaluate(f"{problem} {remedy}")
                raise self._stopped
            if response.status == 429:
                self._throttle.slow_down()
            if (wait := retries.wait_after(response.status, response.retry_after)) is None:
                break
            await asyncio.sleep(wait)
        self._failed_in_a_row += may_pass(response.status)  # one case's bad request is no outage
        if self._failed_in_a_row >= OUTAGE_AFTER:
            outage = f"{OUTAGE_AFTER} calls in a row failed. {problem} Run again once that is mended."
            self._stopped = CannotEvaluate(outage)
        raise TrialLost(problem)

    async def _send(self, request: Request) -> Response:
        if request.json_schema and not self._takes_schemas:
            wanted = f"Reply with one JSON object that fits this schema: {json.dumps(request.json_schema)}"
            request = replace(request, system=f"{request.system}\n\n{wanted}", json_schema=None)
        async with self._throttle.slot():
            if self._stopped:
                raise self._stopped
            self._budget.check()
            try:
                async with asyncio.timeout(self._settings.model_timeout):
                    response = await self.transport.post(self._wire.encode(self.endpoint.model_id, request))
            except TimeoutError:
                return Response(0, f"no reply within {self._settings.model_timeout:g} s")
            except ConnectionError as error:
                return Response(0, str(error))
            except ValueError as error:  # such as a line break in the key
                raise CannotEvaluate(f"{self.name} cannot be called: {error}. Check the key and `base-url`.") from None
        refuses_schema = any(
            word in response.body for word in ("response_format", "output_config", "schema", "grammar")
        )
        if request.json_schema and response.status in (400, 422) and refuses_schema:
            self._takes_schemas = False
            return await self._send(request)
        return response

    def _read(self, request: Request, response: Response, is_retry: bool) -> Reply | None:
        if is_context_error(response.status, response.body):
            return Reply("", out_of_room=True)
        if response.status != 200:
            return None
        try:
            reply = self._wire.decode(self.name, read_json(response.body))
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        self._budget.charge(reply.usage)
        # Ending in silence after doing the work is a model's choice. Silence before that is a fault.
        turns = [message for message in request.messages if message.role == "assistant"]
        has_worked = len(turns) > 1 and is_retry
        return reply if reply.text.strip() or reply.tool_uses or reply.out_of_room or has_worked else None


class Models:
    """The connections of one run. A caller's own `model` and `judge` stand in for the configured ones."""

    def __init__(
        self, settings: Settings, budget: Budget, model: Model | None = None, judge: Model | None = None
    ) -> None:
        self.own_model = model and Metered(model, budget, settings.model_timeout)
        self._own_judge = judge and Metered(judge, budget, settings.model_timeout)
        self._settings = settings
        self.budget = budget
        self._connected: dict[Endpoint, HostedModel] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for model in self._connected.values():
            await model.transport.close()

    def connect(self, endpoint: Endpoint) -> Model:
        if endpoint not in self._connected:
            self._connected[endpoint] = HostedModel(endpoint, self._settings, self.budget)
        return self._connected[endpoint]

    def judge(self, settings: Settings | None = None) -> Model:
        """Pass a skill's own settings where they may name another judge."""
        settings = settings or self._settings
        own = self._own_judge or (None if settings.judge else self.own_model)
        return own or self.connect(judge_endpoint(settings))


def open_models(settings: Settings, model: Model | None = None, judge: Model | None = None) -> Models:
    """Starts a run's budget and connections. Use it with `async with`."""
    return Models(settings, Budget(settings), model, judge)


def identity(model: Model) -> list[str | None]:
    """What keys a model's stored work: the same name on another server is another model."""
    return [model.name, model.endpoint.base_url if isinstance(model, HostedModel) else None]
