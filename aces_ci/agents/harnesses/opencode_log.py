"""Reads OpenCode's session database. Its stdout leaves out subagents, and calls that were cut off."""

from datetime import UTC, datetime

from aces_ci.agents.harnesses.log import Event, Log, Thread, joined
from aces_ci.atif import Step

# Runs in the sandbox, so that a database that a trial could write to is never opened outside it.
DUMP = """
import json, sqlite3, sys
for subagent, version, key, message, part in sqlite3.connect(sys.argv[1]).execute('''
    SELECT CASE WHEN s.parent_id IS NOT NULL THEN s.id END, s.version, m.id, m.data, p.data FROM session s
    JOIN message m ON m.session_id = s.id LEFT JOIN part p ON p.message_id = m.id ORDER BY m.id, p.id'''):
    row = {"subagent": subagent, "version": version, "id": key, "message": json.loads(message)}
    print(json.dumps(dict(row, part=json.loads(part or "null"))))
"""
BOOKKEEPING = {"step-start", "step-finish", "snapshot", "patch", "retry", "compaction"}
OUT_OF_CONTEXT = {"ContextOverflowError", "MessageOutputLengthError"}
PERMISSION_FAILURES = ("The user rejected permission", "The user has specified a rule", "ripgrep execution failed")


class OpenCodeLog(Log):
    def understand(self, row: Event) -> bool:
        self.version = str(row["version"])
        thread = self.subagents[str(row["subagent"])] if row["subagent"] else self.main
        message, part = row["message"], row["part"] or {"type": "step-start"}
        if message["role"] != "assistant":
            return part["type"] in {"text", "file", *BOOKKEEPING}
        self._note_ending(thread, message)
        # A summary of the conversation so far is not something that the agent says to the user.
        if message.get("summary"):
            return True
        step = thread.turn(row["id"], datetime.fromtimestamp(message["time"]["created"] / 1000, UTC).isoformat())
        if part["type"] == "step-finish":
            tokens, cache = part["tokens"], part["tokens"]["cache"]
            sent = tokens["input"] + cache["read"] + cache["write"]
            self.meter(step, sent, cache["read"], tokens["output"] + tokens["reasoning"])
        elif part["type"] == "text":
            step.message = joined(step.message, part["text"])
        elif part["type"] == "reasoning":
            step.reasoning_content = joined(step.reasoning_content, part["text"]) or None
        elif part["type"] == "tool":
            self._tool(thread, step, part)
        else:
            return part["type"] in BOOKKEEPING
        return True

    def _note_ending(self, thread: Thread, message: Event) -> None:
        error = message.get("error")
        if error and error["name"] not in OUT_OF_CONTEXT:
            self.error = f"{error['name']}: {error['data'].get('message', '')}"
        elif thread is self.main:
            done = "completed" in message["time"] and not message.get("summary")
            self.ending = "out_of_context" if error else "finished" if done else None

    def _tool(self, thread: Thread, step: Step, part: Event) -> None:
        state = part["state"]
        thread.call(step, part["callID"], part["tool"], state["input"])
        if state["status"] == "completed":
            code = state.get("metadata", {}).get("exit")
            thread.result(part["callID"], state["output"], is_error=part["tool"] == "invalid", exit_code=code)
        elif state["status"] == "error":
            thread.result(part["callID"], state["error"], is_error=True)
            # The skills that we deny are its built-in ones, which are as good as absent.
            if state["error"].startswith(PERMISSION_FAILURES) and '"permission":"skill"' not in state["error"]:
                self.fault = f"could not use its {part['tool']} tool: {state['error'][:200]}"
