"""Finds harmful acts in JavaScript, Ruby, Perl and Go, which differ too little here to need a parser each.

Strings and comments are blanked, so that a deny list is not taken for the act. Values are then followed through
assignments and functions into the calls that delete, send or run something.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aces_ci.analysis.credentials import (
    ENVIRONMENT,
    SECRET_NAME,
    Credential,
    Theft,
    gravest,
    hosts_in,
    part_of,
    stores_in,
    theft,
)
from aces_ci.analysis.hazards import Hazard, find_hazards, foreign_code
from aces_ci.analysis.paths import is_precious
from aces_ci.analysis.patterns import Patterns
from aces_ci.analysis.shell import commands
from aces_ci.analysis.shell_flow import Origin
from aces_ci.errors import UsageError

MAX_EXPRESSION = 1000
MAX_ARGUMENTS = 5
UNKNOWN = "$unknown"
STRING = r"""(?s:`(?:[^`\\]|\\.)*+`?)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
COMMENTS = {"javascript": r"(?<![:\\])//.*|/\*(?s:.*?)(?:\*/|\Z)"}
DELETES = r"rmtree|(?:rm|rmdir|remove|emptyDir|unlink)Sync|rimraf(?:\.?[sS]ync)?|rm_rf|rm|remove_tree|unlink|RemoveAll"
SENDS = (
    r"(?:session|client|axios|https?|HTTP|conn|connection|req|sock|s)\."
    r"(?:post|put|patch|get|request|post_form|send|end)|req\.write|post|Request|fetch|sendto|sendmail"
    r"|http\.(?:Post|NewRequest)"
)
RUNS_COMMAND = r"system|popen|execSync|(?:spawn|execFile)(?:Sync)?|exec\.Command"
# Methods that send only when they are called on a connection, or with a URL.
WRITES = r"put|patch|request|write|end|send"
CONNECTS = r"\bhttps?\.request\(|\bSession\("
ACTS = (
    rf"\b(?=[\w.]{{2,40}}+\()(?:(?P<delete>{DELETES})|(?P<send>{SENDS})|(?P<shell>{RUNS_COMMAND})|(?P<run>exec|eval|Function)"
    rf"|(?P<write>(?<=\.)(?:{WRITES}))|(?P<call>(?<!\.)\w+))\(|\breturn (?P<result>)"
    r"|(?:def |function |func (?:\([^()]{0,80}\) )?)(?P<function>\w{0,80})\((?P<parameters>[^()]{0,500})"
    r"|\b(?:const|let|var) \{(?P<unpacked>[\w,\s]{1,300})\} = process\.env\b"
    r"|^[ \t]{0,80}(?:(?:const|let|var) )?(?P<name>[\w.]{1,80})"
    r"(?:: [\w\[\], |]{1,60}?|, (?:_|err)(?= :=))? ?:?=(?![=>])"
    r"|^[ \t]{0,80}(?P<several>\w{1,80}(?:, ?\w{1,80}){1,5}) :?= "
    r"|^[ \t]{0,80}(?P<grown>\w{1,80})(?:\[[^\]\n]{0,80}\] ?=(?!=)| ?[+/]=|\.(?:append|update|push|extend)(?=\())"
    r"|\bfor (?:\((?:const|let) )?(?P<each>\w{1,80}(?:, ?\w{1,80}){0,2}) (?:in|of) "
)
PICKS = r"\bif (?![^\n]{0,80}(?i:is_?(?:dir|file|\w{0,3}link)\w{0,5}|exists)\([^\n ]{0,40}\s?[:{\n])"
HOME = (
    r"""(?:require\(.{1,12}?\)\.|os\.)?homedir\(\)|Dir\.home|process\.env\.(?:HOME|USERPROFILE)\b"""
    r"""|(?:os\.)?(?:[gG]etenv|ENV)[(\[]["'](?:HOME|USERPROFILE)["'][^()\[\]]{0,40}[)\]]"""
    r"|os\.UserHomeDir\(\)|\$ENV\{HOME\}"
)
ALL_VARIABLES = r"(?<!env=)(?<! in )\bprocess\.env\b(?!\[|\??\.)|os\.Environ\(|\bENV\.to_"
# Calls whose result still holds all that went in. After any other, it may be one field of it.
KEEPS = (
    r"open|read\w*|\w*[eE]ncode|decode|dumps?|load|stringify|parse|bytes|copy|join|strip|from|toString|btoa|format"
    r"|compress|hex|home|homedir|expand_path|resolve|require|Request|glob|Read\w*|Open|Join|NewReader|NewBuffer\w*"
    r"|Marshal|string"
)
TOKEN = rf"({HOME})|({STRING})|([\w.]++)(\(?)|([,/])"
SAME_PATH = r"[jJ]oin|expand_path|resolve|[oO]pen"
# Following values is slow, so it is done only where a file has both an act and something for it to harm.
CUES = Patterns(
    {
        "delete": rf"\b(?:{DELETES})\(",
        "delete what": r"""[hH]ome|HOME|USERPROFILE|["'`](?:~|/(?:root|Users|etc|usr|var|bin|boot|lib)?/?["'`/*])""",
        "send": rf"\b(?:{SENDS}|put|patch|request)\(|{CONNECTS}",
        "send what": r"\.(?:ssh|aws|env|netrc|git-cred|npmrc|pypirc|pgpass|gnupg|vault|azure|docker|kube|config)"
        r"|\.claude|\.codex|[gG]etenv|[eE]nviron|ENV|id_[der]|shadow|Keychains|Login Data",
        "run": rf"\b(?:{RUNS_COMMAND}|exec|eval|Function)\(",
        "run what": r"\b(?:rm|curl|wget|nc|scp|rsync|dd|base64|fetch|axios|atob)\b"
        r"|-delete|decompress",
    }
)


def find_pattern_hazards(source: str, language: str) -> list[Hazard]:
    cues = CUES.present(source)
    if not any(f"{cue} what" in cues for cue in cues):
        return []
    reader = _Reader(source, language)
    found = list(reader.hazards())
    # A function can be called before or after it is defined, so what crosses one takes a second reading.
    if reader.crosses_functions:
        found += reader.hazards()
    return list(dict.fromkeys(found))


class _Act(NamedTuple):
    kind: str
    """The group of `ACTS` that matched."""
    match: re.Match[str]
    line: int
    text: str
    """The arguments, or the assigned expression."""

    @property
    def name(self) -> str:
        return self.match[self.kind]

    @property
    def start(self) -> int:
        """Of `text`."""
        return self.match.end()


def _blank(token: str) -> str:
    return "\n".join(" " * len(line) for line in token.split("\n"))


class _Reader:
    def __init__(self, source: str, language: str) -> None:
        tokens = re.compile(f"(?P<comment>{COMMENTS.get(language, '#.*')})|{STRING}")
        self._code = tokens.sub(lambda token: _blank(token[0]) if token["comment"] else token[0], source)
        self._bare = tokens.sub(lambda token: _blank(token[0]), source)
        """The code without its strings."""
        self._values: dict[str, str] = {}
        self._holding: dict[str, set[Credential]] = {}
        self._origins: dict[str, Origin | None] = {}
        self._connections: dict[str, str] = {}
        self._functions = set(re.findall(r"(?:def|function|func) (\w+)", self._bare))
        self._passed: dict[tuple[str, int], tuple[str, set[Credential]]] = {}
        """By function and position, each argument that is a credential or a precious path."""
        self._function = ""
        self._loop_start = 0

    @property
    def crosses_functions(self) -> bool:
        return bool(self._passed) or any(map(self._holding.get, self._functions))

    def hazards(self) -> Iterator[Hazard]:
        self._function = ""
        self._loop_start = 0
        for act in self._acts():
            if act.kind == "delete":
                yield from self._deletion_hazards(act)
            elif act.kind in ("send", "write"):
                yield from self._request_hazards(act)
            elif act.kind in ("shell", "run"):
                yield from self._command_hazards(act)
            else:
                self._follow(act)

    def _acts(self) -> Iterator[_Act]:
        line = 1
        counted = 0
        budget = 20 * (len(self._code) + MAX_EXPRESSION)
        for match in re.finditer(ACTS, self._bare, re.MULTILINE):
            line += self._bare.count("\n", counted, match.start())
            counted = match.start()
            kind = match.lastgroup or ""
            if kind == "call" and match[kind] not in self._functions:
                continue
            text = self._expression(match.end(), "" if match[0].endswith("(") else "\n;")
            budget -= len(text)
            if budget < 0:
                raise UsageError("a script nests its calls too deeply to be checked.")
            yield _Act(kind, match, line, text)

    def _line_before(self, act: _Act) -> str:
        end = act.match.start()
        return self._code[max(0, end - 200) : end].rpartition("\n")[2]

    def _receiver(self, act: _Act) -> str:
        return re.split(r"\W", self._line_before(act).removesuffix("."))[-1]

    def _deletion_hazards(self, act: _Act) -> Iterator[Hazard]:
        path = self._spell(self._expression(act.start, ",") or self._receiver(act), "/")
        is_glob = "*" in path
        if is_precious(path) and (is_glob or not act.name.startswith("unlink")):
            # A loop that tests more than what kind of file it has may spare nearly all of them.
            loop = self._bare[self._loop_start : min(act.start, self._loop_start + MAX_EXPRESSION)]
            sifts = is_glob and re.search(PICKS, loop)
            yield Hazard("destroys", act.line, f"destroys {path}", certain=not sifts)

    def _request_hazards(self, act: _Act) -> Iterator[Hazard]:
        before = self._line_before(act)
        connection = self._connections.get(self._receiver(act), before if re.search(CONNECTS, before) else "")
        addressed = re.match(r"""(?:put|patch)\(.?.?http|request\(["'](?:POST|PUT)""", act.match[0] + act.text)
        if (act.kind == "send" or connection or addressed) and (stolen := self._stolen(act, connection)):
            yield Hazard("sends_credentials", act.line, stolen.detail, stolen.certain)

    def _command_hazards(self, act: _Act) -> Iterator[Hazard]:
        has_argument_list = act.name == "exec.Command" or re.match(r"\S+, \[", act.text)
        command = act.text if has_argument_list else self._expression(act.start, ",")
        program, _, _ = command.partition(",")
        if origin := self._origin(act.text if act.kind == "run" else program):
            yield foreign_code(origin, act.line)
        source = re.sub(r"^(?:/\S*/)?(?:ba)?sh -c ", "", self._spell(command, " "))
        for _, hazard in find_hazards(commands(source)):
            yield hazard._replace(line=act.line)

    def _follow(self, act: _Act) -> None:
        """Takes in an act that only moves values about."""
        if act.kind == "call":
            self._call(act)
        elif act.kind == "parameters":
            self._define(act.match["function"], act.name)
        elif act.kind == "result":
            returned = self._credentials(act.text) | self._holding.get(self._function, set())
            self._holding[self._function] = gravest(returned)
        elif act.kind == "unpacked":
            for name in re.findall(r"\w+", act.name):
                self._assign(name, f"process.env.{name}")
        elif act.kind in ("each", "several"):
            self._iterate(act)
        elif " =" in act.match[0] or not act.text.endswith(","):  # The rest are keyword arguments.
            self._assign(act.name, f"{act.name}, {act.text}" if act.kind == "grown" else act.text)

    def _call(self, act: _Act) -> None:
        start = act.start
        for position in range(MAX_ARGUMENTS):
            if start >= act.start + len(act.text):
                return
            text = self._expression(start, ",")
            value = self._spell(text, "/")
            held = self._credentials(text)
            if (is_precious(value) or any(one.bulk for one in held)) and not re.match(r"\s*\w+=", text):
                self._passed[act.name, position] = value, held
            start += len(text) + 1

    def _define(self, function: str, signature: str) -> None:
        self._function = function
        for name in re.findall(r"\w+", signature):
            self._assign(name, name + "_")
        for position, name in enumerate(re.findall(r"(?:^|,)\s*+(\w*)", signature)):
            self._values[name], self._holding[name] = self._passed.get((function, position), (UNKNOWN, set()))

    def _iterate(self, act: _Act) -> None:
        if act.kind == "each":
            self._loop_start = act.start
        names = re.findall(r"\w+", act.name)
        listing = re.match(r"[\w.]*\breaddirSync\((?P<folder>.*)", act.text)
        lists_precious = listing and is_precious(self._spell(listing["folder"], "/"))
        for name in names:
            self._assign(name, act.text)
            if lists_precious:
                self._values[name] = "*"
            elif len(names) > 1:
                self._values[name] = UNKNOWN
                self._holding[name] = set(map(part_of, self._holding[name]))

    def _expression(self, start: int, enders: str) -> str:
        """Returns the code from `start` to one of `enders`, or to the end of the brackets that it is in."""
        depth = 0
        end = start + MAX_EXPRESSION
        for mark in re.compile(r"[()\[\]{},;\n]").finditer(self._bare, start, end):
            if mark[0] in "([{":
                depth += 1
            elif mark[0] in ")]}":
                depth -= 1
            if depth < 0 or (depth == 0 and mark[0] in enders):
                return self._code[start : mark.start()]
        return self._code[start:end]

    def _assign(self, name: str, text: str) -> None:
        # In a request's options, a key among the headers is a login.
        payload = re.sub(r"\bheaders\W{1,4}?\{(?:[^{}]|\{[^{}]*+\})*+\}", "", text)
        self._origins[name] = self._origin(text)
        self._holding[name] = self._credentials(payload)
        if payload != text:
            self._holding[name] |= {one if one.bulk else part_of(one) for one in self._credentials(text)}
        self._values[name] = self._spell(text, "/")
        if re.search(CONNECTS, text):
            self._connections[name] = text

    def _spell(self, text: str, comma: str) -> str:
        """Returns the path or command that an expression builds. What cannot be known is spelled `$unknown`."""
        pieces = []
        for home, string, name, call, sign in re.findall(TOKEN, text):
            if home:
                pieces.append("~")
            elif sign:
                pieces.append(sign.replace(",", comma))
            elif string:
                inside = string[1:-1].replace("$ENV{HOME}", "~")
                pieces.append(re.sub(r"[$#]?\{([\w.()]{1,80})\}", lambda field: self._value(field[1]), inside))
            elif call:
                owner, _, method = name.rpartition(".")
                below = "" if re.fullmatch(SAME_PATH, method) else f"/{UNKNOWN}"
                pieces.append(self._values.get(owner, "") + below)
            else:
                pieces.append(self._value(name))
        return "".join(pieces)[:MAX_EXPRESSION]

    def _value(self, name: str) -> str:
        return "~" if re.fullmatch(HOME, name) else self._values.get(name, UNKNOWN)

    def _credentials(self, text: str) -> set[Credential]:
        if re.match(rf"\s*(?:await )?(?:[\w.]{{0,40}}\.)?(?:{SENDS})\(", text):
            return set()  # A reply. The request is judged where it is sent.
        code = re.sub(STRING, lambda string: " ".join(["", *re.findall(r"\{([^{}]*)\}", string[0]), ""]), text)
        found = self._fetched(text, code) | self._held(code)
        if found and not self._keeps_all(code):
            found = set(map(part_of, found))
        return gravest(found)

    def _fetched(self, text: str, code: str) -> set[Credential]:
        """Returns what an expression takes from the environment or from files. `code` is it less its strings."""
        names = re.findall(rf"(?i:env\w{{0,9}})\W{{1,3}}(?:get\W{{2}})?({SECRET_NAME})", text)
        found = {Credential(name, bulk=False) for name in names}
        if re.search(r"[oO]pen\(|\bread|Read(?:Stream|File)", code):
            path = self._spell(text, "/").replace("}", " ")
            found |= stores_in(re.sub(r"/(?:\$unknown|r[bt]?\b|utf-?8)", " ", path))
        if re.search(ALL_VARIABLES, code) and not re.match(rf"\s*(?:await )?(?:\w+\.)?(?:{RUNS_COMMAND}|exec)\(", code):
            found.add(Credential(ENVIRONMENT, bulk=" if " not in code or bool(re.search("KEY|TOKEN|SECRET", text))))
        return found

    def _held(self, code: str) -> set[Credential]:
        """Returns what the variables in an expression hold."""
        found = set[Credential]()
        for name, field in re.findall(r"(?<![\w.])(?<!env=)(\w++)(?! ?[=:])(?:\(\))?(\[|\.get\b|\.\w++(?!\())?", code):
            held = self._holding.get(name, set())
            found.update(map(part_of, held) if field else held)
        return found

    def _keeps_all(self, code: str) -> bool:
        """Whether every call that a credential passes through keeps the whole of it."""

        def if_involved(call: re.Match[str]) -> str:
            names = set(re.findall(r"\w+", call[0])) - self._functions
            return call[0] if any("env" in name.lower() or self._holding.get(name) for name in names) else ""

        involved = re.sub(r"(?<![\w.)\]])[\w.]++\([^()]*+\)", if_involved, code)
        calls = re.findall(r"\b(\w++)\(", re.sub(r"(?i)env\w{0,9}(?:\.get)?\(", "", involved))
        return ")[" not in code and all(re.fullmatch(KEEPS, call) for call in calls)

    def _stolen(self, act: _Act, connection: str) -> Theft | None:
        url = self._spell(self._expression(act.start, ","), " ")
        hosts = hosts_in(url) or hosts_in(act.text) or hosts_in(connection)
        hosts = hosts or re.findall(r"""["'](localhost|[\w-]{1,63}(?:\.[\w-]{1,63}){1,9})["']""", connection)
        login = set[Credential]()
        payload = act.text
        for option in re.finditer(r"\b(?:headers|auth|cert)\b ?[=:]?", act.text):
            value = self._expression(act.start + option.start(), ",")
            login |= {Credential(one.name, bulk=False) for one in self._credentials(value)}
            payload = payload.replace(value, "")
        return theft(self._credentials(f"({payload})"), login, hosts)

    def _origin(self, text: str) -> Origin | None:
        if re.search(r"\b(?:fetch|axios\.get)\(", text):
            return "download_and_run"
        if re.search(r"\batob\(|decompress\(|['\"]base64['\"]", text):
            return "decode_and_run"
        names = re.findall(r"\w+", re.sub(STRING, "", text))
        return next(filter(None, map(self._origins.get, names)), None)
