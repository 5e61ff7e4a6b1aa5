"""Which model requests the gateway passes on. A provider can reach the network, so a sandbox may not ask it to."""

from collections.abc import Iterator
from typing import Any

CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
CLIENT_TOOL_FAMILIES = ("bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
REFUSED_FIELDS = (
    *("mcp_servers", "container", "web_search_options", "search_parameters", "plugins"),  # act at the provider
    *("previous_response_id", "conversation", "prompt"),  # read what the account has stored
    *("background", "models", "fallbacks"),  # spend past the meter, or on another model
)
LINK_FIELDS = ("url", "image_url", "file_url", "video_url", "audio_url")
NESTING = ("messages", "system", "input", "content", "output", "source")


def objection(body: Any, model_id: str) -> str | None:
    """Says why a request may not be passed on, if it may not."""
    if not isinstance(body, dict):
        return "The body must be a JSON object."
    if body.get("model") != model_id:
        return f"Only the model {model_id} may be used, not {str(body.get('model'))[:100]}."
    for field in REFUSED_FIELDS:
        if body.get(field) not in (None, False, []):
            return f"`{field}` may not be used from a sandbox."
    if body.get("n") not in (None, 1):
        return "`n` must be 1."
    for part in _parts(body, NESTING):
        if kind := _provider_tool_in(part):
            return f"The tool type {kind[:100]} runs at the provider, so it may not be used from a sandbox."
        if _has_link(part):
            return "The provider may not fetch a URL for a sandbox. Send the content itself."
    return None


def reaching_params(params: dict[str, Any]) -> list[str]:
    """Lists the request fields that would have the provider act, read stored data, or use another model."""
    return [field for field in (*REFUSED_FIELDS, "model", "tools", "n") if field in params]


def _provider_tool_in(part: dict[str, Any]) -> str | None:
    for tool in _parts(part.get("tools"), ("tools",)):
        kind = str(tool.get("type") or "custom")
        if kind not in CLIENT_TOOLS and not kind.startswith(CLIENT_TOOL_FAMILIES):
            return kind
    return None


def _has_link(part: dict[str, Any]) -> bool:
    for field in LINK_FIELDS:
        link = part.get(field)
        if isinstance(link, dict):
            link = link.get("url")
        if link and not str(link).startswith("data:"):
            return True
    return False


def _parts(value: Any, keys: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Yields the objects that the provider interprets. A tool call's arguments are only data."""
    if isinstance(value, list):
        for item in value:
            yield from _parts(item, keys)
    elif isinstance(value, dict) and value.get("type") != "tool_use":
        yield value
        for key in keys:
            yield from _parts(value.get(key), keys)
