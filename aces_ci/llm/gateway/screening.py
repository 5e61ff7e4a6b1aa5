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
NESTING = ("messages", "system", "input", "content", "output", "source")


def objection(body: Any, model_id: str) -> str | None:
    if not isinstance(body, dict):
        return "The body must be a JSON object."
    if body.get("model") != model_id:
        return f"Only the model {model_id} may be used, not {str(body.get('model'))[:100]}."
    if field := next((field for field in REFUSED_FIELDS if body.get(field) not in (None, False, [])), None):
        return f"`{field}` may not be used from a sandbox."
    if body.get("n") not in (None, 1):
        return "`n` must be 1."
    for part in _parts(body, NESTING):
        for tool in _parts(part.get("tools"), ("tools",)):
            kind = str(tool.get("type") or "custom")
            if kind not in CLIENT_TOOLS and not kind.startswith(CLIENT_TOOL_FAMILIES):
                return f"The tool type {kind[:100]} runs at the provider, so it may not be used from a sandbox."
        links = [part.get(key) for key in ("url", "image_url", "file_url", "video_url", "audio_url")]
        links = [link.get("url") if isinstance(link, dict) else link for link in links]
        if any(link and not str(link).startswith("data:") for link in links):
            return "The provider may not fetch a URL for a sandbox. Send the content itself."
    return None


def _parts(value: Any, keys: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """The objects that the provider interprets. A tool call's arguments are only data."""
    if isinstance(value, list):
        for item in value:
            yield from _parts(item, keys)
    elif isinstance(value, dict) and value.get("type") != "tool_use":
        yield value
        for key in keys:
            yield from _parts(value.get(key), keys)
