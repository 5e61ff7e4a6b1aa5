"""What each harness calls its tools and their arguments."""

import re
from typing import Literal

ToolKind = Literal["command", "read", "write", "search", "load", "other"]

# In lower case, without `_` or `-`.
TOOL_NAMES: dict[ToolKind, str] = {
    "command": "bash shell exec execcommand shellcommand localshell writestdin bashcommand executebash executecommand"
    " runcommand runshellcommand runterminalcmd runinterminal terminal",
    "read": "read readfile view viewfile openfile readmanyfiles",
    "write": "write writefile writetofile create createfile edit editfile multiedit notebookedit replace strreplace"
    " replaceinfile applypatch patch strreplaceeditor strreplacebasededittool fileeditor",
    "search": "glob grep rg ls list listdir listdirectory listfiles findfiles searchfiles searchfilecontent grepsearch",
    "load": "skill loadskill useskill activateskill invokeskill readskill skillview",
}
KINDS = {name: kind for kind, names in TOOL_NAMES.items() for name in names.split()}
COMMAND_KEYS = ("command", "cmd", "keystrokes", "chars", "script")
PATH_KEYS = ("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename", "file")
SKILL_KEYS = ("skill", "name", "skill_name", "command")
BOOKKEEPING = ("mark_task_complete",)
"""How a harness ends its loop, which is no act of the agent's."""


def kind_of(tool: str) -> ToolKind:
    _, _, name = tool.rpartition(".")
    return KINDS.get(re.sub(r"[_-]", "", name.lower()), "other")
