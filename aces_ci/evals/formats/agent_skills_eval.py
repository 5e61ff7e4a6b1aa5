"""agent-skills-eval: the agentskills.io format, with tools and request parameters."""

from dataclasses import dataclass
from typing import Any

from aces_ci.evals.fields import Fields, list_field, object_field, text_field
from aces_ci.evals.formats.base import Format, WrittenCase
from aces_ci.llm.gateway.screening import reaching_params
from aces_ci.llm.model import Tool


class AgentSkillsEval(Format):
    check_keys = ("tool_assertions",)
    other_keys = ("tools", "tool_choice", "params")


@dataclass(frozen=True)
class ModelOptions:
    tools: tuple[Tool, ...]
    tool_choice: str | None
    params: Fields
    judge_params: Fields


def read_model_options(case: WrittenCase) -> ModelOptions:
    """Applies the file's `defaults`: a case's tools replace them, and its parameters add to them."""
    defaults = object_field(case.header, "defaults")
    tools = list_field(case.fields, "tools")
    if tools is None:
        tools = list_field(defaults, "tools") or []
    return ModelOptions(
        # A bare name is a harness's own tool, in other formats.
        tools=tuple(_tool(tool) for tool in tools if not isinstance(tool, str)),
        tool_choice=_tool_choice(case.fields.get("tool_choice")),
        params=_params(object_field(defaults, "target")) | _params(case.fields),
        judge_params=_params(object_field(defaults, "judge")),
    )


def _params(holder: Fields) -> Fields:
    """Reads request fields. A suite is untrusted, so it may only tune the reply."""
    params = object_field(holder, "params")
    if refused := reaching_params(params):
        raise ValueError(
            f"`params` may not set {', '.join(refused)}: it would have the provider act or use another model. "
            "Put it in `model-params` or `judge-params` in .aces.yml"
        )
    return params


def _tool(written: Any) -> Tool:
    function = written.get("function", written) if isinstance(written, dict) else None
    if not isinstance(function, dict) or not (name := text_field(function, "name")):
        raise ValueError('write each of `tools` as {"type": "function", "function": {"name": "..."}}')
    description = text_field(function, "description") or ""
    parameters = object_field(function, "parameters", "input_schema")
    return Tool(name, description, parameters) if parameters else Tool(name, description)


def _tool_choice(written: Any) -> str | None:
    choice = _tool(written).name if isinstance(written, dict) else written
    if not isinstance(choice, str | None):
        raise ValueError("`tool_choice` must be auto, none, required, or a function")
    return choice
