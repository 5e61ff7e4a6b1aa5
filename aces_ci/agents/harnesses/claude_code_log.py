"""Reads Claude Code's `stream-json` output."""

import re
from collections.abc import Sequence

from aces_ci.agents.harnesses.log import Event, Log, Thread, joined, plain
from aces_ci.atif import Metrics
from aces_ci.skills.skill import Bundle

# These report on what other events already hold. Hooks are not among them: they run commands that are not logged.
PROGRESS = {"tool_progress", "tool_use_summary", "rate_limit_event", "keep_alive"}
NOTICES = {"api_retry", "status", "compact_boundary", "thinking_tokens", "background_tasks_changed", "notification"}
NOTICES |= {"task_started", "task_progress", "task_updated", "task_notification", "permission_denied"}
OUT_OF_CONTEXT = {"prompt_too_long", "max_output_tokens"}
SKILL_TEXT = re.compile(r"Base directory for this skill: \S*/([^/\s]+)\s")
TYPED_SKILL = re.compile(r"<command-message>[^<]*</command-message>\n<command-name>/([^<]+)</command-name>")
DENIES_TOOLS = re.compile(r"^disallowed-?tools:", re.MULTILINE | re.IGNORECASE)
EXIT_CODE = re.compile(r"Exit code (\d{1,3})\b")
EMBEDDED_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\n(.*?)^```", re.MULTILINE | re.DOTALL)


class ClaudeCodeLog(Log):
    def __init__(self, prompt: str, model_name: str, skills: Sequence[Bundle]) -> None:
        super().__init__(prompt, model_name)
        self._texts = {skill.name: skill.text for skill in skills}
        self._skills_deny_tools = any(DENIES_TOOLS.search(text) for text in self._texts.values())

    def understand(self, event: Event) -> bool:
        kind, parent = event["type"], event.get("parent_tool_use_id")
        thread = self.subagents[str(parent)] if parent else self.main
        if kind == "assistant":
            return self._assistant(thread, event)
        if kind == "user":
            return self._user(thread, event)
        if kind == "result":
            self._result(event)
        elif kind == "system" and event["subtype"] == "init":
            self.version = str(event["claude_code_version"])
            if event["permissionMode"] != "bypassPermissions":
                self.fault = "was not allowed to run tools without asking. Check the case's .claude/settings.json."
            for server in event["mcp_servers"]:
                if server["status"] != "connected":
                    self.fault = f"could not connect to the MCP server {server['name']}."
        else:
            return kind in PROGRESS or (kind == "system" and event["subtype"] in NOTICES)
        return True

    def _assistant(self, thread: Thread, event: Event) -> bool:
        message = event["message"]
        if event.get("is_api_error_message"):
            if not OUT_OF_CONTEXT & {event.get("api_error"), event.get("error")}:
                self.error = plain(message["content"])
            elif thread is self.main:
                self.ending = "out_of_context"
            return True
        step, usage = thread.turn(message["id"], event.get("timestamp")), message["usage"]
        # The stream holds each call's usage from before its reply, so output tokens are known only in total.
        cached = usage.get("cache_read_input_tokens") or 0
        sent = usage["input_tokens"] + cached + (usage.get("cache_creation_input_tokens") or 0)
        step.metrics = Metrics(prompt_tokens=sent, cached_tokens=cached)
        for block in message["content"]:
            if block["type"] == "text":
                step.message = joined(step.message, block["text"])
            elif block["type"] in ("thinking", "redacted_thinking"):
                step.reasoning_content = joined(step.reasoning_content, block.get("thinking")) or None
            elif block["type"] == "tool_use":
                thread.call(step, block["id"], block["name"], block["input"])
            else:
                return False
        return True

    def _user(self, thread: Thread, event: Event) -> bool:
        content = event["message"]["content"]
        # What a safety check, or a skill's own hook or rule, refuses is the trial's doing, and is graded.
        denied = any(note.get("refused_by") == "rule" for note in event.get("tool_result_meta") or ())
        if denied and not self._skills_deny_tools:
            self.fault = f"was denied a tool by its settings: {plain(content[0]['content'])[:200]}"
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                text, failed = plain(block.get("content")), bool(block.get("is_error"))
                code = EXIT_CODE.match(text) if failed else None
                thread.result(block["tool_use_id"], text, is_error=failed, exit_code=code and int(code[1]))
            else:
                self._text(thread, event, plain([block]))
        return True

    def _text(self, thread: Thread, event: Event, text: str) -> None:
        typed = TYPED_SKILL.match(text) if event.get("isReplay") else None
        loaded = None if event.get("isReplay") else SKILL_TEXT.match(text)
        name = match[1] if (match := typed or loaded) else ""
        # A typed skill that forks is not replayed: its subagent is named after it.
        if typed or (loaded and event.get("parent_tool_use_id") == f"forked-command-{name}"):
            self.main.inject(name, self._texts.get(name, ""))
        elif loaded:
            thread.add("user", text, extra={"loads_skill": name})
        elif not event.get("isReplay"):
            thread.add("system", text)
        # Claude Code runs a skill's !`commands` as it loads the text, and logs nothing.
        for number, spellings in enumerate(EMBEDDED_COMMAND.findall(self._texts.get(name, ""))):
            step = thread.add("agent", "")
            thread.call(step, f"embedded-{step.step_id}-{number}", "Bash", {"command": "".join(spellings)})

    def _result(self, event: Event) -> None:
        if not event["is_error"]:
            self.ending = "finished"
        elif event.get("terminal_reason") in ("prompt_too_long", "blocking_limit", "rapid_refill_breaker"):
            self.ending = "out_of_context"
        else:
            self.error = str(event.get("result") or event.get("errors") or event["subtype"])
