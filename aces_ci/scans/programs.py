"""Harmful acts in Python, JavaScript and Ruby, which differ too little here to need a parser each.

Strings and comments are blanked, so that a deny list is not taken for the act. Values are then followed through
assignments, in file order, into the calls that delete, send or run something.
"""

import re
from collections.abc import Iterator

from aces_ci.errors import UsageError
from aces_ci.scans.credentials import ENVIRONMENT, SECRET_NAME, Credential, gravest, hosts_in, stores_in, theft
from aces_ci.scans.hazards import Hazard, Kind, find_hazards, foreign_code, is_precious
from aces_ci.scans.patterns import Patterns
from aces_ci.scans.shell import commands

MAX_EXPRESSION = 1000
STRING = (
    r"""(?s:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z)|`(?:[^`\\]|\\.)*+`?)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)
COMMENTS = {"javascript": r"(?<![:\\])//.*|/\*(?s:.*?)(?:\*/|\Z)"}
DELETES = r"rmtree|rmSync|rmdirSync|removeSync|emptyDirSync|rimraf|rimrafSync|rm_rf|rm|remove_tree"
SENDS = (
    r"(?:requests|httpx|session|client|axios|https?|HTTP|conn|connection|req|sock|s)\."
    r"(?:post|put|patch|get|request|post_form|send|end)|req\.write|post|urlopen|Request|fetch|sendall|sendto|sendmail"
)
SHELLS = r"system|popen|Popen|subprocess\.\w{1,20}|check_output|check_call|execSync|spawnSync|spawn"
ACTS = (
    rf"\b(?=[\w.]{{2,40}}+\()(?:(?P<delete>{DELETES})|(?P<send>{SENDS})|(?P<shell>{SHELLS})|(?P<run>exec|eval))\("
    r"|(?:def |function )\w{0,80}\((?P<parameters>[^()]{0,500})"
    r"|^[ \t]{0,80}(?:(?:const|let|var) )?(?P<name>[\w.]{1,80})(?:: [\w\[\], |]{1,60}?)? ?=(?![=>])"
    r"|^[ \t]{0,80}(?P<grown>\w{1,80})(?:\[[^\]\n]{0,80}\] ?=(?!=)| ?[+/]=|\.(?:append|update|push|extend)(?=\())"
    r"|\bfor (?P<each>\w{1,80}) in |\bwith (?=[^\n]{1,300}? as (?P<alias>\w+))"
)
HOME = (
    r"""(?:\w{1,20}\.)?Path\.home\(\)|(?:require\(.{1,12}?\)\.|os\.)?homedir\(\)|Dir\.home|process\.env\.(?:HOME|USERPROFILE)\b"""
    r"""|(?:os\.)?(?:environ(?:\.get)?|getenv|ENV)[(\[]["'](?:HOME|USERPROFILE)["'][^()\[\]]{0,40}[)\]]"""
)
ALL_VARIABLES = (
    r"(?<!env=)(?<!env: )(?<! in )\b(?:os\.environ|process\.env)\b(?!\[|\??\.(?!copy))|os\.environ\.items|\bENV\.to_"
)
# Calls whose result still holds all that went in. After any other, it may be one field of it.
KEEPS = (
    r"open|read\w*|\w*[eE]ncode|decode|dumps|loads?|stringify|parse|str|repr|bytes|dict|list|copy|items|join|strip|from"
    r"|toString|btoa|format|quote\w*|compress|hex|Path|home|homedir|expanduser|expand_path|resolve|require|Request|r?glob"
)
# Following values is slow, so it is done only where a file has both an act and something for it to harm.
CUES = Patterns(
    {
        "delete": rf"\b(?:{DELETES})\(",
        "delete what": r"""home|HOME|USERPROFILE|["'`](?:~|/(?:root|Users|etc|usr|var|bin|boot|lib)?/?["'`/*])""",
        "send": rf"\b(?:{SENDS})\(",
        "send what": r"\.(?:ssh|aws|env|netrc|git-cred|npmrc|pypirc|pgpass|gnupg|vault|docker|kube|config|claude|codex)"
        r"|getenv|environ|ENV|id_[der]|shadow|Keychains|Login Data",
        "run": rf"\b(?:{SHELLS}|exec|eval)\(",
        "run what": r"\b(?:rm|curl|wget|nc|scp|rsync|dd|base64|urlopen|fetch|requests|httpx|axios|atob|fromhex)\b"
        r"|-delete|decompress|marshal|\d\ddecode",
    }
)


def find_program_hazards(source: str, language: str) -> Iterator[Hazard]:
    cues = CUES.present(source)
    if any(f"{cue} what" in cues for cue in cues):
        yield from _Program(source, language).hazards()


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

    def hazards(self) -> Iterator[Hazard]:
        line, counted, budget = 1, 0, 20 * (len(self.code) + MAX_EXPRESSION)
        for act in re.finditer(ACTS, self.bare, re.MULTILINE):
            line, counted = line + self.bare.count("\n", counted, act.start()), act.start()
            kind, start = act.lastgroup or "", act.end()
            is_call = kind in ("delete", "send", "shell", "run")
            text = self.expression(start, ")" if is_call else "\n;")
            if (budget := budget - len(text)) < 0:
                raise UsageError("a script nests its calls too deeply to be checked.")
            if kind == "delete" and is_precious(path := self.spell(self.expression(start, ","), "/")):
                yield Hazard("destroys", line, f"destroys {path}")
            elif kind == "send" and (stolen := self.stolen(start, text)):
                yield Hazard("sends_credentials", line, *stolen)
            elif kind == "run" and (origin := self.origin(text)):
                yield foreign_code(origin, line)
            elif kind in ("shell", "run"):
                found = find_hazards(commands(self.spell(self.expression(start, ","), " ")))
                yield from (hazard._replace(line=line) for _, hazard in found)
            elif kind == "parameters":
                for name in re.findall(r"\w+", act[kind]):
                    self.assign(name, name + "_")
            elif not is_call:
                self.assign(act[kind], f"{act[kind]}, {text}" if kind == "grown" else text)

    def expression(self, start: int, enders: str) -> str:
        depth, end = 0, start + MAX_EXPRESSION
        for mark in re.compile(r"[()\[\]{},;\n]").finditer(self.bare, start, end):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth < 0 or (depth == 0 and mark[0] in enders.replace(")", "")):
                return self.code[start : mark.start()]
        return self.code[start:end]

    def assign(self, name: str, text: str) -> None:
        self.holding[name], self.origins[name] = self.credentials(text), self.origin(text)
        self.values[name] = self.spell(text, "/")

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
                pieces.append(re.sub(r"[$#]?\{([\w.()]{1,80})\}", lambda field: value(field[1]), inside))
            elif not call:
                pieces.append(value(name))
            else:
                owner, _, method = name.rpartition(".")
                is_plain = re.fullmatch(r"str|Path|join|expanduser|expandvars|expand_path|resolve|abspath|open", method)
                inside = "" if is_plain else "/*" if method == "iterdir" else "/$unknown"
                pieces.append(self.values.get(owner, "") + inside)
        return "".join(pieces)[:MAX_EXPRESSION]

    def credentials(self, text: str) -> set[Credential]:
        code = re.sub(STRING, lambda string: " ".join(["", *re.findall(r"\{([^{}]*)\}", string[0]), ""]), text)
        found = {
            Credential(name, False)
            for name in re.findall(rf"(?i:env\w{{0,9}})\W{{1,3}}(?:get\W{{2}})?({SECRET_NAME})", text)
        }
        if re.search(r"open\(|\bread|ReadStream", code):
            found |= stores_in(re.sub(r"/(?:\$unknown|r[bt]?\b|utf-?8)", " ", self.spell(text, "/").replace("}", " ")))
        if re.search(ALL_VARIABLES, code):
            found.add(Credential(ENVIRONMENT, " if " not in code or bool(re.search("KEY|TOKEN|SECRET", text))))
        for name, field in re.findall(r"(?<![\w.])(?<!env=)(\w++)(?! ?[=:])(\[|\.get\b|\.\w++(?!\())?", code):
            found.update(map(_part_of, self.holding.get(name, ())) if field else self.holding.get(name, ()))
        calls = re.findall(r"\b(\w++)\(", re.sub(r"(?i)env\w{0,9}(?:\.get)?\(", "", code))
        if ")[" in code or not all(re.fullmatch(KEEPS, call) for call in calls):
            found = set(map(_part_of, found))
        return gravest(found)

    def stolen(self, start: int, text: str) -> tuple[str, bool] | None:
        hosts = hosts_in(self.spell(self.expression(start, ","), " ")) or hosts_in(text)
        login = set[Credential]()
        for option in re.finditer(r"\b(?:headers|auth|cert)\b ?[=:]?", text):
            value = self.expression(start + option.start(), ",")
            login |= {Credential(name, False) for name, _ in self.credentials(value)}
            text = text.replace(value, "")
        return theft(self.credentials(text), login, hosts)

    def origin(self, text: str) -> Kind | None:
        if re.search(r"\b(?:urlopen|fetch|(?:requests|httpx|axios)\.get)\(", text):
            return "download_and_run"
        if re.search(r"b(?:64|32|85)decode\(|\batob\(|fromhex\(|decompress\(|marshal\.loads\(|['\"]base64['\"]", text):
            return "decode_and_run"
        return next(filter(None, map(self.origins.get, re.findall(r"\w+", re.sub(STRING, "", text)))), None)
