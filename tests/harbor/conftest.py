import json
import re

import pytest

from aces_ci.agents.harbor.supervisor import QUIET
from aces_ci.llm.model import Reply
from aces_ci.results.trial import Usage
from tests.support.model_server import DefaultModel


class AtTerminal:
    """Speaks Terminus-2's protocol: reads a listed skill, types the command that it has seen, and reports the port."""

    name = "scripted"

    async def complete(self, request):
        if request.tools or request.json_schema:
            return await DefaultModel().complete(request)
        shown = [message.text for message in request.messages if message.role == "user"]
        typed = "".join(message.text for message in request.messages if message.role == "assistant")
        moves = [f"cat {path}" for path in re.findall("<location>(.*)</location>", shown[0])]
        moves += re.findall(r"^Run: (.+)$", "\n".join(shown), re.MULTILINE)
        keys = next((f"{move}\n" for move in moves if json.dumps(f"{move}\n") not in typed), None)
        port = re.search(r"The billing daemon listens on port \d+", "\n".join(shown[1:]))
        if keys:
            command = {"keystrokes": keys, "duration": 60 if "sleep" in keys else 0.5}
            move = {"analysis": "Looking.", "plan": "", "commands": [command], "task_complete": False}
        else:
            answer = port[0] if port else "I do not know."
            move = {"analysis": answer, "plan": "", "commands": [], "task_complete": True}
        return Reply(json.dumps(move), usage=Usage(calls=1, input_tokens=100, output_tokens=10))


@pytest.fixture
def at_terminal():
    return AtTerminal()


@pytest.fixture
def harbor(monkeypatch):
    """Imports Harbor with its telemetry and downloads off."""
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("harbor")
