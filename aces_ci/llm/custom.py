"""Models that Python callers supply."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

from aces_ci.errors import AcesError, TrialLost
from aces_ci.llm.budget import Budget
from aces_ci.llm.model import Model, Reply, Request, ToolUse, read_json

ModelFunction = Callable[[Request], str | Reply | Awaitable[str | Reply]]


class FunctionModel:
    """Makes a `Model` of a plain or async function. Trials are stored under `name`, so change it with the function."""

    def __init__(self, name: str, function: ModelFunction) -> None:
        self.name = name
        self._function = function

    async def complete(self, request: Request) -> Reply:
        reply = await asyncio.to_thread(self._function, request)
        reply = await reply if inspect.isawaitable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply


class Metered:
    """Holds a caller's model to the budget and the time limit. Whatever it raises loses the trial."""

    def __init__(self, model: Model, budget: Budget, timeout: float) -> None:
        self.name = model.name
        self._model = model
        self._budget = budget
        self._timeout = timeout

    async def complete(self, request: Request) -> Reply:
        self._budget.check()
        try:
            async with asyncio.timeout(self._timeout):
                reply = _storable(await self._model.complete(request))
        except AcesError:
            raise
        except Exception as error:
            raise TrialLost(f"{self.name} raised {error!r}.") from error
        self._budget.charge(reply.usage)
        return reply


def _storable(reply: object) -> Reply:
    if not isinstance(reply, Reply) or not isinstance(reply.text, str):
        raise TypeError("a model must return text, or a Reply that holds text")
    text, uses = read_json(json.dumps([reply.text, reply.tool_uses], default=vars))
    return replace(reply, text=text, tool_uses=tuple(ToolUse(**use) for use in uses))
