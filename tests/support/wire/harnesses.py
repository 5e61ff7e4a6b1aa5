"""Translates between each harness's skill listing and tools and the builtin agent's, so that one model drives all.

Tools that the builtin agent does not have, such as a harness's subagents, keep their own names.
"""

import html
import json
import re
import shlex
from dataclasses import replace

from aces_ci.llm.model import Message, Tool, ToolUse
from tests.support.wire.common import new_id

BUILTIN_TOOLS = ("load_skill", "bash", "read_file", "write_file")
REMINDER = re.compile(r"\s*<system-reminder>.*?</system-reminder>\s*", re.DOTALL)


class ClaudeCode:
    def __init__(self, request):
        listing = re.search(r"with the Skill tool:\n+(.*?)</system-reminder>", request.messages[0].text, re.DOTALL)
        self.skills = dict(re.findall(r"^- ([\w.-]+)[^:\n]*: (.*)$", listing[1] if listing else "", re.MULTILINE))

    def call(self, name, arguments):
        if name == "load_skill":
            return "Skill", {"skill": arguments["name"]}
        if name == "bash":
            return "Bash", arguments
        path = {"file_path": arguments["path"]}
        return ("Read", path) if name == "read_file" else ("Write", path | {"content": arguments["content"]})

    def output(self, use, text):
        text = REMINDER.sub("", text)
        return re.sub(r"(?m)^ *\d+[\t→]", "", text) if use.name == "read_file" else text

    def said(self, text):
        """What the user typed, and the skill that was handed over with it."""
        typed, found, skill = REMINDER.sub("", text).partition("Base directory for this skill: ")
        arguments = re.search(r"<command-args>(.*)</command-args>", typed, re.DOTALL)
        skill = skill.partition("\n\nARGUMENTS: ")[0]
        return (arguments[1] if arguments else typed).strip(), found and f"Base directory: {skill}"


class Codex:
    def __init__(self, request):
        self._in_javascript = any(tool.name == "exec" for tool in request.tools)
        roots = dict(re.findall(r"^- `(r\d+)` = `(.+)`$", request.system, re.MULTILINE))
        listed = re.findall(r"^- ([\w.-]+): (.*) \(file: (r\d+)/(.+)/SKILL.md\)$", request.system, re.MULTILINE)
        self.skills = {name: description for name, description, _, _ in listed}
        self._folders = {name: f"{roots[root]}/{folder}" for name, _, root, folder in listed}

    def call(self, name, arguments):
        if name == "write_file":
            patch = _patch(**arguments)
            script = f"await tools.apply_patch({json.dumps(patch)})"
            return ("exec", {"input": script}) if self._in_javascript else ("apply_patch", {"input": patch})
        path = arguments.get("path") or f"{self._folders.get(arguments.get('name'))}/SKILL.md"
        command = {"cmd": arguments["command"] if name == "bash" else f"cat {shlex.quote(path)}"}
        script = f"text((await tools.exec_command({json.dumps(command)})).output)"
        return ("exec", {"input": script}) if self._in_javascript else ("exec_command", command)

    def output(self, use, text):
        text = text.partition("Output:")[2].lstrip("\n")
        return (
            f"Base directory: {self._folders.get(use.arguments['name'])}\n{text}" if use.name == "load_skill" else text
        )

    def said(self, text):
        if skill := re.match(r"<skill>.*?<path>(.*?)/SKILL.md</path>(.*)</skill>", text, re.DOTALL):
            return "", f"Base directory: {skill[1]}{skill[2]}"
        return "" if text.startswith(("<environment_context>", "<turn_aborted>")) else text, ""


class OpenCode:
    def __init__(self, request):
        listed = re.findall(r"<name>(.*?)</name>\s*<description>(.*?)</description>", request.system, re.DOTALL)
        self.skills = {name: html.unescape(description) for name, description in listed}
        self._patches = any(tool.name == "apply_patch" for tool in request.tools)

    def call(self, name, arguments):
        if name in ("load_skill", "bash"):
            return name.removeprefix("load_"), arguments
        if name == "write_file" and self._patches:
            return "apply_patch", {"patchText": _patch(**arguments)}
        path = {"filePath": arguments["path"]}
        return ("read", path) if name == "read_file" else ("write", path | {"content": arguments["content"]})

    def output(self, use, text):
        if use.name == "read_file":
            return "\n".join(re.findall(r"(?m)^\d+: (.*)", text)) or text
        return text.partition("\nRelative paths in this skill")[0]

    def said(self, text):
        return text.strip(), ""


def _patch(path, content):
    lines = "".join(f"+{line}\n" for line in content.splitlines())
    return f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"


def _dialect(request):
    offered = {tool.name for tool in request.tools}
    if {"Bash", "Skill"} <= offered:
        return ClaudeCode(request)
    if {"exec_command", "write_stdin"} <= offered or {"exec", "wait"} <= offered:
        return Codex(request)
    return OpenCode(request) if {"bash", "skill", "webfetch"} <= offered else None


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
