"""Reads Codex's rollouts, one for the agent and one for each subagent. Its stdout leaves too much out."""

import json
import re
import shlex
from collections import Counter
from contextlib import suppress

from aces_ci.agents.harnesses.log import Event, Log, decoded, joined, plain
from aces_ci.atif import Step

BOOKKEEPING = {"world_state", "turn_context", "compacted", "inter_agent_communication_metadata"}
BOOKKEEPING |= {"task_started", "token_count", "thread_settings_applied", "thread_goal_updated", "turn_aborted"}
BOOKKEEPING |= {"additional_tools", "agent_message", "compaction", "context_compacted"}
# Each repeats a response item.
ECHOES = {"UserMessage", "AgentMessage", "Reasoning", "Plan", "ContextCompaction", "ImageView"}
ECHOES |= {"SubAgentActivity", "CollabAgentToolCall"}
INJECTED = re.compile(r"<skill>\n<name>([^<]+)</name>")
EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,3})$", re.MULTILINE)


class CodexLog(Log):
    def read_all(self, rollouts: list[str], stdout: str) -> None:
        self._logged_commands: Counter[str] = Counter()
        for text in rollouts:
            rollout = _Rollout(self)
            self.read(text, rollout.understand)
            rollout.drop_wrappers()
            self._logged_commands += rollout.commands
        self.read(stdout, self._started)

    def _started(self, event: Event) -> bool:
        """A rollout gets a command when it ends, so one that was cut off is only on stdout."""
        if event["type"] == "item.started" and event["item"]["type"] == "command_execution":
            command = shlex.split(event["item"]["command"])[-1]
            self._logged_commands[command] -= 1
            if self._logged_commands[command] < 0:
                self.main.call(self.main.add("agent", ""), event["item"]["id"], "exec_command", {"cmd": command})
        return True


class _Rollout:
    def __init__(self, log: CodexLog) -> None:
        self._log, self._thread = log, log.main
        self._start: int | None = None
        self._calls: set[str] = set()
        self._model_calls = 0
        self._script: tuple[Step, str] | None = None
        self._wrappers: dict[str, Step] = {}
        self.commands: Counter[str] = Counter()

    def understand(self, row: Event) -> bool:
        payload = row["payload"]
        kind = payload["type"] if row["type"] in ("response_item", "event_msg") else row["type"]
        if self._start is None and kind == "session_meta":
            # A subagent's rollout starts with a copy of its parent's.
            self._start = int(payload.get("subagent_history_start_ordinal") or 0)
            self._log.version = str(payload["cli_version"])
            if "subagent" in payload["source"]:
                self._thread = self._log.subagents[str(payload["id"])]
        elif kind in BOOKKEEPING or row.get("ordinal", 0) < (self._start or 0):
            pass
        elif kind == "token_usage_record":
            usage = payload["usage"]
            self._log.meter(
                self._turn(row), usage["input_tokens"], usage["cached_input_tokens"], usage["output_tokens"]
            )
            self._model_calls += 1
        elif kind == "task_complete":
            self._complete(payload.get("error"))
        elif kind == "item_completed":
            return self._item(payload["item"])
        else:
            return row["type"] == "response_item" and self._response(row, kind, payload)
        return True

    def _turn(self, row: Event) -> Step:
        return self._thread.turn(str(self._model_calls), row["timestamp"])

    def _complete(self, error: Event | None) -> None:
        if error and error.get("codex_error_info") != "context_window_exceeded":
            self._log.error = str(error["message"])
        elif self._thread is self._log.main:
            self._log.ending = "out_of_context" if error else "finished"

    def _response(self, row: Event, kind: str, item: Event) -> bool:
        if kind == "message":
            text = plain(item["content"])
            if item["role"] == "assistant":
                self._turn(row).message = joined(self._turn(row).message, text)
            elif skill := INJECTED.match(text):
                self._thread.inject(skill[1], text)
        elif kind == "reasoning":
            step = self._turn(row)
            step.reasoning_content = joined(step.reasoning_content, plain(item["summary"])) or None
        elif kind in ("function_call", "custom_tool_call", "tool_search_call"):
            self._call(self._turn(row), item)
        elif kind in ("function_call_output", "custom_tool_call_output", "tool_search_output"):
            text = plain(item["output"]) if "output" in item else json.dumps(item["tools"])
            code = EXIT_CODE.search(text.partition("\nOutput:")[0])
            self._thread.result(item["call_id"], text, exit_code=code and int(code[1]))
        else:
            return False
        return True

    def _call(self, step: Step, item: Event) -> None:
        name, arguments = item.get("name", "tool_search"), item["input" if "input" in item else "arguments"]
        if item["type"] == "function_call":
            with suppress(ValueError):
                arguments = decoded(arguments)
        if (namespace := item.get("namespace") or "").startswith("mcp__"):
            name = f"{namespace.rstrip('_')}__{name}"
        self._thread.call(step, item["call_id"], name, arguments)
        self._calls.add(item["call_id"])
        if name == "exec_command" and isinstance(arguments, dict):
            self.commands[str(arguments.get("cmd"))] += 1
        # What a script types into a running command is logged nowhere but in the script.
        if name == "exec":
            self._script = (step, "" if "write_stdin" in arguments else item["call_id"])

    def _item(self, item: Event) -> bool:
        """In JavaScript mode, these are the only record of the tools that a script called."""
        if item["id"] in self._calls or item["type"] in ECHOES or item.get("kind") == "clock.sleep":
            return True
        if item["type"] == "CommandExecution":
            name, arguments, output = "exec_command", {"cmd": item["command"][-1]}, item.get("aggregated_output")
            arguments |= {"workdir": item["cwd"].removeprefix("file://")} if item.get("cwd") else {}
        elif item["type"] == "McpToolCall":
            name, arguments = f"mcp__{item['server']}__{item['tool']}", item["arguments"]
            output = item["result"]["content"] if item.get("result") else json.dumps(item.get("error"))
        elif item["type"] == "FileChange":
            name, arguments, output = "apply_patch", {"input": _patch(item["changes"])}, item.get("stdout")
        else:
            return False
        if not self._script:
            return False
        step, wrapper = self._script
        self._wrappers[wrapper] = step
        self._thread.call(step, item["id"], name, arguments)
        failed = item["status"] != "completed"
        self._thread.result(item["id"], plain(output), is_error=failed, exit_code=item.get("exit_code"))
        if name == "exec_command":
            self.commands[arguments["cmd"]] += 1
        return True

    def drop_wrappers(self) -> None:
        """A script gives way to the calls that it made, so that nothing counts twice."""
        for call_id, step in self._wrappers.items():
            step.tool_calls = [call for call in step.tool_calls or () if call.tool_call_id != call_id]
            if step.observation:
                step.observation.results = [each for each in step.observation.results if each.source_call_id != call_id]


def _patch(changes: Event) -> str:
    return "\n".join(
        f"*** {change['type'].title()} File: {path}\n{change.get('unified_diff') or change.get('content') or ''}"
        for path, change in changes.items()
    )
