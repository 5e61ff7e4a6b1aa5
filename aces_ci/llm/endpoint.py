"""Which server a model name means, and the key for it."""

import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.redaction import conceal
from aces_ci.settings import Settings

Dialect = Literal["openai", "anthropic"]


class Provider(NamedTuple):
    dialect: Dialect
    key_variable: str | None = None
    """None for a cloud whose own SDK finds the credentials."""
    url_variable: str | None = None
    url: str | None = None
    default_model: str | None = None


PROVIDERS = {
    "anthropic": Provider(
        "anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "claude-sonnet-4-6"
    ),
    "openai": Provider("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "gpt-5.5"),
    "azure": Provider("openai"),
    "bedrock": Provider("anthropic"),
    "vertex": Provider("anthropic"),
}
NO_KEY = "Set OPENAI_API_KEY or ANTHROPIC_API_KEY; in a workflow, pass it from a secret under `env:`."


class NoKey(CannotEvaluate):
    """A server of the user's own wants a key and this run has none, as on a fork."""


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model_id: str
    base_url: str | None
    """As each provider's SDK takes it: OpenAI's ends in `/v1`, and Anthropic's does not."""
    key: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model_id}"

    @property
    def dialect(self) -> Dialect:
        return PROVIDERS[self.provider].dialect

    @property
    def lacks_its_key(self) -> bool:
        return bool(PROVIDERS[self.provider].key_variable) and not self.key

    def base_url_at(self, server: str) -> str:
        """The `base_url` that leads its SDK to another server, such as the gateway."""
        return f"{server}/v1" if self.dialect == "openai" else server

    @property
    def auth_headers(self) -> dict[str, str]:
        if not self.key:
            return {}
        return {"x-api-key": self.key} if self.dialect == "anthropic" else {"authorization": f"Bearer {self.key}"}


def model_names(settings: Settings) -> list[str]:
    """The configured models, or else the default one of each provider that has a key."""
    for name in filter(None, [*settings.model, settings.judge]):
        provider, _, model_id = name.partition("/")
        if provider not in PROVIDERS or not model_id:
            raise UsageError(f"Model '{name}' has no known provider: write openai/NAME or anthropic/NAME.")
    if settings.model:
        return settings.model
    if settings.base_url and not settings.judge:
        raise UsageError("`base-url` needs a `model`, such as openai/NAME, to say what the server speaks.")
    return [
        f"{name}/{provider.default_model}"
        for name, provider in PROVIDERS.items()
        if provider.key_variable and os.environ.get(provider.key_variable)
    ]


def endpoint_for(name: str, settings: Settings, base_url: str | None = None) -> Endpoint:
    provider_name, _, model_id = name.partition("/")
    provider = PROVIDERS[provider_name]
    key_variable = provider.key_variable
    if (settings.model or [settings.judge or name])[0].startswith(f"{provider_name}/"):
        base_url = base_url or settings.base_url
        key_variable = settings.api_key_env or key_variable
    base_url = base_url or os.environ.get(provider.url_variable or "") or None
    if base_url and not base_url.startswith(("http://", "https://")):
        raise UsageError("`base-url` must start with http:// or https://.")
    key = conceal(os.environ.get(key_variable or "", "").strip())
    # A server of the user's own may need no key.
    if key_variable and not key and not base_url:
        raise CannotEvaluate(f"{name} needs a key. Set {key_variable}; in a workflow, pass it from a secret in `env:`.")
    return Endpoint(provider_name, model_id, base_url.rstrip("/") if base_url else provider.url, key)


def judge_endpoint(settings: Settings) -> Endpoint:
    names = model_names(settings)
    if not (settings.judge or names):
        raise CannotEvaluate(f"There is no model key. {NO_KEY}")
    return endpoint_for(settings.judge or names[0], settings, settings.judge_base_url)
