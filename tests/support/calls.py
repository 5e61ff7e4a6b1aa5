"""Direct calls to a loopback model server."""

import asyncio

import pytest

from aces_ci.llm.client import open_models
from aces_ci.llm.custom import FunctionModel
from aces_ci.llm.model import Message, Request, Tool, ToolUse
from aces_ci.settings import Settings

KEY = "key-" + "0123456789" * 2
HELLO = Request("Be brief.", (Message("user", "Hello"),))
LOOK = Tool("look", "Looks.")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
each_protocol = pytest.mark.parametrize("model", ["openai/m", "openai-responses/m", "anthropic/m"])


def saying(reply):
    return FunctionModel("fixed", lambda request: reply)


def at_first(fault):
    return lambda number, _: fault if number == 1 else None


def always(fault):
    return lambda *_: fault


def after_a_tool(result, system=""):
    turn = (Message("assistant", "", (ToolUse("a", "look", {}),)), Message("tool", result, answers="a"))
    return Request(system, (*HELLO.messages, *turn), (LOOK,))


def with_model(server, use, model="openai/m", **flags):
    """Runs `use(model, budget)` with a model on this server."""
    settings = Settings.load({"model": model, "base_url": f"{server.url}/v1", **flags})

    async def run():
        async with open_models(settings) as models:
            return await use(models.judge(), models.budget)

    return asyncio.run(run())


def call_all(server, requests, **flags):
    return with_model(server, lambda model, _: asyncio.gather(*map(model.complete, requests)), **flags)


def call(server, request=HELLO, **flags):
    return call_all(server, [request], **flags)[0]
