"""Requests and replies in the two wire formats: Chat Completions and Messages.

No sampling parameter is sent unless the user sets one, because reasoning models refuse most of them.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from aces_ci.llm.model import DECLINED, Message, Reply, Request, ToolUse, read_json
from aces_ci.llm.prices import priced
from aces_ci.results.trial import Usage

Json = dict[str, Any]

# Messages requires a limit. This one leaves room for thinking, and every current model accepts it.
MAX_OUTPUT_TOKENS = 16_000
CHOICE_MODES = ("auto", "none", "required")
CONTEXT_ERRORS = ("context_length", "context length", "context window", "context size", "prompt is too long")
# OpenRouter, vLLM and DeepSeek end a reply that broke off on their side like this, with status 200.
BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


@dataclass(frozen=True)
class Wire:
    path: str
    headers: dict[str, str]
    encode: Callable[[str, Request], Json]
    decode: Callable[[str, Json], Reply]


def usage_of(model_name: str, usage: Json | None) -> Usage:
    """Reads the usage object of Chat Completions, Responses or Messages."""
    usage = usage or {}
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    # Only Messages counts cached tokens apart from the rest of the input.
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    return priced(
        model_name,
        input_tokens=(usage.get("prompt_tokens") or usage.get("input_tokens") or 0) + read + written,
        cached_tokens=read or details.get("cached_tokens") or 0,
        cache_write_tokens=written,
        output_tokens=usage.get("completion_tokens") or usage.get("output_tokens") or 0,
    )


def is_context_error(status: int, body: str) -> bool:
    # Some servers answer 413 for a limit on tokens per minute.
    return (status == 413 and "rate_limit" not in body) or (
        status == 400 and any(phrase in body.lower() for phrase in CONTEXT_ERRORS)
    )


def _encode_chat(model_id: str, request: Request) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: Json = {"model": model_id, "messages": system + [_chat_message(message) for message in request.messages]}
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if choice := request.tool_choice:
            body["tool_choice"] = (
                choice if choice in CHOICE_MODES else {"type": "function", "function": {"name": choice}}
            )
    if request.json_schema:
        schema = {"name": "reply", "strict": True, "schema": request.json_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request.params | body


def _chat_message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.answers, "content": message.text}
    calls = [
        {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": json.dumps(use.arguments)}}
        for use in message.tool_uses
    ]
    return (
        {"role": message.role, "content": message.text}
        | ({"tool_calls": calls} if calls else {})
        | (message.native or {})
    )


def _decode_chat(model_name: str, body: Json) -> Reply:
    choice = body["choices"][0]
    message, reason = choice["message"], choice.get("finish_reason")
    if reason in BROKEN_OFF:
        raise ValueError(reason)
    content = message.get("content") or message.get("refusal") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    return Reply(
        text=_declined(text) if reason == "content_filter" else text,
        tool_uses=tuple(
            ToolUse(str(call.get("id") or f"call_{n}"), str(call["function"]["name"]), _arguments(call["function"]))
            for n, call in enumerate(message.get("tool_calls") or [])
        ),
        usage=usage_of(model_name, body.get("usage")),
        out_of_room=reason == "length",
        native={key: message[key] for key in ("reasoning_content", "reasoning_details") if message.get(key)},
    )


def _declined(text: str) -> str:
    return f"{text}\n\n{DECLINED}".lstrip()


def _arguments(function: Json) -> Json:
    """Arguments that are not a JSON object are the model's own mistake, so they reach the tool and fail there."""
    arguments = function.get("arguments") or {}
    try:
        decoded = read_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        decoded = None
    return decoded if isinstance(decoded, dict) else {"unparsed": arguments}


def _encode_messages(model_id: str, request: Request) -> Json:
    turns = groupby(request.messages, key=lambda message: "assistant" if message.role == "assistant" else "user")
    body: Json = {
        "model": model_id,
        "messages": [
            {"role": role, "content": [block for one in turn for block in _blocks(one)]} for role, turn in turns
        ],
    }
    if request.system:
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        if choice := request.tool_choice:
            named = {"type": "tool", "name": choice}
            body["tool_choice"] = {"type": choice.replace("required", "any")} if choice in CHOICE_MODES else named
    if len(request.messages) > 1:
        # A tool loop sends its whole history again on each turn, and cached input costs a tenth.
        body["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    if request.json_schema:
        schema = {"format": {"type": "json_schema", "schema": request.json_schema}}
        body["output_config"] = request.params.get("output_config", {}) | schema
    return {"max_tokens": MAX_OUTPUT_TOKENS} | request.params | body


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.answers, "content": message.text}]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    uses = [{"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments} for use in message.tool_uses]
    return [*(message.native or []), *text, *uses]


def _decode_messages(model_name: str, body: Json) -> Reply:
    blocks, reason = body["content"], body.get("stop_reason")
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    return Reply(
        text=_declined(text) if reason == "refusal" else text,
        tool_uses=tuple(ToolUse(use["id"], use["name"], use["input"]) for use in blocks if use["type"] == "tool_use"),
        usage=usage_of(model_name, body.get("usage")),
        out_of_room=reason in ("max_tokens", "model_context_window_exceeded"),
        native=[block for block in blocks if block["type"] in ("thinking", "redacted_thinking")],
    )


WIRES = {
    "openai": Wire("/chat/completions", {}, _encode_chat, _decode_chat),
    "anthropic": Wire("/v1/messages", {"anthropic-version": "2023-06-01"}, _encode_messages, _decode_messages),
}
