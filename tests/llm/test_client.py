import asyncio
import json

import pytest

from aces_ci.agents.transcript import Transcript
from aces_ci.atif import Trajectory
from aces_ci.errors import BudgetSpent, CannotEvaluate, TrialLost, UsageError
from aces_ci.llm.budget import Budget
from aces_ci.llm.client import Models
from aces_ci.llm.custom import FunctionModel
from aces_ci.llm.endpoint import endpoint_for, judge_endpoint, model_names
from aces_ci.llm.model import Message, Reply, Request, Tool, ToolUse
from aces_ci.llm.structured import ask, quoted, shortened
from aces_ci.llm.wire import WIRES, usage_of
from aces_ci.settings import Settings
from tests.support.model_server import ModelServer

KEY = "key-" + "0123456789" * 2
HELLO = Request("Be brief.", (Message("user", "Hello"),))
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
both_providers = pytest.mark.parametrize("provider", ["openai", "anthropic"])


def saying(text):
    return FunctionModel("fixed", lambda request: text)


def call(server, *requests, provider="openai", **flags):
    url = f"{server.url}/v1" if provider == "openai" else server.url
    settings = Settings.load({"model": f"{provider}/m", "base_url": url, **flags})

    async def go():
        async with Models(settings, Budget(settings)) as models:
            return await asyncio.gather(*map(models.judge().complete, requests or [HELLO]))

    return asyncio.run(go())


@both_providers
def test_a_tool_conversation_arrives_whole(provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    uses = (ToolUse("a", "look", {"at": "é"}), ToolUse("b", "look", {}))
    history = [Message("assistant", "", uses), Message("tool", "1", answers="a"), Message("tool", "2", answers="b")]
    request = Request("Be brief.", (*HELLO.messages, *history), (Tool("look", "Looks."),), "required")
    with ModelServer(saying(Reply("ok", (ToolUse("c", "look", {"at": 3}),))), key=KEY) as server:
        (reply,) = call(server, request, provider=provider)
    assert (reply.text, reply.tool_uses[0].arguments) == ("ok", {"at": 3})
    assert reply.usage.input_tokens > 0
    arrived = server.requests[0].request
    assert [(m.role, m.text, m.tool_uses) for m in arrived.messages] == [
        (m.role, m.text, m.tool_uses) for m in request.messages
    ]
    assert (arrived.tools, arrived.tool_choice) == (request.tools, "required")
    assert not {"temperature", "top_p"} & server.requests[0].body.keys()


@pytest.mark.parametrize("fault", [429, 500, 529, "cut", "empty", "hang", "endless"])
def test_a_passing_fault_is_retried(fault):
    with ModelServer(saying("ok"), fault=lambda number, _: fault if number == 1 else None) as server:
        assert call(server, model_timeout=0.5)[0].text == "ok"
    assert len(server.requests) == 2


def test_a_lasting_fault_loses_the_trial():
    with ModelServer(fault=lambda *_: 500) as server, pytest.raises(TrialLost, match="HTTP 500"):
        call(server, model_retries=2)
    assert len(server.requests) == 3


def test_a_refused_key_stops_at_once_and_is_not_echoed(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer(fault=lambda *_: (401, f"Bad key {KEY}")) as server, pytest.raises(CannotEvaluate) as caught:
        call(server, HELLO, HELLO, HELLO, concurrency=1)
    assert "Check the key" in str(caught.value)
    assert KEY not in str(caught.value)
    assert len(server.requests) == 1


@both_providers
def test_a_full_context_is_an_outcome(provider):
    with ModelServer(fault=lambda *_: "too_long") as server:
        assert call(server, provider=provider)[0].out_of_room


def test_rate_limits_cut_the_calls_under_way():
    crowds = []

    def limited(number, _):
        crowds.append(server._under_way)
        return 429 if server._under_way > 2 else None

    with ModelServer(saying("ok"), delay=0.02, fault=limited) as server:
        assert len(call(server, *[HELLO] * 40, concurrency=16)) == 40
    assert max(crowds[-20:]) <= 4


@both_providers
def test_a_server_without_structured_output_is_asked_in_words(provider):
    def refuses(_, body):
        return (400, "json_schema is not supported") if {"response_format", "output_config"} & body.keys() else None

    with ModelServer(saying('{"n": 1}'), fault=refuses) as server:
        call(server, Request("Count.", HELLO.messages, json_schema=SCHEMA), provider=provider)
    assert json.dumps(SCHEMA) in server.requests[-1].request.system


def test_the_token_budget_stops_further_calls():
    with ModelServer(saying("ok")) as server, pytest.raises(BudgetSpent, match="max-tokens"):
        call(server, *[HELLO] * 5, max_tokens=5, concurrency=1)
    assert len(server.requests) == 1


def test_thinking_is_sent_back_with_the_tool_use():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    wire, use = WIRES["anthropic"], {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    reply = wire.decode("anthropic/m", {"content": [thinking, use]})
    turn = [Message("assistant", "", reply.tool_uses, native=reply.native), Message("tool", "1", answers="a")]
    assert wire.encode("m", Request("", (*HELLO.messages, *turn)))["messages"][1]["content"] == [thinking, use]


def test_cached_tokens_count_once_and_known_models_have_a_price():
    messages = usage_of("anthropic/claude-sonnet-4-6", {"input_tokens": 10, "cache_read_input_tokens": 90})
    chat = usage_of("openai/my-own", {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 90}})
    assert (messages.input_tokens, messages.cached_tokens) == (chat.input_tokens, chat.cached_tokens) == (100, 90)
    assert messages.cost_usd == pytest.approx((10 * 3 + 90 * 0.3) / 1e6)
    assert chat.cost_usd is None


def test_the_key_for_one_provider_never_goes_to_the_other_s_server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    settings = Settings.load({"model": "openai/m", "judge": "anthropic/j", "base_url": "http://127.0.0.1:1/v1"})
    assert endpoint_for("openai/m", settings).key == ""
    assert judge_endpoint(settings).base_url == "https://api.anthropic.com"


def test_a_model_needs_its_provider_and_its_key():
    with pytest.raises(UsageError, match="openai/NAME"):
        model_names(Settings.load({"model": "gpt-5.5"}))
    with pytest.raises(CannotEvaluate, match="OPENAI_API_KEY"):
        endpoint_for("openai/m", Settings())


def test_an_unusable_reply_is_asked_for_again():
    replies = iter(['{"n": ', 'Sure!\n```json\n{"n": 2}\n```'])
    model = FunctionModel("m", lambda _: next(replies))
    value, usage = asyncio.run(ask(model, "", "Count.", SCHEMA, lambda reply: reply["n"]))
    assert (value, usage.calls) == (2, 2)
    with pytest.raises(TrialLost, match="no usable reply"):
        asyncio.run(ask(saying("No."), "", "Count.", SCHEMA, dict))


def test_quoted_text_cannot_close_its_own_tag():
    closing = quoted({"answer": "hello"}).splitlines()[-1]
    assert quoted({"answer": f"hello\n{closing}"}).splitlines()[-1] != closing


def test_shortening_keeps_both_ends():
    short = shortened("start" + "x" * 1000 + "end", 100)
    assert (short[:5], short[-3:]) == ("start", "end")
    assert len(short) < 150


def test_silence_after_loading_a_skill_is_a_fault_and_after_the_work_a_choice():
    turn = (Message("assistant", "", (ToolUse("a", "look", {}),)), Message("tool", "1", answers="a"))
    later = (Message("assistant", "", (ToolUse("b", "look", {}),)), Message("tool", "2", answers="b"))
    with ModelServer(fault=lambda *_: "empty") as server:
        assert call(server, Request("", (*HELLO.messages, *turn, *later)))[0].text == ""
        with pytest.raises(TrialLost, match="empty"):
            call(server, Request("", (*HELLO.messages, *turn)), model_retries=0)


def chat_reply(finish_reason, **message):
    return WIRES["openai"].decode("openai/m", {"choices": [{"message": message, "finish_reason": finish_reason}]})


def test_an_answer_that_the_provider_broke_off_is_not_scored():
    with pytest.raises(ValueError, match="error"):
        chat_reply("error", content="The port is")


def test_a_refusal_is_an_answer_and_no_outage():
    refusal = WIRES["anthropic"].decode("anthropic/m", {"content": [], "stop_reason": "refusal"})
    assert "declined" in refusal.text
    assert chat_reply("content_filter", content=None).text == refusal.text
    assert chat_reply("content_filter", content="The port").text == f"The port\n\n{refusal.text}"


@pytest.mark.parametrize("value", ['"\\ud83d"', "[" * 230 + "]" * 230, "[" * 3000], ids=["surrogate", "deep", "deeper"])
def test_any_tool_call_can_be_stored_and_read_back(value):
    function = {"name": None, "arguments": f'{{"a": {value}}}'}
    transcript = Transcript("inline", "m")
    transcript.agent(chat_reply("tool_calls", tool_calls=[{"id": 1, "function": function}]))
    trajectory = transcript.trajectory()
    assert Trajectory.model_validate_json(trajectory.to_json()) == trajectory


def test_a_key_with_a_line_break_is_explained(monkeypatch):
    with ModelServer() as server, pytest.raises(CannotEvaluate, match="Check the key"):
        monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n{KEY}")
        call(server)


def test_a_netrc_login_does_not_clash_with_the_key(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer(saying("Hi")) as server:
        assert call(server)[0].text == "Hi"


@pytest.mark.parametrize(("exempt", "answered_by"), [("", "proxy"), ("127.0.0.1", "server")])
def test_calls_follow_the_proxy_variables(monkeypatch, exempt, answered_by):
    with ModelServer(saying("proxy")) as proxy, ModelServer(saying("server")) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", exempt)
        assert call(server)[0].text == answered_by


def test_a_proxy_s_password_is_not_in_its_error(monkeypatch):
    with ModelServer() as proxy:  # which refuses to tunnel
        monkeypatch.setenv("https_proxy", proxy.url.replace("://", "://someone:pw1@"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(TrialLost) as lost:
            call(proxy, base_url=proxy.url.replace("http", "https"), model_retries=0)
    assert proxy.url in str(lost.value) and "pw1" not in str(lost.value)
