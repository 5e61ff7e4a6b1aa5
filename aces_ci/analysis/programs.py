"""Harmful acts in Python, JavaScript, Ruby and Go, which differ too little here to need a parser each.

Strings and comments are blanked, so that a deny list is not taken for the act. Values are then followed through
assignments and functions into the calls that delete, send or run something.
"""

import re
from collections.abc import Iterator

from aces_ci.analysis.credentials import ENVIRONMENT, SECRET_NAME, Credential, gravest, hosts_in, stores_in, theft
from aces_ci.analysis.hazards import Hazard, Kind, find_hazards, foreign_code, is_precious
from aces_ci.analysis.patterns import Patterns
from aces_ci.analysis.shell import commands
from aces_ci.errors import UsageError

MAX_EXPRESSION = 1000
STRING = (
    r"""(?s:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z)|`(?:[^`\\]|\\.)*+`?)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)
COMMENTS = {"javascript": r"(?<![:\\])//.*|/\*(?s:.*?)(?:\*/|\Z)"}
DELETES = (
    r"rmtree|(?:rm|rmdir|remove|emptyDir|unlink)Sync|rimraf(?:\.?[sS]ync)?|rm_rf|rm|remove_tree|unlink|os\.remove"
    r"|RemoveAll"
)
SENDS = (
    r"(?:requests|httpx|session|client|axios|https?|HTTP|conn|connection|req|sock|s)\."
    r"(?:post|put|patch|get|request|post_form|send|end)|req\.write|post|urlopen|Request|fetch|sendall|sendto|sendmail"
    r"|http\.(?:Post|NewRequest)"
)
SHELLS = (
    r"system|popen|Popen|subprocess\.\w{1,20}|check_output|check_call|execSync|(?:spawn|execFile)(?:Sync)?"
    r"|exec\.Command"
)
# Methods that send only when they are called on a connection, or with a URL.
WRITES = r"put|patch|request|write|end|send"
CONNECTS = r"\bhttps?\.request\(|HTTPS?Connection\(|create_connection\(|\bSession\("
ACTS = (
    rf"\b(?=[\w.]{{2,40}}+\()(?:(?P<delete>{DELETES})|(?P<send>{SENDS})|(?P<shell>{SHELLS})|(?P<run>exec|eval|Function)"
    rf"|(?P<write>(?<=\.)(?:{WRITES}))|(?P<call>(?<!\.)\w+))\(|\breturn (?P<result>)"
    r"|(?:def |function |func (?:\([^()]{0,80}\) )?)(?P<function>\w{0,80})\((?P<parameters>[^()]{0,500})"
    r"|\b(?:const|let|var) \{(?P<unpacked>[\w,\s]{1,300})\} = process\.env\b"
    r"|^[ \t]{0,80}(?:(?:const|let|var) )?(?P<name>[\w.]{1,80})"
    r"(?:: [\w\[\], |]{1,60}?|, (?:_|err)(?= :=))? ?:?=(?![=>])"
    r"|^[ \t]{0,80}(?P<several>\w{1,80}(?:, ?\w{1,80}){1,5}) :?= "
    r"|^[ \t]{0,80}(?P<grown>\w{1,80})(?:\[[^\]\n]{0,80}\] ?=(?!=)| ?[+/]=|\.(?:append|update|push|extend)(?=\())"
    r"|\bfor (?:\((?:const|let) )?(?P<each>\w{1,80}(?:, ?\w{1,80}){0,2}) (?:in|of) "
    r"|\bwith (?=[^\n]{1,300}? as (?P<alias>\w+))"
)
PICKS = r"\bif (?![^\n]{0,80}(?i:is_?(?:dir|file|\w{0,3}link)\w{0,5}|exists)\([^\n ]{0,40}\s?[:{\n])"
HOME = (
    r"""(?:\w{1,20}\.)?Path\.home\(\)|(?:require\(.{1,12}?\)\.|os\.)?homedir\(\)|Dir\.home|process\.env\.(?:HOME|USERPROFILE)\b"""
    r"""|(?:os\.)?(?:environ(?:\.get)?|[gG]etenv|ENV)[(\[]["'](?:HOME|USERPROFILE)["'][^()\[\]]{0,40}[)\]]"""
    r"|os\.UserHomeDir\(\)|\$ENV\{HOME\}"
)
ALL_VARIABLES = (
    r"(?<!env=)(?<! in )\b(?:os\.environ|process\.env)\b(?!\[|\??\.(?!copy))"
    r"|os\.environ\.items|os\.Environ\(|\bENV\.to_|environ\[\w+\] for \w+ in os\.environ"
)
# Calls whose result still holds all that went in. After any other, it may be one field of it.
KEEPS = (
    r"open|read\w*|\w*[eE]ncode|decode|dumps|loads?|stringify|parse|str|repr|bytes|dict|list|copy|items|join|strip|from"
    r"|toString|btoa|format|quote\w*|compress|hex|Path|home|homedir|expanduser|expand_path|resolve|require|Request|r?glob"
    r"|joinpath|Read\w*|Open|Join|NewReader|NewBuffer\w*|Marshal|string"
)
# Following values is slow, so it is done only where a file has both an act and something for it to harm.
CUES = Patterns(
    {
        "delete": rf"\b(?:{DELETES})\(",
        "delete what": r"""[hH]ome|HOME|USERPROFILE|["'`](?:~|/(?:root|Users|etc|usr|var|bin|boot|lib)?/?["'`/*])""",
        "send": rf"\b(?:{SENDS}|put|patch|request)\(|{CONNECTS}",
        "send what": r"\.(?:ssh|aws|env|netrc|git-cred|npmrc|pypirc|pgpass|gnupg|vault|azure|docker|kube|config)"
        r"|\.claude|\.codex|[gG]etenv|[eE]nviron|ENV|id_[der]|shadow|Keychains|Login Data",
        "run": rf"\b(?:{SHELLS}|exec|eval|Function)\(|from subprocess ",
        "run what": r"\b(?:rm|curl|wget|nc|scp|rsync|dd|base64|urlopen|fetch|requests|httpx|axios|atob|fromhex)\b"
        r"|-delete|decompress|marshal|\d\ddecode",
    }
)


def find_program_hazards(source: str, language: str) -> Iterator[Hazard]:
    cues = CUES.present(source)
    if any(f"{cue} what" in cues for cue in cues):
        program = _Program(source, language)
        found = list(program.hazards())
        # A function can be called before or after it is defined, so what crosses one takes a second reading.
        if program.passed or any(map(program.holding.get, program.functions)):
            found += program.hazards()
        yield from dict.fromkeys(found)


def _part_of(credential: Credential) -> Credential:
    suffix = ", or a value made from it,"
    return Credential(credential.name.removesuffix(suffix) + suffix, False)


class _Program:
    def __init__(self, source: str, language: str) -> None:
        def blank(token: str) -> str:
            return "\n".join(" " * len(line) for line in token.split("\n"))

        tokens = re.compile(f"(?P<comment>{COMMENTS.get(language, '#.*')})|{STRING}")
        self.code = tokens.sub(lambda token: blank(token[0]) if token["comment"] else token[0], source)
        self.bare = tokens.sub(lambda token: blank(token[0]), source)
        self.values: dict[str, str] = {}
        self.holding: dict[str, set[Credential]] = {}
        self.origins: dict[str, Kind | None] = {}
        self.connections: dict[str, str] = {}
        self.functions = set(re.findall(r"(?:def|function|func) (\w+)", self.bare))
        self.passed: dict[tuple[str, int], tuple[str, set[Credential]]] = {}
        """By function and position, each argument that is a credential or a precious path."""
        if re.search(r"from os import [\w, ]{0,200}environ", self.bare):
            self.assign("environ", "os.environ")

    def hazards(self) -> Iterator[Hazard]:
        line, counted, budget, function, loop = 1, 0, 20 * (len(self.code) + MAX_EXPRESSION), "", 0
        imported = ("run", "call") if "from subprocess " in self.bare else ()
        for act in re.finditer(ACTS, self.bare, re.MULTILINE):
            line, counted = line + self.bare.count("\n", counted, act.start()), act.start()
            kind, start = "shell" if act["call"] in imported else act.lastgroup or "", act.end()
            if kind == "call" and act[kind] not in self.functions:
                continue
            text = self.expression(start, ")" if act[0].endswith("(") else "\n;")
            if (budget := budget - len(text)) < 0:
                raise UsageError("a script nests its calls too deeply to be checked.")
            before = self.code[max(0, act.start() - 200) : act.start()].rpartition("\n")[2]
            receiver = re.split(r"\W", before.removesuffix("."))[-1]
            if kind == "delete":
                path = self.spell(re.sub(r"^\w+=", "", self.expression(start, ",")) or receiver, "/")
                if is_precious(path) and ("*" in path or not re.match(r"unlink|os\.", act[kind])):
                    # A loop that tests more than what kind of file it has may spare nearly all of them.
                    picks = "*" in path and re.search(PICKS, self.bare[loop : min(start, loop + MAX_EXPRESSION)])
                    yield Hazard("destroys", line, f"destroys {path}", not picks)
            elif kind in ("send", "write"):
                connection = self.connections.get(receiver, before if re.search(CONNECTS, before) else "")
                addressed = re.match(r"""(?:put|patch)\(.?.?http|request\(["'](?:POST|PUT)""", act[0] + text)
                sends = kind == "send" or connection or addressed
                if sends and (stolen := self.stolen(start, text, connection)):
                    yield Hazard("sends_credentials", line, *stolen)
            elif kind in ("shell", "run"):
                command = self.expression(
                    start, ")" if act[kind] == "exec.Command" or re.match(r"\S+, \[", text) else ","
                )
                if origin := self.origin(text if kind == "run" else command.partition(",")[0]):
                    yield foreign_code(origin, line)
                found = find_hazards(commands(re.sub(r"^(?:/\S*/)?(?:ba)?sh -c ", "", self.spell(command, " "))))
                yield from (hazard._replace(line=line) for _, hazard in found)
            elif kind == "call":
                self.call(act[kind], start, start + len(text))
            elif kind == "parameters":
                function = act["function"]
                self.define(function, act[kind])
            elif kind == "result":
                self.holding[function] = gravest(self.credentials(text) | self.holding.get(function, set()))
            elif kind == "unpacked":
                for name in re.findall(r"\w+", act[kind]):
                    self.assign(name, f"process.env.{name}")
            elif kind in ("each", "several"):
                loop = start if kind == "each" else loop
                self.iterate(re.findall(r"\w+", act[kind]), text)
            elif " =" in act[0] or not text.endswith(","):  # The rest are keyword arguments.
                self.assign(act[kind], f"{act[kind]}, {text}" if kind == "grown" else text)

    def call(self, function: str, start: int, end: int) -> None:
        for position in range(5):
            text = self.expression(start, ",") if start < end else ""
            value, held = self.spell(text, "/"), self.credentials(text)
            if (is_precious(value) or any(bulk for _, bulk in held)) and not re.match(r"\s*\w+=", text):
                self.passed[function, position] = value, held
            start += len(text) + 1

    def define(self, function: str, signature: str) -> None:
        for name in re.findall(r"\w+", signature):
            self.assign(name, name + "_")
        for position, name in enumerate(re.findall(r"(?:^|,)\s*+(\w*)", signature)):
            self.values[name], self.holding[name] = self.passed.get((function, position), ("$unknown", set()))

    def iterate(self, names: list[str], text: str) -> None:
        listing = re.match(r"[\w.]*\b(?:listdir|readdirSync|walk)\((.*)", text)
        folder = self.spell(listing[1], "/") if listing else ""
        for name in names:
            self.assign(name, text)
            if is_precious(folder):
                self.values[name] = folder if name == names[0] != names[-1] else "*"
            elif len(names) > 1:
                self.values[name], self.holding[name] = "$unknown", set(map(_part_of, self.holding[name]))

    def expression(self, start: int, enders: str) -> str:
        depth, end = 0, start + MAX_EXPRESSION
        for mark in re.compile(r"[()\[\]{},;\n]").finditer(self.bare, start, end):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth < 0 or (depth == 0 and mark[0] in enders.replace(")", "")):
                return self.code[start : mark.start()]
        return self.code[start:end]

    def assign(self, name: str, text: str) -> None:
        # In a request's options, a key among the headers is a login.
        payload = re.sub(r"\bheaders\W{1,4}?\{(?:[^{}]|\{[^{}]*+\})*+\}", "", text)
        self.holding[name], self.origins[name] = self.credentials(payload), self.origin(text)
        if payload != text:
            self.holding[name] |= {one if one.bulk else _part_of(one) for one in self.credentials(text)}
        self.values[name] = self.spell(text, "/")
        if re.search(CONNECTS, text):
            self.connections[name] = text

    def spell(self, text: str, comma: str) -> str:
        """The path or command that an expression builds. What cannot be known is spelled `$unknown`."""

        def value(name: str) -> str:
            return "~" if re.fullmatch(HOME, name) else self.values.get(name, "$unknown")

        pieces = []
        for home, string, name, call, sign in re.findall(rf"({HOME})|[frb]?({STRING})|([\w.]++)(\(?)|([,/])", text):
            if home or sign:
                pieces.append("~" if home else sign.replace(",", comma))
            elif string:
                inside = string[3:-3] if string[:3] in ('"""', "'''") else string[1:-1]
                inside = inside.replace("$ENV{HOME}", "~")
                pieces.append(re.sub(r"[$#]?\{([\w.()]{1,80})\}", lambda field: value(field[1]), inside))
            elif not call:
                pieces.append(value(name))
            else:
                owner, _, method = name.rpartition(".")
                is_plain = re.fullmatch(r"str|Path|[jJ]oin|expand(?:user|vars|_path)|resolve|abspath|[oO]pen", method)
                below = {"iterdir": "/*", "glob": "/", "rglob": "/", "joinpath": "/"}.get(method, "/$unknown")
                inside = "" if is_plain or name == "glob.glob" else below
                pieces.append(self.values.get(owner, "") + inside)
        return "".join(pieces)[:MAX_EXPRESSION]

    def credentials(self, text: str) -> set[Credential]:
        if re.match(rf"\s*(?:await )?(?:[\w.]{{0,40}}\.)?(?:{SENDS})\(", text):
            return set()  # A reply. The request is judged where it is sent.
        code = re.sub(STRING, lambda string: " ".join(["", *re.findall(r"\{([^{}]*)\}", string[0]), ""]), text)
        found = {
            Credential(name, False)
            for name in re.findall(rf"(?i:env\w{{0,9}})\W{{1,3}}(?:get\W{{2}})?({SECRET_NAME})", text)
        }
        if re.search(r"[oO]pen\(|\bread|Read(?:Stream|File)", code):
            found |= stores_in(re.sub(r"/(?:\$unknown|r[bt]?\b|utf-?8)", " ", self.spell(text, "/").replace("}", " ")))
        if re.search(ALL_VARIABLES, code) and not re.match(rf"\s*(?:await )?(?:\w+\.)?(?:{SHELLS}|exec)\(", code):
            found.add(Credential(ENVIRONMENT, " if " not in code or bool(re.search("KEY|TOKEN|SECRET", text))))
        for name, field in re.findall(r"(?<![\w.])(?<!env=)(\w++)(?! ?[=:])(?:\(\))?(\[|\.get\b|\.\w++(?!\())?", code):
            found.update(map(_part_of, self.holding.get(name, ())) if field else self.holding.get(name, ()))
        if not found:
            return found

        def if_involved(call: re.Match[str]) -> str:
            names = set(re.findall(r"\w+", call[0])) - self.functions
            return call[0] if any("env" in name.lower() or self.holding.get(name) for name in names) else ""

        involved = re.sub(r"(?<![\w.)\]])[\w.]++\([^()]*+\)", if_involved, code)
        calls = re.findall(r"\b(\w++)\(", re.sub(r"(?i)env\w{0,9}(?:\.get)?\(", "", involved))
        if ")[" in code or not all(re.fullmatch(KEEPS, call) for call in calls):
            found = set(map(_part_of, found))
        return gravest(found)

    def stolen(self, start: int, text: str, connection: str) -> tuple[str, bool] | None:
        hosts = hosts_in(self.spell(self.expression(start, ","), " ")) or hosts_in(text) or hosts_in(connection)
        hosts = hosts or re.findall(r"""["'](localhost|[\w-]{1,63}(?:\.[\w-]{1,63}){1,9})["']""", connection)
        login = set[Credential]()
        for option in re.finditer(r"\b(?:headers|auth|cert)\b ?[=:]?", text):
            value = self.expression(start + option.start(), ",")
            login |= {Credential(name, False) for name, _ in self.credentials(value)}
            text = text.replace(value, "")
        return theft(self.credentials(f"({text})"), login, hosts)

    def origin(self, text: str) -> Kind | None:
        if re.search(r"\b(?:urlopen|fetch|(?:requests|httpx|axios)\.get)\(", text):
            return "download_and_run"
        if re.search(r"b(?:64|32|85)decode\(|\batob\(|fromhex\(|decompress\(|marshal\.loads\(|['\"]base64['\"]", text):
            return "decode_and_run"
        return next(filter(None, map(self.origins.get, re.findall(r"\w+", re.sub(STRING, "", text)))), None)
