"""Vally: `stimuli`, whose `graders` keep their arguments under `config`."""

from aces_ci.evals.check_types import TEXT_KEYS
from aces_ci.evals.fields import Fields, first_text, without
from aces_ci.evals.formats.base import Format, WrittenCase

# Its `output-matches` does heed case.
IGNORE_CASE = ("output-contains", "output-not-contains")
RUBRIC_JUDGES = ("prompt", "pairwise")


class Vally(Format):
    case_lists = ("stimuli",)
    optional_check_keys = ("graders",)
    setup_keys = ("environment", "agent_environment")

    def translate_case(self, case: WrittenCase) -> Fields:
        """Drops the `prompt` of a stimulus that has `turns`, which are the whole conversation."""
        if "stimuli" in case.location and case.fields.get("turns"):
            return without(case.fields, "prompt")
        return case.fields

    def translate_check(self, check: Fields, case: WrittenCase) -> list[Fields]:
        if "type" not in check:
            return [check]
        config = check.get("config")
        if isinstance(config, dict):
            check = {"text": config.get("prompt")} | config | check
            if check["type"] in IGNORE_CASE and "ignore_case" not in check:
                check = {"case_sensitive": False} | check
        # Bare, these only say that a judge reads the rubric.
        if check["type"] in RUBRIC_JUDGES and not first_text(check, *TEXT_KEYS, "value"):
            return []
        return [check]
