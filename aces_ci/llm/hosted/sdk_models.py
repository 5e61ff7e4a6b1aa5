"""Builds pydantic-ai's model for each provider."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import anthropic
import openai
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.github_copilot import GitHubCopilotModel
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.github_copilot import GitHubCopilotProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from aces_ci.errors import CannotEvaluate
from aces_ci.llm.endpoint import SUBSCRIPTION_TOKEN_VARIABLE, Endpoint
from aces_ci.llm.http_client import ANTHROPIC_VERSION, HttpClient
from aces_ci.llm.providers import SUBSCRIPTION
from aces_ci.redaction import conceal, redact, without_logins

PLACEHOLDER_KEY = "unset"
"""Keeps an SDK from looking for credentials. `HttpClient` puts the real ones in."""
EXTRAS = {"bedrock": "bedrock", "vertex": "vertex", SUBSCRIPTION: "subscription"}

# Behind `base-url` a name says little about what the server can do, so ask, and let the server refuse.
ASKS_FOR_SCHEMAS = ModelProfile(supports_json_schema_output=True)
CHAT = OpenAIModelProfile(
    supports_json_schema_output=True,
    openai_chat_function_tools_require_reasoning_off=False,
    openai_chat_streaming_requires_finish_reason=True,
)
ALWAYS_SENDS_REASONING = OpenAIModelProfile(
    thinking_enabled_by_default=True,
    openai_chat_thinking_field="reasoning_content",
    openai_chat_send_back_thinking_parts="field",
    openai_chat_thinking_requires_field_on_tool_calls=True,
)


def sdk_model(endpoint: Endpoint, http: HttpClient, always_sends_reasoning: bool = False) -> Model:
    if endpoint.dialect == "anthropic":
        return AnthropicModel(endpoint.model_id, provider=_claude_provider(endpoint, http), profile=ASKS_FOR_SCHEMAS)
    access: dict[str, Any] = {"base_url": endpoint.base_url, "api_key": PLACEHOLDER_KEY, "http_client": http}
    name = endpoint.model_id
    profile = CHAT | ALWAYS_SENDS_REASONING if always_sends_reasoning else CHAT
    model: OpenAIChatModel | OpenAIResponsesModel
    match endpoint.provider:
        case "openrouter":
            model = OpenRouterModel(name, provider=OpenRouterProvider(**access), profile=profile)
        case "deepseek":
            model = DeepSeekChatModel(name, provider=DeepSeekProvider(**access), profile=profile)
        case "ollama":
            model = OllamaModel(name, provider=OllamaProvider(**access), profile=profile)
        case "github-copilot":
            model = GitHubCopilotModel(name, provider=GitHubCopilotProvider(**access), profile=profile)
        case "azure":
            client = openai.AsyncAzureOpenAI(base_url=endpoint.base_url, http_client=http)  # type: ignore[arg-type]
            model = OpenAIChatModel(name, provider=AzureProvider(openai_client=client), profile=profile)
        case _ if endpoint.wire == "responses":
            model = OpenAIResponsesModel(name, provider=OpenAIProvider(**access), profile=ASKS_FOR_SCHEMAS)
        case _:
            model = OpenAIChatModel(name, provider=OpenAIProvider(**access), profile=profile)
    model.client.max_retries = 0
    return model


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
        for binary in Path(package.origin).parent.glob("_bundled/claude*"):
            return binary
    raise ImportError("claude-agent-sdk, with its own Claude Code, is not installed")


def not_set_up(endpoint: Endpoint, error: Exception) -> CannotEvaluate:
    said = without_logins(redact(str(error)))[:500].rstrip(".")
    if endpoint.provider in EXTRAS:
        remedy = f"Install aces-ci with its `{EXTRAS[endpoint.provider]}` extra, and set the variables that it reads."
    else:
        remedy = "Check its name, `base-url` and the variables that its provider reads."
    return CannotEvaluate(f"{endpoint.name} is not set up: {said}. {remedy}")
