"""The format of the agentskills.io guide. skill-creator writes it too, with `expectations` for `assertions`."""

from aces_ci.evals.formats.base import Format


class AgentSkills(Format):
    prompt_keys = ("prompt",)
    reference_keys = ("expected_output",)
    check_keys = ("assertions", "expectations")
