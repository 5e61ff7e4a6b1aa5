"""How OpenCode lists skills and names its tools."""

import html
import re

from tests.support.wire.patches import adding_patch


class Dialect:
    @staticmethod
    def offers(tools):
        return {"bash", "skill", "webfetch"} <= tools

    def __init__(self, request):
        listed = re.findall(r"<name>(.*?)</name>\s*<description>(.*?)</description>", request.system, re.DOTALL)
        self.skills = {name: html.unescape(description) for name, description in listed}
        self._patches = any(tool.name == "apply_patch" for tool in request.tools)

    def call(self, name, arguments):
        if name in ("load_skill", "bash"):
            return name.removeprefix("load_"), arguments
        if name == "write_file" and self._patches:
            return "apply_patch", {"patchText": adding_patch(**arguments)}
        path = {"filePath": arguments["path"]}
        return ("read", path) if name == "read_file" else ("write", path | {"content": arguments["content"]})

    def output(self, use, text):
        if use.name == "read_file":
            return "\n".join(re.findall(r"(?m)^\d+: (.*)", text)) or text
        return text.partition("\nRelative paths in this skill")[0]

    def said(self, text):
        return text.strip(), ""
