"""Anthropic's Messages."""

import json

from aces_ci.llm.model import Message, Request, ToolUse
from tests.support.wire import common
from tests.support.wire.common import require, text_of

TOO_LONG = "prompt is too long: 210000 tokens > 200000 maximum"
KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FOREIGN = ("response_format", "max_completion_tokens", "stream_options", "seed", "input")


def read(body, headers):
    require("anthropic-version" in headers, "anthropic-version: header is required")
    require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    choice = body.get("tool_choice") or {}
    schema = ((body.get("output_config") or {}).get("format") or {}).get("schema")
    common.check_strict(schema, all_required=False)
    return Request(
        text_of(body.get("system")),
        tuple(part for message in body["messages"] for part in _messages(message)),
        tuple(
            common.tool(each["name"], each.get("description"), each["input_schema"]) for each in body.get("tools", ())
        ),
        {None: None, "auto": "auto", "none": "none", "any": "required", "tool": choice.get("name")}[choice.get("type")],
        schema,
        common.other_fields(body, ("system", "messages", "tools", "tool_choice", "output_config"), FOREIGN),
    )


def _messages(message):
    role, content = message["role"], message["content"]
    require(role in ("user", "assistant"), f"messages: Unexpected role {role!r}")
    require(content, "messages: all messages must have non-empty content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    require(all(block["text"] for block in blocks if block["type"] == "text"), "text content blocks must be non-empty")
    results = [block for block in blocks if block["type"] == "tool_result"]
    require(blocks[: len(results)] == results, "tool_result blocks must come first")
    for block in results:
        yield Message("tool", text_of(block.get("content")), answers=block["tool_use_id"])
    if blocks != results:
        uses = (ToolUse(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use")
        yield Message(role, text_of(blocks), tuple(uses))


def whole(body, reply):
    uses = [{"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments} for use in reply.tool_uses]
    return {
        "id": common.new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": ([{"type": "text", "text": reply.text}] if reply.text else []) + uses,
        "stop_reason": "max_tokens" if reply.out_of_room else "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.usage.input_tokens - reply.usage.cached_tokens,
            "cache_read_input_tokens": reply.usage.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": reply.usage.output_tokens,
        },
    }


def stream(body, reply):
    message = whole(body, reply)

    def event(kind, **fields):
        return kind, {"type": kind, **fields}

    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield event("message_start", message=message | opening)
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": text} for text in common.halves(reply.text)]
        else:
            pieces = common.halves(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": text} for text in pieces]
        yield event("content_block_start", index=index, content_block=block | empty)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage={"output_tokens": reply.usage.output_tokens})
    yield event("message_stop")


def error(status, message):
    return {"type": "error", "error": {"type": KINDS.get(status, "api_error"), "message": message}}
