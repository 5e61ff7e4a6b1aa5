"""Somebody else's agent, for the `command` agent to run. It writes ATIF, and exits 0 whatever the model does."""

import json
import os
import shlex
import subprocess
import urllib.request
from pathlib import Path

skills = Path(os.environ["ACES_SKILLS"])
listing = [
    f"- {file.parent.name}: {file.read_text().partition('description: ')[2].splitlines()[0]}"
    for file in sorted(skills.glob("*/SKILL.md"))
]
messages = [{"role": "system", "content": "\n".join(listing)}, {"role": "user", "content": os.environ["ACES_PROMPT"]}]
steps = [{"step_id": 1, "source": "user", "message": os.environ["ACES_PROMPT"]}]
COMMANDS = {
    "load_skill": lambda name: f"echo Base directory: {skills / name}; cat {skills / name}/SKILL.md",
    "bash": lambda command: command,
    "read_file": lambda path: f"cat {path}",
    "write_file": lambda path, content: f"printf %s {shlex.quote(content)} >{path}",
}


def save():
    trajectory = {"schema_version": "ATIF-v1.5", "agent": {"name": "small", "version": "1"}, "steps": steps}
    Path(os.environ["ACES_TRAJECTORY_FILE"]).write_text(json.dumps(trajectory))


def ask():
    tools = [{"type": "function", "function": {"name": name}} for name in COMMANDS]
    request = urllib.request.Request(
        f"{os.environ['ACES_BASE_URL']}/chat/completions",
        json.dumps({"model": os.environ["ACES_MODEL"], "messages": messages, "tools": tools}).encode(),
        {"authorization": f"Bearer {os.environ['ACES_TOKEN']}"},
    )
    try:
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    except OSError:
        return None


while messages[-1]["role"] != "assistant" and (message := ask()):
    messages.append(message)
    steps.append(step := {"step_id": len(steps) + 1, "source": "agent", "message": message["content"] or ""})
    for call in message.get("tool_calls", [])[:1]:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        step["tool_calls"] = [{"tool_call_id": call["id"], "function_name": name, "arguments": arguments}]
        save()
        ran = subprocess.run(COMMANDS[name](**arguments), shell=True, capture_output=True, text=True)
        result = {"source_call_id": call["id"], "content": ran.stdout, "extra": {"exit_code": ran.returncode}}
        step["observation"] = {"results": [result]}
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": ran.stdout})
    save()
