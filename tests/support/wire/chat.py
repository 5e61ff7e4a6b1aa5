"""OpenAI's Chat Completions."""

import json
import time

from aces_ci.llm.model import Message, Request, ToolUse
from tests.support.wire import common
from tests.support.wire.common import require, text_of

TOO_LONG = "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."
CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def read(body, headers):
    system, messages = [], []
    for message in body["messages"]:
        role, text = message["role"], text_of(message.get("content"))
        require(role in ("system", "developer", "user", "assistant", "tool"), f"unknown role {role!r}")
        require(message.get("tool_calls") != [], "tool_calls must not be an empty array")
        require(message.get("content") is not None or message.get("tool_calls"), "content must not be null")
        if role in ("system", "developer"):
            system.append(text)
            continue
        uses = tuple(
            ToolUse(call["id"], call["function"]["name"], common.decoded_arguments(call["function"]["arguments"]))
            for call in message.get("tool_calls") or ()
        )
        messages.append(Message(role, text, uses, message["tool_call_id"] if role == "tool" else None))
    require(body.get("tools") != [], "tools must not be an empty array")
    require(body.get("stream") or "stream_options" not in body, "stream_options is only allowed when streaming")
    functions = [entry["function"] for entry in body.get("tools") or ()]
    choice = body.get("tool_choice")
    return Request(
        "\n\n".join(system),
        tuple(messages),
        tuple(common.tool(each["name"], each.get("description"), each.get("parameters", {})) for each in functions),
        choice["function"]["name"] if isinstance(choice, dict) else choice,
        _schema(body.get("response_format") or {}),
        common.other_fields(
            body, ("messages", "tools", "tool_choice", "response_format"), ("system", "output_config", "input")
        ),
    )


def _schema(response_format):
    if response_format.get("type") != "json_schema":
        return None
    wanted = response_format["json_schema"]
    require(wanted.get("name"), "response_format.json_schema.name is required")
    if wanted.get("strict"):
        common.check_strict(wanted["schema"], all_required=True)
    return wanted["schema"]


def whole(body, reply):
    message = {"role": "assistant", "content": reply.text or (None if reply.tool_uses else "")}
    if reply.tool_uses:
        message["tool_calls"] = [
            {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": json.dumps(use.arguments)}}
            for use in reply.tool_uses
        ]
    reason = "length" if reply.out_of_room else "tool_calls" if reply.tool_uses else "stop"
    return {
        "id": common.new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "total_tokens": reply.usage.tokens,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        },
    }


def stream(body, reply):
    response = whole(body, reply)
    choice = response["choices"][0]
    head = response | {"object": "chat.completion.chunk", "usage": None}

    def chunk(delta, reason=None):
        return None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk({"role": "assistant", "content": ""})
    for text in common.halves(reply.text):
        yield chunk({"content": text})
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        for text in common.halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": text}}]})
    yield chunk({}, choice["finish_reason"])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield None, head | {"choices": [], "usage": response["usage"]}
    yield None, "[DONE]"


def error(status, message):
    code = "context_length_exceeded" if message == TOO_LONG else CODES.get(status)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
