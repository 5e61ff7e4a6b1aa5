import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import aiohttp
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from aces_ci.agents.base import TrialInput
from aces_ci.agents.sandboxed import Sandboxed
from aces_ci.agents.transcript import Transcript
from aces_ci.errors import BudgetSpent, CannotEvaluate, TrialLost
from aces_ci.llm.budget import Budget
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.gateway.clock import Clock
from aces_ci.llm.gateway.metering import Meter
from aces_ci.llm.gateway.screening import objection
from aces_ci.llm.gateway.server import Gateway, check_endpoint
from aces_ci.llm.model import Reply
from aces_ci.redaction import conceal
from aces_ci.results.trial import TrialOutput, Usage
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings
from tests.support.model_server import ModelServer
from tests.support.sandbox import Moves

KEY = "the-dummy-provider-key"
QUESTION = [{"role": "user", "content": "Hello?"}]
MESSAGES, CHAT, RESPONSES = PATHS = ("/v1/messages", "/v1/chat/completions", "/v1/responses")
BODIES = {
    MESSAGES: {"messages": QUESTION, "max_tokens": 9},
    CHAT: {"messages": QUESTION},
    RESPONSES: {"input": QUESTION},
}
MODEL = Moves(Reply("Hi there.", usage=Usage(calls=1, input_tokens=1000, cached_tokens=400, output_tokens=20)))


def endpoint_at(server, path):
    if path == MESSAGES:
        return Endpoint("anthropic", "claude-sonnet-4-6", server.url, conceal(KEY))
    return Endpoint("openai", "gpt-4o", f"{server.url}/v1", conceal(KEY))


@asynccontextmanager
async def gateway_over_tcp(server, path, flags):
    settings, endpoint = Settings.load(flags), endpoint_at(server, path)
    budget = Budget(settings)
    gateway = Gateway(budget)
    listener = await asyncio.get_running_loop().create_server(gateway.server, "127.0.0.1", 0)
    async with (
        aiohttp.ClientSession(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}") as client,
        gateway.admit(endpoint, settings, Clock(settings.trial_timeout)) as ticket,
    ):

        async def post(to=path, token=ticket.token, **fields):
            body = {"model": endpoint.model_id} | BODIES[path] | fields
            with suppress(aiohttp.ClientError):
                async with client.post(to, json=body, headers={"authorization": f"Bearer {token}"}) as response:
                    return response.status, await response.text()
            return None, ""

        yield post, ticket, budget
    listener.close()
    await gateway.close()


def calls(*each, path=MESSAGES, fault=None, key=KEY, **flags):
    async def run():
        async with gateway_over_tcp(server, path, flags) as (post, ticket, budget):
            answers = [await post(**fields) for fields in each]
            left = ticket.clock.left
        statuses, texts = zip(*answers, strict=True)
        return SimpleNamespace(
            seconds_left=left, statuses=statuses, texts=texts, ticket=ticket, budget=budget, sent=server.requests
        )

    with ModelServer(MODEL, fault=fault, key=key) as server:
        return asyncio.run(run())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_the_token_is_swapped_for_the_key_and_usage_is_metered(path, stream):
    ran = calls({"stream": stream}, path=path)
    usage = ran.ticket.usage
    assert (ran.statuses, ran.ticket.failure, ran.ticket.turns) == ((200,), None, 1)
    assert "Hi" in ran.texts[0] and ran.ticket.token not in str(ran.sent[0].headers)
    assert (usage.calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1, 1000, 400, 20)
    assert usage.cost_usd > 0 and ran.budget.spent == usage


def test_other_tokens_paths_and_models_never_reach_the_provider():
    ran = calls({"token": "guess"}, {"token": KEY}, {"to": "/v1/files"}, {"to": CHAT}, {"model": "dearer"})
    assert (ran.statuses, ran.sent, ran.ticket.turns) == ((401, 401, 404, 404, 400), [], 0)
    assert "not dearer" in ran.ticket.refused[0]


def test_turns_are_capped():
    ran = calls({}, {}, {}, max_turns=2)
    assert (ran.statuses, len(ran.sent)) == ((200, 200, 400), 2)
    assert (ran.ticket.ending, ran.ticket.failure, ran.ticket.over.is_set()) == ("out_of_turns", None, True)


def test_spend_is_capped():
    ran = calls({}, {}, max_tokens=500)
    assert (len(ran.sent), type(ran.ticket.failure)) == (1, BudgetSpent)


def test_a_rate_limit_is_waited_out_off_the_clock():
    limited = (429, "Slow down.", {"retry-after": "1.05"})
    ran = calls({}, fault=lambda number, _: number < 3 and limited, trial_timeout=2)
    assert (ran.statuses, len(ran.sent), ran.ticket.turns, ran.ticket.failure) == ((200,), 3, 1, None)
    assert ran.seconds_left > 0


def test_a_refused_key_stops_the_run_without_being_shown():
    ran = calls({}, {}, fault=lambda *_: (401, f"Bad key {KEY}"))
    assert (len(ran.sent), type(ran.ticket.failure)) == (1, CannotEvaluate)
    assert "Check the key" in str(ran.ticket.failure) and KEY not in f"{ran.texts}{ran.ticket.failure}"


@pytest.mark.parametrize("fault", [500, 429, 400, "hang", "cut", "endless"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_failing_provider_loses_the_trial(fault, stream):
    ran = calls({"stream": stream}, fault=lambda *_: fault, model_retries=0, model_timeout=0.3)
    assert (type(ran.ticket.failure), ran.ticket.ending) == (TrialLost, None)


@pytest.mark.parametrize("path", PATHS)
def test_a_cut_reply_that_the_harness_tries_again_costs_no_turn(path):
    ran = calls({"stream": True}, {"stream": True}, path=path, fault=lambda n, _: n == 1 and "cut", max_turns=1)
    assert (ran.statuses, ran.ticket.failure, ran.ticket.ending) == ((None, 200), None, None)


@pytest.mark.parametrize("path", PATHS)
def test_a_full_context_is_an_ending_unless_the_harness_recovers(path):
    assert calls({}, path=path, fault=lambda *_: "too_long").ticket.ending == "out_of_context"
    assert calls({}, {}, path=path, fault=lambda n, _: n == 1 and "too_long").ticket.ending is None


def test_cloud_providers_are_refused_with_the_remedy():
    with pytest.raises(CannotEvaluate, match=r"bedrock.*--agent builtin"):
        check_endpoint(Endpoint("bedrock", "a", None))


def said(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"input": [{"type": "function_call_output", "output": [{"type": "input_file", "file_url": "https://a.test"}]}]},
        said({"type": "image_url", "image_url": {"url": "https://a.test"}}),
        said(
            {"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": "https://a.test"}}]}
        ),
        {"mcp_servers": [{}]},
        {"web_search_options": {}},
        {"previous_response_id": "resp_1"},
        {"n": 100},
    ],
)
def test_ways_out_through_the_provider_are_refused(fields):
    assert objection({"model": "m"} | fields, "m")


def test_client_tools_and_urls_that_are_only_data_pass():
    body = said(
        {"type": "tool_use", "name": "fetch", "input": {"url": "https://a.test", "tools": [{"type": "mcp"}]}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}},
    )
    body["tools"] = [{"name": "fetch", "input_schema": {"properties": {"url": {"type": "string"}}}}, {"type": "bash_2"}]
    assert objection({"model": "m", "background": False} | body, "m") is None


@hypothesis_settings(derandomize=True, deadline=None)
@given(st.integers(1, 200), st.sampled_from(["\n", "\r\n"]))
def test_metering_does_not_depend_on_how_a_stream_is_cut_up(size, newline):
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 7, "output_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"text": 'é\ndata: {"usage": {"input_tokens": 0}}'}},
        ["not an event"],
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 9}},
        {"type": "message_stop"},
    ]
    stream = "".join(f"data: {json.dumps(event, ensure_ascii=False)}{newline * 2}" for event in events).encode()
    meter = Meter(streaming=True)
    for start in range(0, len(stream), size):
        meter.feed(stream[start : start + size])
    assert (meter.usage, meter.complete) == ({"input_tokens": 7, "output_tokens": 9}, True)


def test_an_error_inside_a_stream_is_not_a_whole_reply():
    meter = Meter(streaming=True)
    meter.feed(b'data: {"type": "error", "error": {"type": "overloaded_error"}}\n\ndata: {"type": "message_stop"}\n\n')
    assert not meter.complete and "overloaded" in meter.error


class Looper(Sandboxed):
    """Calls the model for ever, whatever it is told."""

    name = model_name = "looper"
    SCRIPT = """
import os, time, urllib.request
while True:
    request = urllib.request.Request(os.environ["URL"], os.environ["BODY"].encode(), {"x-api-key": os.environ["TOKEN"]})
    try:
        print(urllib.request.urlopen(request).read().decode(), flush=True)
    except OSError:
        time.sleep(0.1)
"""

    async def attempt(self, session):
        ticket = await session.open_gateway(self.endpoint)
        body = json.dumps({"model": self.endpoint.model_id, "stream": True} | BODIES[MESSAGES])
        env = {"URL": ticket.url + MESSAGES, "TOKEN": ticket.token, "BODY": body}
        result = await session.run("python3 -", stdin=self.SCRIPT.encode(), env=env)
        transcript = Transcript(self.name, self.name)
        transcript.agent(Reply(result.stdout))
        return TrialOutput(trajectory=transcript.trajectory(), ending=result.ending)


@pytest.mark.docker
def test_a_sandbox_with_no_network_reaches_the_model_and_is_stopped_at_its_limits():
    async def run(key):
        settings = Settings(max_turns=3)
        with ModelServer(MODEL, key=key) as server:
            async with Sandboxes(settings, Budget(settings)) as sandboxes:
                agent = Looper(settings, sandboxes)
                agent.endpoint = endpoint_at(server, MESSAGES)
                return await agent.run(TrialInput("Go."))

    outcome = asyncio.run(run(KEY))
    assert (outcome.ending, outcome.usage.output_tokens, outcome.blocked_hosts) == ("out_of_turns", 60, [])
    assert outcome.trajectory.answer.count("event: message_stop") == 3
    with pytest.raises(CannotEvaluate, match="Check the key"):
        asyncio.run(run("another key"))


def test_a_stream_that_the_provider_broke_off_is_not_whole():
    meter = Meter(streaming=True)
    meter.feed(b'data: {"choices": [{"delta": {}, "finish_reason": "abort"}]}\n\n')
    assert (meter.complete, "abort" in meter.error) == (False, True)


def test_a_key_that_cannot_be_sent_loses_the_trial():
    async def run():
        async with gateway_over_tcp(server, CHAT, {"model_retries": 0}) as (post, ticket, _):
            ticket.endpoint = replace(ticket.endpoint, key=f"{KEY}\n{KEY}")
            await post()
        return ticket.failure

    with ModelServer() as server:
        assert isinstance(asyncio.run(run()), TrialLost)
