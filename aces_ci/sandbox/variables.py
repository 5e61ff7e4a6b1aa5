"""Fills `${NAME}` in a skill's environment, from the secrets that the base commit grants and from nothing else."""

import os
import re
from typing import Any

from aces_ci.errors import CannotEvaluate
from aces_ci.llm.endpoint import credential_variables
from aces_ci.redaction import conceal
from aces_ci.settings import SETTINGS_FILE, ModelSettings, Settings

TEMPLATE = re.compile(r"\$\{(?P<name>\w+)(?::?-(?P<default>[^}]*))?\}")
OUR_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "INPUT_GITHUB-TOKEN", "ACTIONS_RUNTIME_TOKEN")
OUR_PREFIXES = ("INPUT_", "ACTIONS_")
CLOUD_PREFIXES = {"azure": "AZURE_", "bedrock": "AWS_", "vertex": "GOOGLE_"}


def expand(value: Any, settings: Settings) -> Any:
    """Fills the templates in a string, or in the strings inside lists and mappings."""
    if isinstance(value, str):
        return TEMPLATE.sub(lambda found: _secret(found["name"], found["default"], settings), value)
    if isinstance(value, dict):
        return {key: expand(item, settings) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [expand(item, settings) for item in value]
    return value


def _secret(name: str, default: str | None, settings: Settings) -> str:
    value = os.environ.get(name, "") if name in settings.secrets else ""
    if not value and default is not None:
        return default
    if _is_ours(name, value, settings):
        raise CannotEvaluate(
            f"The evals ask for {name}, but model keys and the GitHub token never enter a sandbox. "
            "Give the skill a test credential of its own, under another name."
        )
    if name not in settings.secrets:
        raise CannotEvaluate(
            f"The evals ask for {name}, which is not granted. Add it to `secrets` in the base branch's {SETTINGS_FILE}."
        )
    if not value:
        raise CannotEvaluate(f"The evals ask for {name}, which is not set. In a workflow, pass it under `env:`.")
    return conceal(value)


def _is_ours(name: str, value: str, settings: Settings) -> bool:
    """Tells whether a variable is one of our own credentials, by its name or its value."""
    names = [*OUR_VARIABLES, *credential_variables(settings)]
    if settings.sandbox_key_env:
        names.append(settings.sandbox_key_env)
    if name in names or name.startswith((*OUR_PREFIXES, *_cloud_prefixes(settings))):
        return True
    return value.strip() in {os.environ.get(each, "").strip() for each in names} - {""}


def _cloud_prefixes(settings: ModelSettings) -> list[str]:
    models = [*settings.model, settings.judge or ""]
    return [prefix for cloud, prefix in CLOUD_PREFIXES.items() if any(each.startswith(f"{cloud}/") for each in models)]
