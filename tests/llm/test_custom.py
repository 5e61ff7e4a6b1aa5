"""A caller's own model is held to the same rules as a hosted one."""

import asyncio

import pytest

from aces_ci.errors import BudgetSpent, TrialLost
from aces_ci.llm.client import open_models
from aces_ci.llm.custom import FunctionModel
from aces_ci.llm.model import Reply
from aces_ci.redaction import MASK, conceal
from aces_ci.results.trial import Usage
from aces_ci.settings import Settings
from tests.support.calls import HELLO, after_a_tool, saying

LONG = after_a_tool("line\n" * 20_000)


def last_reply(model, *requests, **flags):
    metered = open_models(Settings.load(flags), model).own_model
    return [asyncio.run(metered.complete(request)) for request in requests].pop()


def test_a_context_that_the_trial_filled_is_an_outcome():
    assert last_reply(saying(Reply("", out_of_room=True)), LONG).out_of_room


@pytest.mark.parametrize("request_", [HELLO, after_a_tool("7431")])
def test_a_short_conversation_that_is_out_of_room_is_lost(request_):
    with pytest.raises(TrialLost, match="had not filled its context"):
        last_reply(saying(Reply("", out_of_room=True)), request_)


def test_a_cut_reply_is_lost():
    with pytest.raises(TrialLost, match="was cut"):
        last_reply(saying(Reply("The port is", out_of_room=True)), LONG)


def test_the_token_budget_holds_without_usage():
    with pytest.raises(BudgetSpent, match="by an estimate"):
        last_reply(saying("ok"), HELLO, HELLO, max_tokens=3)


def test_the_cost_budget_holds_for_a_model_that_counts_only_tokens():
    reply = Reply("ok", usage=Usage(calls=1, input_tokens=1_000_000, output_tokens=1))
    with pytest.raises(BudgetSpent, match="max-cost"):
        last_reply(FunctionModel("openai/gpt-4o", lambda _: reply), HELLO, HELLO, max_cost=1)


def test_no_known_secret_is_passed():
    echo = FunctionModel("echo", lambda request: request.messages[-1].text)
    assert last_reply(echo, after_a_tool(conceal("hunter2-abcdefabcdef"))).text == MASK
