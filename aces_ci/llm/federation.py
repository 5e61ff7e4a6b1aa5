"""Exchanges a GitHub job's identity for a provider's short-lived token. Each SDK caches and renews its own."""

import asyncio
import os
from collections.abc import Callable

import anthropic
import httpx2
import openai
from anthropic.lib.credentials import TokenCache, WorkloadIdentityCredentials
from openai.auth import WorkloadIdentityAuth

from aces_ci.errors import CannotEvaluate
from aces_ci.llm.endpoint import IDENTITY_TOKEN_VARIABLE, IDENTITY_URL_VARIABLE, Endpoint
from aces_ci.llm.failures import NO_RESPONSE, CallFailed
from aces_ci.redaction import conceal, redact

OPENAI_TOKEN_URL = "https://auth.openai.com/oauth/token"
IDENTITY_SECONDS = 30


class Federation:
    def __init__(self, endpoint: Endpoint) -> None:
        self._name = endpoint.name
        self._get_token = _anthropic_tokens(endpoint) if endpoint.dialect == "anthropic" else _openai_tokens()

    async def token(self) -> str:
        try:
            return conceal(await asyncio.to_thread(self._get_token))
        except (anthropic.AnthropicError, openai.OpenAIError, httpx2.HTTPError, RuntimeError) as error:
            response = getattr(error, "response", error)
            if getattr(response, "status_code", None) in (400, 401, 403, 404):
                raise CannotEvaluate(
                    f"This job's identity got no token for {self._name}: {redact(str(error))[:500]} "
                    "Check that the federation rule matches this repository, event and audience."
                ) from None
            raise CallFailed(NO_RESPONSE, f"the job's identity could not be exchanged: {error}") from None


def _anthropic_tokens(endpoint: Endpoint) -> Callable[[], str]:
    audience = os.environ.get("ANTHROPIC_WIF_AUDIENCE") or "https://api.anthropic.com"
    exchange = WorkloadIdentityCredentials(
        identity_token_provider=lambda: _github_identity(audience),
        federation_rule_id=_required("ANTHROPIC_FEDERATION_RULE_ID"),
        organization_id=_required("ANTHROPIC_ORGANIZATION_ID"),
        service_account_id=os.environ.get("ANTHROPIC_SERVICE_ACCOUNT_ID") or None,
        workspace_id=os.environ.get("ANTHROPIC_WORKSPACE_ID") or None,
    )
    try:
        exchange.bind_base_url(str(endpoint.base_url))
    except anthropic.AnthropicError:
        raise CannotEvaluate(f"Federation needs an https:// server, and {endpoint.server} is not one.") from None
    return TokenCache(exchange).get_token


def _openai_tokens() -> Callable[[], str]:
    audience = os.environ.get("OPENAI_WIF_AUDIENCE") or "https://api.openai.com/v1"
    exchange = WorkloadIdentityAuth(
        workload_identity={
            "identity_provider_id": _required("OPENAI_IDENTITY_PROVIDER_ID"),
            "service_account_id": _required("OPENAI_SERVICE_ACCOUNT_ID"),
            "provider": {"token_type": "jwt", "get_token": lambda: _github_identity(audience)},
        },
        token_exchange_url=OPENAI_TOKEN_URL,
    )
    return exchange.get_token


def _github_identity(audience: str) -> str:
    """Asks the runner for a new identity token. One lasts only minutes, so each exchange needs its own."""
    url = httpx2.URL(_required(IDENTITY_URL_VARIABLE)).copy_set_param("audience", audience)
    headers = {"authorization": f"Bearer {_required(IDENTITY_TOKEN_VARIABLE)}"}
    response = httpx2.get(url, headers=headers, timeout=IDENTITY_SECONDS).raise_for_status()
    try:
        return conceal(response.json()["value"])
    except (ValueError, LookupError, TypeError):
        raise CallFailed(NO_RESPONSE, "GitHub's answer held no identity token") from None


def _required(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise CannotEvaluate(f"Federation needs {variable} too. In a workflow, set it under `env:`.")
