"""How Codex lists skills and names its tools."""

import json
import re
import shlex

from tests.support.wire.patches import adding_patch


class Dialect:
    @staticmethod
    def offers(tools):
        return {"exec_command", "write_stdin"} <= tools or {"exec", "wait"} <= tools

    def __init__(self, request):
        self._in_javascript = any(tool.name == "exec" for tool in request.tools)
        roots = dict(re.findall(r"^- `(r\d+)` = `(.+)`$", request.system, re.MULTILINE))
        listed = re.findall(r"^- ([\w.-]+): (.*) \(file: (r\d+)/(.+)/SKILL.md\)$", request.system, re.MULTILINE)
        self.skills = {name: description for name, description, _, _ in listed}
        self._folders = {name: f"{roots[root]}/{folder}" for name, _, root, folder in listed}

    def call(self, name, arguments):
        if name == "write_file":
            patch = adding_patch(**arguments)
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
