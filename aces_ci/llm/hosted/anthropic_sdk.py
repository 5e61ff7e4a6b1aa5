"""Builds pydantic-ai's model for each way to reach Claude."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import anthropic
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers.anthropic import AnthropicProvider

from aces_ci.llm.endpoint import SUBSCRIPTION_TOKEN_VARIABLE, Endpoint
from aces_ci.llm.http_client import ANTHROPIC_VERSION, PLACEHOLDER_KEY, HttpClient
from aces_ci.redaction import conceal


def claude_model(endpoint: Endpoint, http: HttpClient) -> Model:
    # Behind `base-url` a name says little about what the server can do, so ask, and let the server refuse.
    profile = ModelProfile(supports_json_schema_output=True)
    return AnthropicModel(endpoint.model_id, provider=_claude_provider(endpoint, http), profile=profile)


def _claude_provider(endpoint: Endpoint, http: HttpClient) -> AnthropicProvider:
    access: dict[str, Any] = {"base_url": endpoint.base_url, "http_client": http, "max_retries": 0}
    if endpoint.provider == "bedrock":
        return AnthropicProvider(anthropic_client=anthropic.AsyncAnthropicBedrock(**access))
    if endpoint.provider == "vertex":
        return AnthropicProvider(anthropic_client=anthropic.AsyncAnthropicVertex(**access))
    # The SDK's own version of the API refuses `temperature`, and other servers may not know it.
    headers = {"anthropic-version": ANTHROPIC_VERSION}
    client = anthropic.AsyncAnthropic(api_key=PLACEHOLDER_KEY, default_headers=headers, **access)
    return AnthropicProvider(anthropic_client=client)


def subscription_model(endpoint: Endpoint, empty_folder: str) -> Model:
    """Builds a model that runs Claude Code, which alone reads and sends the subscription's token."""
    conceal(os.environ.get(SUBSCRIPTION_TOKEN_VARIABLE, "").strip())
    binary = bundled_claude_code()
    # These need the extra.
    from pydantic_ai.models.claude_agent import ClaudeAgentModel
    from pydantic_ai.providers.claude_agent import ClaudeAgentProvider

    provider = ClaudeAgentProvider(cli_path=binary, cwd=empty_folder)
    provider.client.max_retries = 0
    return ClaudeAgentModel(endpoint.model_id, provider=provider)


def bundled_claude_code() -> Path:
    """Finds the binary in claude-agent-sdk. One on PATH may be old enough to read files that a skill's text names."""
    package = importlib.util.find_spec("claude_agent_sdk")
    if package and package.origin:
        folder = Path(package.origin).parent / "_bundled"
        binary = folder / ("claude.exe" if os.name == "nt" else "claude")
        if binary.is_file():
            return binary
    raise ImportError("claude-agent-sdk, with its own Claude Code, is not installed")
