"""The secret rules. A label can lower a value that only its name marks as secret, and never one in a vendor's form."""

import re
from collections.abc import Iterator
from dataclasses import replace

from aces_ci.analysis.secrets import ASSIGNED, Secret, find_secrets
from aces_ci.scans.rules import RawFinding
from aces_ci.scans.texts import Text
from aces_ci.scans.unicode import visible

NEAR = 200
MADE_TO_BE_PUBLISHED = re.compile(r"pk_(?:live|test)_|phc_|sb_publishable_|pub[0-9a-f]{32}$")
NEVER_PUBLIC = re.compile(r"(?i)secret|private|pass|admin|service.role")
PUBLIC = re.compile(r"(?i)(?<![a-z])(?:public|publishable|client.side)(?!(?-i:[a-z]))")
DENIED = re.compile(r"(?i)\b(?:not|never|non|no)\b|n't")
OUTPUT_FENCES = ("output", "console", "log", "stdout")
INTRODUCES_OUTPUT = re.compile(r"(?i)\b(?:output|response|returns|prints)\b")


def check_secrets(text: Text) -> Iterator[RawFinding]:
    return check_visible_secrets(replace(text, text=visible(text.text)))


def check_visible_secrets(text: Text) -> Iterator[RawFinding]:
    """Takes a text whose invisible characters are already removed."""
    for secret in find_secrets(text.text, doubtful=text.given):
        found = RawFinding(
            "possible-secret", secret.line, f"This looks like a real secret: {secret.kind}.", text.path, secret.value
        )
        if secret.kind == ASSIGNED and MADE_TO_BE_PUBLISHED.match(secret.value):
            yield found._replace(message="This key is of a kind that is made to be published.", mild=True)
        elif secret.certain and not _is_explained(secret, text):
            yield found._replace(rule="secret")
        else:
            yield found


def _is_explained(secret: Secret, text: Text) -> bool:
    """Tells whether the text calls the value public, or shows it as a program's output. It then only warns."""
    before = text.text[max(0, secret.start - NEAR) : secret.start].rpartition("\n")[2]
    after = text.text[secret.end : secret.end + NEAR].partition("\n")[0]
    label = f"{before} {after}"
    if secret.kind != ASSIGNED or NEVER_PUBLIC.search(label):
        return False
    is_called_public = PUBLIC.search(label) and not DENIED.search(label)
    return bool(is_called_public) or _is_sample_output(text, secret.line)


def _is_sample_output(text: Text, number: int) -> bool:
    fence = text.fence_at(number) if text.language == "markdown" else None
    if not fence or re.match(r"[$>] |export ", text.line(number)):
        return False
    lead_in = text.lines[max(0, fence.line - 4) : fence.line - 2]
    is_data = fence.language in ("", "json", "text", "txt", "yaml", "http")
    return fence.language in OUTPUT_FENCES or (is_data and any(map(INTRODUCES_OUTPUT.search, lead_in)))
