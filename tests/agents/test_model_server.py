"""The stand-in is held to the providers' own SDKs, so that tests against it mean something."""

import json

import anthropic
import openai
import pytest

from aces_ci.llm.model import Reply, ToolUse
from aces_ci.results.trial import Usage
from tests.support.calls import saying
from tests.support.model_server import ModelServer
from tests.support.wire.common import THINKS

HELLO = [{"role": "user", "content": "Hello"}]


class Caller:
    async def complete(self, request):
        usage = Usage(input_tokens=30, cached_tokens=10, output_tokens=5)
        return Reply(f"You said {request.messages[-1].text}", (ToolUse("call_1", "add", {"a": 1}),), usage)


@pytest.fixture
def server():
    with ModelServer(Caller(), key="right") as server:
        yield server


def openai_client(server, key="right"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0)


def test_chat_completions_reach_the_sdk_whole_or_streamed(server):
    completions = openai_client(server).chat.completions
    with completions.stream(model="m", messages=HELLO, stream_options={"include_usage": True}) as stream:
        replies = [stream.get_final_completion(), completions.create(model="m", messages=HELLO)]
    for reply in replies:
        message = reply.choices[0].message
        assert message.content == "You said Hello"
        assert json.loads(message.tool_calls[0].function.arguments) == {"a": 1}
        assert reply.usage.total_tokens == 35


def test_responses_reach_the_sdk_whole_or_streamed(server):
    responses = openai_client(server).responses
    with responses.stream(model="m", input="Hello") as stream:
        replies = [stream.get_final_response(), responses.create(model="m", input="Hello")]
    for reply in replies:
        assert reply.output_text == "You said Hello"
        assert json.loads(reply.output[1].arguments) == {"a": 1}


def test_messages_reach_the_sdk_whole_or_streamed(server):
    messages = anthropic.Anthropic(base_url=server.url, api_key="right", max_retries=0).messages
    with messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        replies = [stream.get_final_message(), messages.create(model="m", max_tokens=9, messages=HELLO)]
    for reply in replies:
        text, use = reply.content
        assert text.text == "You said Hello"
        assert use.input == {"a": 1}
        assert reply.usage.input_tokens == 20
        assert reply.usage.output_tokens == 5


def test_thinking_is_taken_back_only_in_its_order(server):
    server.model = saying(Reply("Adding.", (ToolUse("call_1", "add", {}),), native=THINKS))
    messages = anthropic.Anthropic(base_url=server.url, api_key="right", max_retries=0).messages
    with messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        blocks = [block.model_dump(exclude_none=True) for block in stream.get_final_message().content]

    def second_turn(content):
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "2"}]}
        messages.create(model="m", max_tokens=9, messages=[*HELLO, {"role": "assistant", "content": content}, result])

    second_turn(blocks)
    with pytest.raises(anthropic.BadRequestError, match="cannot be modified"):
        second_turn(sorted(blocks, key=lambda block: block["type"] != "thinking"))


@pytest.mark.parametrize(
    ("model", "lacking"), [("gemini-3.5-flash", "signature"), ("deepseek-v4-pro", "reasoning_content")]
)
def test_a_turn_without_its_reasoning_is_refused(server, model, lacking):
    call = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    turn = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "call_1", "content": "2"}]
    with pytest.raises(openai.BadRequestError, match=lacking):
        openai_client(server).chat.completions.create(model=model, messages=[*HELLO, *turn])


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": []},
        {"messages": [*HELLO, {"role": "tool", "tool_call_id": "none", "content": "3"}]},
        {"messages": HELLO, "tool_choice": "required"},
        {"messages": HELLO, "tools": [{"type": "function", "function": {"name": "has space"}}]},
    ],
)
def test_malformed_requests_are_refused(server, fields):
    with pytest.raises(openai.BadRequestError):
        openai_client(server).chat.completions.create(model="m", **fields)


def test_a_wrong_key_is_refused(server):
    with pytest.raises(openai.AuthenticationError):
        openai_client(server, "wrong").chat.completions.create(model="m", messages=HELLO)


@pytest.mark.parametrize(
    ("fault", "error"),
    [(429, openai.RateLimitError), ("cut", openai.APIConnectionError), ("hang", openai.APITimeoutError)],
)
def test_faults_reach_the_client(server, fault, error):
    server.fault = lambda number, body: fault
    with pytest.raises(error):
        openai_client(server).chat.completions.create(model="m", messages=HELLO, timeout=0.2 if fault == "hang" else 60)
