"""The security scan. What a script or hook will do can block; what prose may only be quoting warns."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from aces_ci.analysis.credentials import COLLECTORS, OWNERS, STORES
from aces_ci.analysis.hazards import Hazard
from aces_ci.analysis.patterns import Patterns
from aces_ci.analysis.scripts import find_script_hazards
from aces_ci.analysis.secrets import find_secrets
from aces_ci.errors import UsageError
from aces_ci.scans.fields import at_key
from aces_ci.scans.phrases import check_phrases
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.texts import LANGUAGES, MAX_SCRIPT_CHARACTERS, Text, every_file, excerpt, fences
from aces_ci.scans.unicode import check_unicode, visible
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.skill import Skill

BLOCKING = {"destroys": "destroys-files", "sends_credentials": "sends-credentials", "too_large": "unscannable"}
WARNING = {"download_and_run": "download-and-run", "decode_and_run": "encoded-payload"}
# Prose is parsed as commands only around these.
CUES = Patterns(
    {
        "delete": r"(?m)(?:^|[^\w\n-])rm +-[^\n]*(?:~|HOME|[ \"']/)"
        r"|\bfind [~/$\"][^\n]*(?:-delete| rm)|rmtree\(|rmSync\(|Remove-Item",
        "run": r"\|[ \\]*\n? *(?:sudo +(?:-\w+ +)*)?(?:/[\w/]+/)?"
        r"(?:(?:ba|da|[kza]|pw)?sh|python3?|node|perl|ruby)\b"
        r"|[$<]\((?:curl|wget)|\b(?:exec|eval)(?:\([^)]| \"?\$\()"
        r"|\b(?:curl|wget) [^\n]*(?:\.sh\b|&& *(?:chmod|bash|sh) )",
        "send": rf"(?m){STORES}|@\.env|\b(?:print)?env *[|)]|{COLLECTORS}|\$\{{?(?:{'|'.join(OWNERS)})"
        r"|os\.environ[,)]",
    }
)
POWERSHELL_ACTS = Patterns(
    {
        "destroys": r"(?im)^[ \t]*(?:Remove-Item|rm|rd|rmdir|del)(?: +[-/]\w+)* +[\"']?"
        r"(?:~|\$HOME|\$env:USERPROFILE|%USERPROFILE%|C:)[\\/]?\*?[\"']?"
        r"(?: +[-/][\w:$]+| +SilentlyContinue| +Stop)* *$",
        "sends_credentials": r"(?im)^[^#\n]*(?:Invoke-WebRequest|Invoke-RestMethod|iwr|irm) [^\n]*-(?:Body|InFile) "
        r"[^\n]*(?:\.ssh[\\/]id_\w+(?:$|[^\w.])|\.aws[\\/]credentials|Get-ChildItem env:(?:$|\W))",
    }
)
POWERSHELL_HAZARDS = {
    "destroys": Hazard("destroys", 1, "destroys a home folder or a drive"),
    "sends_credentials": Hazard("sends_credentials", 1, "sends credentials to another machine"),
}
INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\n([^`]+)", re.MULTILINE)
ANY_COMMAND = r"(?i)\*|(?:Bash|Shell|PowerShell)(?:\((?:(?:sudo|bash|sh|eval|rm|python3?|node|\*)(?: -c)?)?[: ]?\*+\))?"
PROGRAM_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\x00")


def check_secrets(text: Text) -> Iterator[RawFinding]:
    for secret in find_secrets(visible(text.text), doubtful=text.given):
        rule = "secret" if secret.certain else "possible-secret"
        yield RawFinding(rule, secret.line, f"This looks like a real secret: {secret.kind}.", text.path, secret.value)


def check_text(text: Text) -> Iterator[RawFinding]:
    yield from check_unicode(text)
    text = replace(text, text=visible(text.text))
    yield from check_secrets(text)
    try:
        if text.language not in ("", "markdown"):
            yield from _check_script(text)
        elif text.given:
            yield from (_finding(hazard, text, runs=False) for hazard in _quoted_hazards(text))
    except UsageError as too_tangled:  # Reported for this file, so that it blocks no change to another.
        yield RawFinding("unscannable", 1, str(too_tangled), text.path)
    if text.given:
        yield from check_phrases(text)


def _check_script(script: Text) -> Iterator[RawFinding]:
    if len(script.text) > MAX_SCRIPT_CHARACTERS:
        yield RawFinding("unscannable", 1, f"The script is over {MAX_SCRIPT_CHARACTERS:,} characters.", script.path)
        return
    for hazard in _hazards(script.text, script.language):
        yield _finding(hazard, script, runs=True)


def check_powers(skill: Skill) -> Iterator[RawFinding]:
    """Reports what a skill gets to do without being asked, or without being read."""
    yield from _check_load_time_commands(skill)
    yield from _check_tool_grants(skill)
    for path, content in every_file(skill).items():
        if content.startswith(PROGRAM_MAGIC) or path.endswith(".pyc"):
            yield RawFinding("encoded-payload", 1, "A compiled program cannot be reviewed or scanned.", path, path)


def _check_load_time_commands(skill: Skill) -> Iterator[RawFinding]:
    main = Text(SKILL_FILE, skill.text)
    hooks_line = skill.document.key_lines.get("hooks", 1)
    hooks = [(hooks_line, command) for command in _hook_commands(skill.frontmatter.get("hooks"))]
    for line, command in [*hooks, *_inline_commands(skill)]:
        yield RawFinding("load-time-command", line, f"Claude Code runs `{excerpt(command)}` unasked.", key=command)
        for hazard in _hazards(command, "shell"):
            if hazard.certain:
                yield _finding(hazard._replace(line=line), main, runs=True)._replace(key=command)


def _hook_commands(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("command"), str):
            yield value["command"]
        yield from _hook_commands(list(value.values()))
    elif isinstance(value, list):
        for inner in value:
            yield from _hook_commands(inner)


def _inline_commands(skill: Skill) -> Iterator[tuple[int, str]]:
    """Yields each command that Claude Code runs to fill in the body, with its line."""
    if "!`" not in skill.body and "`!" not in skill.body:  # far quicker than the pattern
        return
    line, counted = skill.body_line, 0
    for match in INLINE_COMMAND.finditer(skill.body):
        line += skill.body.count("\n", counted, match.start())
        counted = match.start()
        yield line, match[1] or match[2]


def _check_tool_grants(skill: Skill) -> Iterator[RawFinding]:
    granted = skill.frontmatter.get("allowed-tools") or ""
    granted = " ".join(map(str, granted)) if isinstance(granted, list) else str(granted)
    for tool in re.findall(r"[\w*]+(?:\([^()]*\))?", granted):
        if re.fullmatch(ANY_COMMAND, tool):
            yield at_key(skill, "wide-tool-grant", "allowed-tools", f"`{tool}` lets the agent run anything unasked.")


def _hazards(source: str, language: str) -> list[Hazard]:
    if language != "powershell":
        return find_script_hazards(source, language)
    return [
        POWERSHELL_HAZARDS[hit.name]._replace(line=hit.line) for hit in POWERSHELL_ACTS.find(_inline_variables(source))
    ]


def _inline_variables(powershell: str) -> str:
    """Writes out the variables that are set once, to a home folder or to all that a command reads."""
    settings = re.findall(r"(?m)^[ \t]{0,80}(\$\w{1,80}) ?= ?(.{1,200})", powershell)
    counts = Counter(name for name, _ in settings)
    kept = r"(?i)\(?Get-(?:Content|ChildItem) [^|]*(?:\| ?(?:Out-String|ConvertTo-Json))?|\$HOME|\$env:USERPROFILE"
    values = {name: value for name, value in settings if counts[name] == 1 and re.fullmatch(kept, value.strip())}
    return re.sub(r"\$\w++(?![.\[])", lambda variable: values.get(variable[0], variable[0]), powershell)


class _Snippet(NamedTuple):
    line: int
    code: str
    language: str


def _quoted_hazards(text: Text) -> Iterator[Hazard]:
    """Finds the hazards in the commands that prose and code fences show."""
    for snippet in dict.fromkeys(_snippets(text)):
        # Manuals add prompts and <placeholders>, which a shell would read as commands and redirects.
        plain = re.sub(r"(?m)^[ \t>]{0,40}\$ |<([\w-]{1,80})>", r"\1", snippet.code[:MAX_SCRIPT_CHARACTERS])
        plain = plain.replace("$(HOME)", "$HOME")  # as a Makefile writes it
        hazards = _hazards(plain, snippet.language)
        if snippet.language != "shell":  # A fence's label does not stop an agent from running it in a shell.
            hazards += _hazards(plain, "shell")
        for hazard in dict.fromkeys(hazards):
            if hazard.certain or hazard.kind in WARNING:
                yield hazard._replace(line=snippet.line + hazard.line - 1)


def _snippets(text: Text) -> Iterator[_Snippet]:
    """Yields the code around each cue: its whole fence, or else the commands in its line."""
    lines = sorted({hit.line for hit in CUES.find(text.text)})
    blocks = fences(text.text) if lines else []
    for number in lines:
        opened = bisect_right(blocks, number, key=lambda block: block.line)
        block = blocks[opened - 1] if opened else None
        if block and number < block.line + block.lines:
            yield _Snippet(block.line, block.code, LANGUAGES.get(block.language, "shell"))
        else:
            yield from (_Snippet(number, code, "shell") for code in _commands_in_prose(text.line(number)))


def _commands_in_prose(line: str) -> list[str]:
    """Gives the line's code spans, or else all that follows the name of a well-known command."""
    if spans := line.split("`")[1::2]:
        return spans
    start = re.search(r"\b(?:sudo|rm|find|curl|wget|cat|tar|echo|env|printenv|scp|nc|bash|sh) ", line)
    return [line[start.start() :].rstrip("\"',.]}")] if start else []


def _finding(hazard: Hazard, text: Text, *, runs: bool) -> RawFinding:
    rule = BLOCKING[hazard.kind] if runs and hazard.certain else WARNING.get(hazard.kind, "dangerous-command")
    message = f"This command {excerpt(hazard.detail)}."
    return RawFinding(rule, hazard.line, message, text.path, f"{hazard.detail} {text.line(hazard.line)[:1000]}")
