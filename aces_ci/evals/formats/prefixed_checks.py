"""Checks that are written as `TYPE:VALUE` among sentences, such as `response_contains:7431`."""

from typing import Any

from aces_ci.evals.fields import Fields
from aces_ci.evals.formats.base import GIVES_AN_ANSWER, Format, LeftOut, WrittenCase

KEYS = ("assertions", "expectations", "expected_behavior", "checks")
SAME_AS = {"response_contains": "contains", "response_not_contains": "not_contains", "artifact_exists": "file_exists"}
ONLY_THERE = ("exit_status", "environment_state", "activation_evidence_contains")


class PrefixedChecks(Format):
    def translate_case(self, case: WrittenCase) -> Fields:
        fields = dict(case.fields)
        for key in KEYS:
            if isinstance(written := fields.get(key), list):
                fields[key] = [_typed(check) for check in written if not _expects_loading(check, case)]
                if len(fields[key]) < len(written):
                    fields.setdefault("should_trigger", True)
        return fields


def _split(check: Any) -> tuple[str, str]:
    if not isinstance(check, str) or ":" not in check:
        return "", ""
    prefix, _, value = check.partition(":")
    return prefix.strip().lower(), value.strip()


def _expects_loading(check: Any, case: WrittenCase) -> bool:
    prefix, value = _split(check)
    return prefix == "activation_evidence_contains" and (value in case.own_names or value.endswith("SKILL.md"))


def _typed(check: Any) -> Any:
    prefix, value = _split(check)
    if prefix in SAME_AS:
        return {"type": SAME_AS[prefix], "value": value}
    if prefix == "tool_event_count_gte":
        return {"type": "tool-call-count", "min": value}
    if (prefix, value.lower()) == ("exit_status", "completed"):
        return GIVES_AN_ANSWER
    if prefix in ONLY_THERE:
        return LeftOut(f"only its own runner can decide `{check}`")
    return check
