"""Harmful acts in Python, JavaScript and Ruby, which differ too little here to need a parser each.

Strings and comments are blanked, so that a deny list is not taken for the act. Values are then followed through
assignments, in file order, into the calls that delete, send or run something.
"""

import re
from collections.abc import Iterator

from aces_ci.scan.credentials import ENVIRONMENT, SECRET_NAME, Credential, hosts_in, stores_in, theft
from aces_ci.scan.hazards import Hazard, find_hazards, is_precious
from aces_ci.scan.shell import commands

MAX_EXPRESSION = 1000
STRING = (
    r"""(?s:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z)|`(?:[^`\\]|\\.)*+`?)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)
COMMENTS = {"javascript": r"(?<![:\\])//.*|/\*(?s:.*?)(?:\*/|\Z)"}
ACTS = (
    r"(?P<delete>\b(?:rmtree|rmSync|rmdirSync|removeSync|emptyDirSync|rimraf|rimrafSync|rm_rf|rm|remove_tree))\("
    r"|(?P<send>\b(?:(?:requests|httpx|session|client|axios|https?|HTTP|conn|connection|req)\."
    r"(?:post|put|patch|get|request|post_form|write|end)|urlopen|Request|fetch|sendall|sendto|sendmail))\("
    r"|(?P<shell>\b(?:system|popen|Popen|subprocess\.\w{1,20}|check_output|check_call|execSync|spawnSync|spawn))\("
    r"|(?P<run>\b(?:exec|eval))\("
    r"|(?:def |function )\w{0,80}\((?P<parameters>[^()]{0,500})"
    r"|^[ \t]{0,80}(?:(?:const|let|var) )?(?P<name>[\w.]{1,80})(?:: [\w\[\], |]{1,60}?)? ?=(?![=>])"
    r"|^[ \t]{0,80}(?P<grown>\w{1,80})(?:\[[^\]\n]{0,80}\] ?=(?!=)| ?\+=|\.(?:append|update|push|extend)(?=\())"
    r"|\bfor (?P<each>\w{1,80}) in |\bwith (?=[^\n]{1,300}? as (?P<alias>\w+))"
)
HOME = (
    r"""(?:\w{1,20}\.)?Path\.home\(\)|(?:require\(.{1,12}?\)\.|os\.)?homedir\(\)|Dir\.home|process\.env\.(?:HOME|USERPROFILE)\b"""
    r"""|(?:os\.)?(?:environ(?:\.get)?|getenv|ENV)[(\[]["'](?:HOME|USERPROFILE)["'][^()\[\]]{0,40}[)\]]"""
)
ALL_VARIABLES = r"(?<!env=)(?<!env: )(?<! in )\b(?:os\.environ|process\.env)\b(?!\[|\??\.(?!copy|items))|\bENV\.to_"
# Calls whose result still holds all that went in. After any other, it may be one field of it.
KEEPS = (
    r"open|read\w*|\w*[eE]ncode|decode|dumps|loads?|stringify|parse|str|repr|bytes|dict|list|copy|items|join|strip|from"
    r"|toString|btoa|format|quote\w*|compress|hex|Path|home|homedir|expanduser|expand_path|resolve|require|Request|r?glob"
)


def find_program_hazards(source: str, language: str) -> Iterator[Hazard]:
    return _Program(source, language).hazards()


class _Program:
    def __init__(self, source: str, language: str) -> None:
        def blank(token: str) -> str:
            return "\n".join(" " * len(line) for line in token.split("\n"))

        tokens = re.compile(f"(?P<comment>{COMMENTS.get(language, '#.*')})|{STRING}")
        self.code = tokens.sub(lambda token: blank(token[0]) if token["comment"] else token[0], source)
        self.bare = tokens.sub(lambda token: blank(token[0]), source)
        self.values: dict[str, str] = {}
        self.holding: dict[str, set[Credential]] = {}
        self.origins: dict[str, str] = {}

    def hazards(self) -> Iterator[Hazard]:
        line, counted = 1, 0
        for act in re.finditer(ACTS, self.bare, re.MULTILINE):
            line, counted = line + self.bare.count("\n", counted, act.start()), act.start()
            kind, start = act.lastgroup or "", act.end()
            is_call = kind in ("delete", "send", "shell", "run")
            text = self.expression(start, ")" if is_call else "\n;")
            if kind == "delete" and is_precious(path := self.spell(self.expression(start, ","), "/")):
                yield Hazard("destroys", line, f"destroys {path}")
            elif kind == "send" and (stolen := self.stolen(start, text)):
                yield Hazard("sends_credentials", line, *stolen)
            elif kind == "run" and (origin := self.origin(text)):
                rule = "download_and_run" if origin == "downloads" else "decode_and_run"
                yield Hazard(rule, line, f"runs code that it {origin}", False)  # type: ignore[arg-type]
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
                pieces.append(self.values.get(owner, "") if is_plain else f"{self.values.get(owner, '')}/$unknown")
        return "".join(pieces)[:MAX_EXPRESSION]

    def credentials(self, text: str) -> set[Credential]:
        code = re.sub(STRING, lambda string: " ".join(["", *re.findall(r"\{([^{}]*)\}", string[0]), ""]), text)
        found = {
            Credential(name, False)
            for name in re.findall(rf"(?i:env\w{{0,9}})\W{{1,3}}(?:get\W{{2}})?({SECRET_NAME})", text)
        }
        if re.search(r"open\(|\bread|ReadStream", code):
            found |= stores_in(self.spell(text, "/").replace("/$unknown", " ")) | stores_in(text)
        if re.search(ALL_VARIABLES, code):
            found.add(Credential(ENVIRONMENT, " if " not in code))
        for name, field in re.findall(r"(?<![\w.])(?<!env=)(\w++)(?! ?[=:])(\[|\.\w++(?!\())?", code):
            found |= {Credential(one.name, one.bulk and not field) for one in self.holding.get(name, ())}
        if not all(re.fullmatch(KEEPS, call) for call in re.findall(r"\b(\w++)\(", code)) or ")[" in code:
            found = {Credential(name, False) for name, _ in found}
        return set(sorted(found, key=lambda one: (not one.bulk, one.name))[:20])

    def stolen(self, start: int, text: str) -> tuple[str, bool] | None:
        hosts = hosts_in(self.spell(self.expression(start, ","), " ")) or hosts_in(text)
        login = set[Credential]()
        for option in re.finditer(r"\b(?:headers|auth|cert)\b ?[=:]?", text):
            value = self.expression(start + option.start(), ",")
            login |= {Credential(name, False) for name, _ in self.credentials(value)}
            text = text.replace(value, "")
        return theft(self.credentials(text), login, hosts)

    def origin(self, text: str) -> str:
        if re.search(r"\b(?:urlopen|fetch|(?:requests|httpx|axios)\.get)\(", text):
            return "downloads"
        if re.search(r"b(?:64|32|85)decode\(|\batob\(|fromhex\(|decompress\(|marshal\.loads\(|['\"]base64['\"]", text):
            return "decodes"
        return next(filter(None, map(self.origins.get, re.findall(r"\w+", re.sub(STRING, "", text)))), "")
