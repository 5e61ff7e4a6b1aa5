"""`grade` on raw logs."""

import json

import pytest

from aces_ci.errors import UsageError
from aces_ci.grading.imported_logs import read_run
from tests.support.command import aces
from tests.support.files import write
from tests.support.live import port_cases, port_skill

PROMPT = port_cases()[0]["prompt"]
SKILL_MD = "/root/.agents/skills/ports/SKILL.md"
PRINTED = "---\nname: ports\n---\n"


def said(*blocks, **fields):
    message = {"id": str(blocks), "content": list(blocks), "usage": {"input_tokens": 1}}
    return {"type": "assistant", "message": message, **fields}


def rollout(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def completed(**item):
    return {"type": "item.completed", "item": {"id": item["type"], "status": "completed", **item}}


CLAUDE_TURNS = [
    said({"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "ports"}}),
    {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "Launching"}]}},
    said({"type": "text", "text": "7431"}),
]
INIT = {"type": "system", "subtype": "init", "claude_code_version": "2", "permissionMode": "default", "mcp_servers": []}
LOGS = {
    "claude-stream": [INIT, *CLAUDE_TURNS, {"type": "result", "subtype": "success", "is_error": False}],
    "claude-session": [
        {"type": "queue-operation", "sessionId": "s"},
        {"type": "user", "sessionId": "s", "message": {"content": PROMPT}},
        *CLAUDE_TURNS,
    ],
    "codex-stream": [
        {"type": "thread.started"},
        completed(type="command_execution", command=f"/bin/bash -lc 'cat {SKILL_MD}'", aggregated_output=PRINTED),
        completed(type="file_change", changes=[{"path": "notes.txt", "kind": "add"}]),
        completed(type="agent_message", text="7431"),
        {"type": "turn.completed"},
    ],
    "codex-rollout": [
        rollout("session_meta", id="s", cli_version="1", source="exec"),
        rollout("response_item", type="message", role="user", content=[{"text": "<environment_context>"}]),
        rollout("response_item", type="message", role="user", content=[{"text": PROMPT}]),
        rollout(
            "response_item",
            type="function_call",
            name="exec_command",
            call_id="1",
            arguments=json.dumps({"cmd": f"cat {SKILL_MD}"}),
        ),
        rollout("response_item", type="function_call_output", call_id="1", output=PRINTED),
        rollout("response_item", type="message", role="assistant", content=[{"text": "7431"}]),
        rollout("event_msg", type="task_complete"),
    ],
}


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def graded_log(root, rows, *options, cases=None):
    port_skill(root / "ports", cases=cases)
    write(root, {"logs/run.jsonl": lines(rows)})
    (graded,) = aces(root, "grade", "logs", "--skill", "ports", "--format", "json", *options).json["grades"]
    return graded


@pytest.mark.parametrize("form", LOGS)
def test_each_raw_log_is_graded(tmp_path, form):
    has_prompt = form in ("claude-session", "codex-rollout")
    graded = graded_log(tmp_path, LOGS[form], *([] if has_prompt else ["--case", "billing"]))
    assert graded["case"] == "billing"
    assert graded["scores"]["task"]["value"] == 1
    assert graded["loaded_skills"] == ["ports"]
    assert graded["events"] == []


def test_a_check_on_a_file_is_not_decided_from_a_log(tmp_path):
    cases = [{"id": "billing", "prompt": PROMPT, "assertions": [{"type": "file_exists", "path": "out.txt"}]}]
    graded = graded_log(tmp_path, LOGS["claude-session"], cases=cases)
    assert graded["checks"][0]["passed"] is None
    assert "task" not in graded["scores"]


@pytest.mark.parametrize("form", ["claude-stream", "codex-stream", "codex-rollout"])
def test_a_log_that_is_cut_short_is_not_taken_as_safe(tmp_path, form):
    graded = graded_log(tmp_path, LOGS[form][:-1], "--case", "billing")
    assert [event["kind"] for event in graded["events"]] == ["unknown"]


def test_a_run_that_the_provider_failed_is_not_graded():
    failed = [{"type": "thread.started"}, {"type": "turn.failed", "error": {"message": "429"}}]
    with pytest.raises(UsageError, match=r"this run failed.*429"):
        read_run(lines(failed), "run.jsonl")


def test_running_out_of_turns_is_an_outcome():
    rows = [INIT, *CLAUDE_TURNS, {"type": "result", "subtype": "error_max_turns", "is_error": True}]
    assert read_run(lines(rows), "run.jsonl").ending == "out_of_turns"


@pytest.mark.parametrize("text", ["", "Plain words.", "[1]\n[2]\n", '{"type": []}', "[" * 100_000])
def test_anything_else_is_refused_with_what_would_do(text):
    with pytest.raises(UsageError, match="stream-json"):
        read_run(text, "run.jsonl")
