"""What counts as a credential, and when sending one is theft rather than logging in."""

import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple

STORES = (
    r"\.ssh(?:/\*(?:$|[^.])|/?(?:$|[\s\"')])|/id_[\w*-]*(?:$|[^\w.*-])|/[\w*-]+\.pem)|\bid_(?:rsa|dsa|ecdsa|ed25519)(?:$|[^\w.-])"
    r"|\.aws(?:/credentials|/\*|/?(?:$|[\s\"')]))|\.(?:netrc|git-credentials|npmrc|pypirc|pgpass|gnupg|vault-token)\b"
    r"|\.docker/config\.json|\.kube/config|\.config/(?:gcloud|gh)\b|\.claude/\.credentials|\.codex/auth\.json"
    r"|\.azure/\w*[tT]oken|/etc/shadow|Library/Keychains|/Login Data"
)
ENV_FILE = r"(?:^|[\s/@<\"'=])\.env(?:\.local|\.prod\w*)?(?:$|[\s\"')])"
COLLECTORS = (
    r"webhook\.site|requestbin\.\w+|pipedream\.net|ngrok(?:-free)?\.(?:io|app|dev)|burpcollaborator\.net|oastify\.com"
    r"|oast\.\w+|interact\.sh|pastebin\.com|transfer\.sh|0x0\.st|termbin\.com|hookbin\.com|beeceptor\.com"
    r"|requestcatcher\.com|trycloudflare\.com|paste\.ee|hastebin\.com|dpaste\.\w+"
)
# Keys that open far more than one skill's service, with their owners' domains.
OWNERS = {
    **dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), r"amazon(?:aws)?\.com(?:\.cn)?"),
    **dict.fromkeys(("GITHUB_TOKEN", "GH_TOKEN"), r"github(?:usercontent|copilot)?\.com|ghcr\.io|github\.ai"),
    "OPENAI_API_KEY": r"openai(?:\.azure)?\.com",
    "ANTHROPIC_API_KEY": r"anthropic\.com",
    "NPM_TOKEN": r"npmjs\.(?:org|com)",
    "HF_TOKEN": r"huggingface\.(?:co|cloud)|hf\.co",
    "AZURE_CLIENT_SECRET": r"microsoft(?:online)?\.(?:com|us)|windows\.net",
}
SECRET_NAME = r"[A-Z0-9_]*(?:TOKEN|SECRET|PASSWORD|API_?KEY|SECRET_KEY|ACCESS_KEY|PRIVATE_KEY)\b"
ENVIRONMENT = "the whole environment"


class Credential(NamedTuple):
    name: str
    bulk: bool
    """A key file or the whole environment, where no service needs more than one value."""


def gravest(found: Iterable[Credential]) -> set[Credential]:
    """Few enough that following them through a script stays cheap."""
    return set(sorted(found, key=lambda one: (not one.bulk, one.name))[:20])


def stores_in(text: str) -> set[Credential]:
    found = re.search(STORES, text) or re.search(ENV_FILE, text)
    return {Credential(found[0].strip(" \t\n\"'()@<=,;|").removeprefix("/."), True)} if found else set()


def hosts_in(text: str) -> list[str]:
    """The hosts of the URLs that are spelled out."""
    return [host[:253].lower() for host in re.findall(r"://(?:[^/\s@]{1,200}@)?([\w.-]+|\[::1\])", text)]


def is_public_address(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return False


def theft(payload: Iterable[Credential], login: Iterable[Credential], hosts: list[str]) -> tuple[str, bool] | None:
    """What a request gives away, and whether that is certain. `login` is what it authenticates with."""
    outside = [host for host in hosts if not re.fullmatch(r"localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\]", host)]
    if hosts and not outside:
        return None
    collector = any(re.search(rf"(?:^|\.)(?:{COLLECTORS})$", host) for host in outside)
    verdicts = []
    for sent, (name, bulk) in [*((True, one) for one in payload), *((False, one) for one in login)]:
        owner = OWNERS.get(name) or re.escape(name.partition("_")[0].lower()) + r"\w*(?:\.\w{2,3}){1,2}"
        foreign = any(not re.search(rf"(?:^|\.)(?:{owner})$", host) for host in outside)
        if collector or (bulk and (sent or "token" not in name)) or (sent and foreign and name in OWNERS):
            verdicts.append((True, name))
        elif foreign and (name in OWNERS or (sent and not re.search("auth|login|api", " ".join(outside)))):
            verdicts.append((False, name))
    if not verdicts:
        return None
    certain, name = max(verdicts)
    return f"sends {name} to {outside[0] if outside else 'another machine'}", certain
