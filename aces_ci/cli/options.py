"""Flags that several commands share, made from the fields of `Settings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from aces_ci.files import make_ignored_folder
from aces_ci.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_OUTPUT = Path(".aces/output")
SELECTION = ("include", "exclude")
JUDGE = ("model", "judge", "base_url", "judge_base_url", "api_key_env", "judge_api_key_env")
SCAN = ("strict", "min_structure_score", "rubric", "min_rubric_score")
STORAGE = ("output", "cache_dir")
LIVE = (
    *("agent", "agent_command", "environment", "sandbox_key_env", "lift_threshold", "max_rounds"),
    *("max_trials", "max_minutes", "max_tokens", "max_cost", "concurrency", "max_turns", "trial_timeout"),
    *("model_timeout", "model_retries", "image", "build_network", "workspace_mode", "support", "decoys", "evals"),
)

base_option = click.option(
    "--base", metavar="REF", help="The branch or commit to compare with. [default: the default branch]"
)
format_option = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", help="`json` prints JSON alone on stdout."
)


def spending_options(command: F) -> F:
    command = click.option("--dry-run", is_flag=True, help="Estimate the cost of the live run, and stop.")(command)
    return click.option("--fresh", is_flag=True, help="Reuse no stored trial, to see how a model does today.")(command)


def setting_options(*names: str) -> Callable[[F], F]:
    """The command receives them as keyword arguments, to hand to `load_settings`."""

    def decorate(command: F) -> F:
        for name in reversed(names):
            field = Settings.model_fields[name]
            flag = f"--{name.replace('_', '-')}"
            default = ", ".join(field.default) if isinstance(field.default, list) else field.default
            described = f"{field.description}" + (f" [default: {default}]" if default else "")
            if field.annotation is bool:
                option = click.option(f"{flag}/--no-{flag[2:]}", default=None, help=described)
            elif get_origin(field.annotation) is Literal:
                option = click.option(flag, type=click.Choice(get_args(field.annotation)), help=described)
            else:
                option = click.option(flag, multiple=isinstance(field.default, list), metavar="VALUE", help=described)
            command = option(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Click passes a repeatable flag as a tuple, which is empty when the flag is absent."""
    return {name: ",".join(value) or None if isinstance(value, tuple) else value for name, value in flags.items()}


def load_settings(flags: dict[str, Any]) -> Settings:
    """Flags over the working directory's `.aces.yml`."""
    return Settings.from_working_directory(given(flags))


def with_output(settings: Settings) -> Settings:
    """A live run always keeps its trajectories, since they were paid for."""
    if settings.output:
        return settings
    make_ignored_folder(DEFAULT_OUTPUT)
    return settings.with_flags(output=DEFAULT_OUTPUT)
