"""Credentials in text, told apart from the placeholders that documentation is full of."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import unquote

from aces_ci.analysis.patterns import Hit, Patterns
from aces_ci.redaction import MASK

PRIVATE_KEY, URL_PASSWORD, ASSIGNED, HEADER = "private key", "password in a URL", "credential", "authorization header"
JWT, OPTION = "JSON web token", "credential in a command"
SHAPES = Patterns(
    {
        "AWS access key": r"\b(?:AKIA|ASIA)([A-Z0-9]{16})\b",
        "GitHub token": r"\bgh[pousr]_([A-Za-z0-9]{36,})",
        "GitHub fine-grained token": r"\bgithub_pat_(\w{50,})",
        "GitLab token": r"\bglpat-([\w-]{20,})",
        "Anthropic key": r"\bsk-ant-(?:[a-z]+\d\d-)?([\w-]{32,})",
        "OpenAI key": r"\bsk-(?:proj-|svcacct-|admin-|or-v1-)([\w-]{32,})",
        "API key": r"\bsk-([A-Za-z0-9]{32,})",
        "Google API key": r"\bAIza([\w-]{35,})",
        "Google OAuth secret": r"\bGOCSPX-([\w-]{24,})",
        "Slack token": r"\b(?:xox[abeprs]|xapp)-(?:\d+-)+([A-Za-z0-9-]{16,})",
        "Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})",
        "Discord webhook": r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{50,})",
        "Stripe key": r"\b[sr]k_live_([A-Za-z0-9]{20,})",
        "npm token": r"\bnpm_([A-Za-z0-9]{36,})",
        "PyPI token": r"\bpypi-AgE([\w-]{50,})",
        "Hugging Face token": r"\bhf_([A-Za-z0-9]{34,})",
        "NVIDIA key": r"\bnvapi-([\w-]{40,})",
        "SendGrid key": r"\bSG\.([\w-]{20,}\.[\w-]{40,})",
        "Telegram bot token": r"\d{8}:AA([\w-]{33})\b",
        "service token": r"\b(?:gsk_|xai-|pplx-|dop_v1_|shpat_|lin_api_|dckr_pat_|sbp_|ntn_|hvs\.|whsec_|r8_|tvly-)"
        r"([A-Za-z0-9]{27,})",
        "Azure storage key": r"AccountKey=([A-Za-z0-9+/]{60,}=*)",
        JWT: r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.([\w-]{20,})",
        PRIVATE_KEY: r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s*(?:Proc-Type|DEK-Info|Version):.*)*"
        r"""((?:[\s"',>#]|\\[rn])*(?:[A-Za-z0-9+/=]{40,}(?:[\s"',>#]|\\[rn])*)+[A-Za-z0-9+/=]*)""",
        URL_PASSWORD: r"""://[^\s/:@"'`]*:([^\s/@"'`]{6,})@[\w.-]+""",
        HEADER: r"(?:\b(?:Bearer|Basic|Authorization: [Tt]oken) | (?:-u|--user) [\"']?[\w.@-]+:)([\w+/.~-]{20,}=*)",
        ASSIGNED: r"(?i)(?:(?:api|access|secret|private|auth|license)[_ -]?key|secret|token|passw(?:or)?d|_pass)"
        r"""(?:["'`*\]]*[ \t]*(?::=|=>|: str(?:ing)? =|[:=])[ \t*]*["'`]?|["'], ["'])([\w+/=.~!@#%^&*$-]{10,})\(?""",
        OPTION: r"""--(?:api-key|token|password) ["']?([\w+/=.~!@#%^&*$-]{10,})""",
    }
)
PLACEHOLDER = re.compile(
    r"example|sample|your|dummy|fake|placeholder|redacted|change.?me|replace|insert|xxxx|\.\.\.|\*\*\*"
    r"|123456|abcdef|wJalrXUtnFEMI|(.)\1{7}",  # The odd one starts the sample key in every AWS manual.
    re.IGNORECASE,
)
NOT_A_PASSWORD = re.compile(r"^[$%/.~@]|[<{(\[]|pass|p[a@]ssw|secret|token|test|demo|secure|here|key", re.IGNORECASE)
NOT_A_TOKEN = r"(?:0x)?[0-9a-fA-F-]+|.*=|[^\W_0OIl]{43,44}"
NOT_A_REAL_HOST = re.compile(r"@(?:localhost|127\.0\.0\.1|host|[\w.-]*(?:example|\.test$|\.invalid$))")


@dataclass(frozen=True)
class Secret:
    kind: str
    line: int
    start: int
    end: int
    value: str = field(repr=False)
    certain: bool = True
    """False for what may be a password, a public identifier or an expired sample."""


def find_secrets(text: str, *, doubtful: bool = False) -> list[Secret]:
    """In order. Placeholders are left out, and so are doubtful values unless they are asked for."""
    found: list[Secret] = []
    for secret in sorted(_candidates(text), key=lambda secret: secret.end):
        if found and secret.start < found[-1].end:
            # The same value under two names: a vendor's prefix says more than a variable does.
            found[-1] = min(
                found[-1], secret, key=lambda one: (not one.certain, one.kind in (ASSIGNED, HEADER, OPTION))
            )
        else:
            found.append(secret)
    return [secret for secret in found if secret.certain or doubtful]


def mask(text: str) -> str:
    """The text without its secrets, doubtful ones included. Every line keeps its number."""
    pieces, seen = [], 0
    for secret in sorted(_candidates(text), key=lambda secret: secret.start):
        if secret.start >= seen:
            pieces += [text[seen : secret.start], MASK]
        pieces.append("\n" * text.count("\n", max(seen, secret.start), secret.end))
        seen = max(seen, secret.end)
    return "".join([*pieces, text[seen:]])


def _candidates(text: str) -> list[Secret]:
    return [
        Secret(hit.name, hit.line, hit.start, hit.start + len(hit.value), hit.value, certain)
        for hit in SHAPES.find(text)
        if (certain := _certainty(hit)) is not None
    ]


def _certainty(hit: Hit) -> bool | None:
    """None for a placeholder."""
    value = hit.value
    if hit.name == PRIVATE_KEY:  # Real keys hold runs of zeros, and are long enough to spell a word by chance.
        return len(set(value)) > 24 or None
    if PLACEHOLDER.search(value) or len(set(value)) < 6:
        return None
    if hit.name == URL_PASSWORD:
        if NOT_A_PASSWORD.search(value) or not re.search(r"\d", unquote(value)):
            return None
        return len(value) >= 8 and (_random(value) or not NOT_A_REAL_HOST.search(hit.whole))
    if hit.name in (ASSIGNED, HEADER, OPTION):
        if hit.whole.endswith("(") or NOT_A_PASSWORD.search(value) or not re.search(r"\d", value):
            return None
        if not _random(value):  # People make passwords of words.
            return False if re.match(r"""(?i)passw\w+\W+["'][\w!@#%^&*-]+$""", hit.whole) else None
        # Page cursors, digests, identifiers and coin addresses are called tokens too.
        vague = re.match(r"(?i)-*token", hit.whole) and re.fullmatch(NOT_A_TOKEN, value)
        return len(value) >= 20 and not vague and not value.startswith("eyJ")
    if re.fullmatch(r"(?:[a-z]{1,14}[_-])+[a-z]*|(?:[A-Z]{1,14}[_-])+[A-Z]*", value):
        return None
    return hit.name != JWT


def _random(value: str) -> bool:
    """Random text keeps changing between digits, capitals and small letters. Words and names do not."""
    kinds = [(character.isdigit(), character.isupper()) for character in value if character.isalnum()]
    changes = sum(one != other and (one, other) != ((False, True), (False, False)) for one, other in pairwise(kinds))
    return changes >= max(3, len(value) / 5)
