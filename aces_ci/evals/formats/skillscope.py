"""AMD's skillscope: `evaluations`, each labelled with `skill_should_trigger`."""

from typing import Any

from aces_ci.evals.fields import Fields, as_flag, as_list, without
from aces_ci.evals.formats.base import Format, LeftOut, WrittenCase


class Skillscope(Format):
    case_lists = ("evaluations",)
    optional_check_keys = ("unexpected_behavior", "files_exist", "logs_contain")
    trigger_keys = ("skill_should_trigger",)

    def translate_case(self, case: WrittenCase) -> Fields:
        """Reads a name in `skill_should_trigger` as the expected skill, which is how other runners write it."""
        label = case.fields.get("skill_should_trigger")
        if isinstance(label, str) and as_flag(label) is None:
            return {"expected_skill": label} | without(case.fields, "skill_should_trigger")
        return case.fields

    def list_checks(self, key: str, value: Any) -> Any:
        if key == "unexpected_behavior":
            return [{"text": sentence, "negate": True} for sentence in as_list(value)]
        if key == "files_exist":
            return [{"type": "file_exists", "path": f"**/{path}"} for path in as_list(value)]
        return [LeftOut(f"only skillscope can look for {text!r} in its log") for text in as_list(value)]
