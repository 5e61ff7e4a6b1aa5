"""The skill validator of dotnet/skills: `scenarios` in an `eval.yaml`."""

import posixpath

from aces_ci.evals.check_types import normal
from aces_ci.evals.fields import Fields, as_flag
from aces_ci.evals.formats.base import Format, WrittenCase
from aces_ci.evals.suite_files import names_in
from aces_ci.skills.skill import Skill

IGNORE_CASE = ("output_contains", "output_not_contains", "output_matches", "output_not_matches")


class Dotnet(Format):
    file_names = ("eval.yaml", "eval.yml")
    case_lists = ("scenarios",)
    check_keys = ("rubric",)
    setup_keys = ("setup",)
    trigger_keys = ("expect_activation",)

    def translate_check(self, check: Fields, case: WrittenCase) -> list[Fields]:
        spelled = str(check.get("type"))
        if normal(spelled) == "exit_success":
            return [{"type": "regex", "value": r"\S", "text": "Gives an answer"}]
        if spelled in IGNORE_CASE and "scenarios" in case.location and "ignore_case" not in check:
            return [{"case_sensitive": False} | check]
        return [check]

    def implied_files(self, case: WrittenCase, skill: Skill) -> list[Fields] | None:
        setup = case.fields.get("setup")
        if not isinstance(setup, dict) or not as_flag(setup.get("copy_test_files")):
            return None
        folder = posixpath.dirname(case.file)
        from_skill = posixpath.relpath(f"/{folder}", f"/{skill.location}")
        return [{"source": f"{from_skill}/{name}", "path": name} for name in names_in(folder, skill)]
