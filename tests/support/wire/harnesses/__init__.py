"""Translates between each harness's skill listing and tools and the builtin agent's, so that one model drives all.

Tools that the builtin agent does not have, such as a harness's subagents, keep their own names.
Each module here has one harness's `Dialect`.
"""

import pkgutil
from dataclasses import replace
from importlib import import_module

from aces_ci.llm.model import Message, Tool, ToolUse
from tests.support.wire.common import new_id

BUILTIN_TOOLS = ("load_skill", "bash", "read_file", "write_file")
DIALECTS = [import_module(f"{__name__}.{module.name}").Dialect for module in pkgutil.iter_modules(__path__)]


def _dialect(request):
    offered = {tool.name for tool in request.tools}
    return next((dialect(request) for dialect in DIALECTS if dialect.offers(offered)), None)


class Interpreter:
    def __init__(self):
        self._as_made = {}

    async def ask(self, model, request):
        dialect = _dialect(request)
        if dialect is None:
            return await model.complete(request)
        listing = "\n".join(f"- {name}: {description}" for name, description in dialect.skills.items())
        tools = (*map(Tool, BUILTIN_TOOLS), *(tool for tool in request.tools if tool.name not in BUILTIN_TOOLS))
        messages = tuple(self._conversation(dialect, request.messages))
        reply = await model.complete(replace(request, system=listing, messages=messages, tools=tools))
        return replace(reply, tool_uses=tuple(self._for_harness(dialect, use) for use in reply.tool_uses))

    def _for_harness(self, dialect, use):
        call = dialect.call(use.name, use.arguments) if use.name in BUILTIN_TOOLS else (use.name, use.arguments)
        self._as_made[call_id := new_id("call_")] = use
        return ToolUse(call_id, *call)

    def _conversation(self, dialect, messages):
        seen = []
        for message in messages:
            if message.role == "assistant":
                seen.append(replace(message, tool_uses=tuple(self._as_made[use.id] for use in message.tool_uses)))
            elif message.role == "tool":
                use = self._as_made[message.answers]
                text = dialect.output(use, message.text) if use.name in BUILTIN_TOOLS else message.text
                seen.append(Message("tool", text, answers=use.id))
            else:
                typed, skill = dialect.said(message.text)
                seen += [Message("user", typed)] if typed else []
                if skill and seen and seen[-1].role == "tool":
                    seen[-1] = replace(seen[-1], text=skill)
                elif skill:
                    use = ToolUse("injected", "load_skill", {"name": skill.split()[2].rpartition("/")[2]})
                    seen += [Message("assistant", "", (use,)), Message("tool", skill, answers=use.id)]
        return seen
