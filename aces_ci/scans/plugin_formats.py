"""The forms that Claude Code requires of a plugin's JSON files. Fields that are not named here are let through."""

from collections.abc import Iterator
from typing import Any, NamedTuple

TYPE_NAMES: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
METADATA_TYPES: dict[str, type] = {
    **dict.fromkeys(("description", "homepage", "repository", "license"), str),
    "author": dict,
    "keywords": list,
}
"""Claude Code ignores such a field if it has another type. Its earlier versions refuse the plugin."""
PATH_ENDINGS = {
    "commands": ("",),
    "skills": ("",),
    "outputStyles": ("",),
    "agents": (".md",),
    "hooks": (".json",),
    "lspServers": (".json",),
    "mcpServers": (".json", ".mcpb", ".dxt"),
}
MAY_BE_INLINE = ("commands", "hooks", "mcpServers", "lspServers")
HOOK_EVENTS = frozenset(
    """Setup SessionStart SessionEnd UserPromptSubmit UserPromptExpansion PreToolUse PermissionRequest PermissionDenied
    PostToolUse PostToolUseFailure PostToolBatch SubagentStart SubagentStop TaskCreated TaskCompleted Stop StopFailure
    TeammateIdle PreCompact PostCompact Elicitation ElicitationResult WorktreeCreate WorktreeRemove Notification
    ConfigChange InstructionsLoaded CwdChanged FileChanged DirectoryAdded PreModelSwitch PostModelSwitch
    MessageDisplay""".split()  # noqa: SIM905
)
HOOK_NEEDS = {"command": "command", "http": "url", "prompt": "prompt", "agent": "prompt", "mcp_tool": "tool"}
SERVER_NEEDS = {"stdio": "command", "http": "url", "streamable-http": "url", "sse": "url", "ws": "url"}


class Mistake(NamedTuple):
    near: str
    """A key or value of the file, by which its line is found."""
    message: str
    rule: str = "invalid-plugin"


def check_manifest(manifest: dict[str, Any]) -> Iterator[Mistake]:
    yield from _check_name(manifest)
    yield from _check_types(manifest, {"version": str})
    yield from (mistake._replace(rule="plugin-advice") for mistake in _check_types(manifest, METADATA_TYPES))
    for key in PATH_ENDINGS:
        value = manifest.get(key, [])
        for item in value if isinstance(value, list) else [value]:
            yield from _check_place(key, item)


def _check_name(named: dict[str, Any]) -> Iterator[Mistake]:
    name = named.get("name")
    if not isinstance(name, str) or not name or " " in name:
        yield Mistake("name", "`name` must be given, as text without spaces.")


def _check_types(fields: dict[str, Any], types: dict[str, type]) -> Iterator[Mistake]:
    for key, expected in types.items():
        if key in fields and not isinstance(fields[key], expected):
            yield Mistake(key, f"`{key}` must be {TYPE_NAMES[expected]}.")


def _check_place(key: str, place: Any) -> Iterator[Mistake]:
    if not isinstance(place, str):
        if not (isinstance(place, dict) and key in MAY_BE_INLINE):
            yield Mistake(key, f"`{key}` must be a path or a list of paths.")
    elif key == "mcpServers" and place.startswith("https://"):
        return
    elif not f"{place}/".startswith("./") or ".." in place.split("/"):
        yield Mistake(place, f"`{place}`, in `{key}`, must start with `./` and stay inside the plugin.")
    elif not place.endswith(PATH_ENDINGS[key]):
        yield Mistake(place, f"`{place}`, in `{key}`, must name a {PATH_ENDINGS[key][0]} file.")


def check_marketplace(marketplace: dict[str, Any]) -> Iterator[Mistake]:
    yield from _check_name(marketplace)
    if not isinstance(marketplace.get("owner"), dict):
        yield Mistake("owner", "`owner` must be given, as an object with a `name`.")
    entries = marketplace.get("plugins")
    if not isinstance(entries, list):
        yield Mistake("plugins", "`plugins` must be given, as a list.")
    elif not all(isinstance(entry, dict) and entry.get("name") and entry.get("source") for entry in entries):
        yield Mistake("plugins", "Each of `plugins` needs a `name` and a `source`.")


def check_hooks_file(content: dict[str, Any]) -> Iterator[Mistake]:
    if isinstance(content.get("hooks"), dict):
        yield from check_hooks(content["hooks"])
    elif "hooks" in content or "modules" not in content:
        yield Mistake("hooks", 'The events must be in an object under `hooks`: `{"hooks": {"Stop": [...]}}`.')


def check_hooks(events: dict[str, Any]) -> Iterator[Mistake]:
    """Only warns of an unknown event or type, which a later Claude Code may have."""
    for event, groups in events.items():
        if event not in HOOK_EVENTS:
            yield Mistake(event, f"`{event}` is no known event, so its hooks never run.", "plugin-advice")
        elif isinstance(groups, list) and all(map(_is_group, groups)):
            for group in groups:
                yield from (mistake for hook in group["hooks"] for mistake in _check_hook(event, hook))
        else:
            yield Mistake(event, f"`{event}` must be a list of objects, each with a list of `hooks`.")


def _is_group(group: Any) -> bool:
    return isinstance(group, dict) and isinstance(group.get("hooks"), list)


def _check_hook(event: str, hook: Any) -> Iterator[Mistake]:
    hook_type = hook.get("type") if isinstance(hook, dict) else None
    if not isinstance(hook_type, str):
        yield Mistake(event, f"A `{event}` hook has no `type`, so it never runs.")
    elif hook_type not in HOOK_NEEDS:
        yield Mistake(hook_type, f"`{hook_type}` is no known type of hook, so it never runs.", "plugin-advice")
    elif not isinstance(hook.get(HOOK_NEEDS[hook_type]), str):
        yield Mistake(event, f"A `{event}` hook has no `{HOOK_NEEDS[hook_type]}`, so it never runs.")


def check_servers(content: dict[str, Any]) -> Iterator[Mistake]:
    """Checks MCP servers, which a plugin may list with or without `mcpServers` around them."""
    servers = content.get("mcpServers", content)
    if not isinstance(servers, dict):
        yield Mistake("mcpServers", "`mcpServers` must be an object.")
        return
    for name, server in servers.items():
        if isinstance(server, dict):
            yield from _check_server(name, server)
        elif name != "$schema":
            yield Mistake(name, f"The server `{name}` must be an object.")


def _check_server(name: str, server: dict[str, Any]) -> Iterator[Mistake]:
    needed = SERVER_NEEDS.get(str(server.get("type", "stdio")))
    if "url" in server and server.keys().isdisjoint(("type", "command")):
        yield Mistake(name, f'The server `{name}` has a `url`, so it needs a `type`, such as `"http"`.')
    elif needed and not isinstance(server.get(needed), str):
        yield Mistake(name, f"The server `{name}` has no `{needed}`.")
    yield from _check_types(server, {"args": list, "env": dict, "headers": dict})
