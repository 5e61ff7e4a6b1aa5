"""`aces-ci cases`: a skill's cases, as understood."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from aces_ci.cli.options import format_option, load_settings, setting_options
from aces_ci.evals.case import Case, Suite
from aces_ci.evals.loading import load_suite
from aces_ci.report.escape import terminal
from aces_ci.skills.discovery import load_skill

ACTIVATION = {"expected": "should load the skill", "forbidden": "negative control", "unlabelled": "unlabelled"}


@click.command("cases")
@click.argument("path", metavar="SKILL", type=click.Path(path_type=Path))
@format_option
@setting_options("evals")
def command(path: Path, form: str, **flags: Any) -> int:
    """Show a skill's cases, as understood."""
    settings = load_settings(flags)
    skill = load_skill(path, settings)
    suite = load_suite(skill, settings.for_skill(skill.path))
    if suite is None:
        advice = f"Write some with `aces-ci generate {skill.path}`, or name their folder with `--evals`."
        click.echo(terminal(f"{skill.path} has no evals. {advice}"), err=form == "json")
    if form == "json":
        click.echo(json.dumps(_as_json(suite) if suite else {"file": None, "cases": []}, indent=1))
    elif suite:
        click.echo("\n".join("  " * depth + terminal(line) for depth, line in _lines(suite)))
    return 0


def _problem(case: Case, suite: Suite) -> str | None:
    """Why the case adds nothing to the `task` lift, if that needs the author's attention."""
    if case.draft:
        return "It is a draft, so it is not run. Finish it, then remove `draft`."
    if case.missing:
        return "It cannot run without its inputs. Add them to the repository, where git does not ignore them."
    if not (case.gradable or suite.grader or case.activation == "forbidden"):
        routing = " It measures only whether the skill loads." if case.activation == "expected" else ""
        return f"It has nothing to grade that both arms could earn.{routing} Add a reference or a check on the outcome."
    return None


def _as_json(suite: Suite) -> dict[str, Any]:
    cases = [
        {
            "id": case.id,
            "prompt": case.prompt,
            "reference": case.reference,
            "reference_fair": case.reference_fair,
            "checks": [vars(check) for check in case.checks],
            "files": list(case.inputs),
            "withheld": case.withheld,
            "missing": case.missing,
            "activation": case.activation,
            "expected_skill": case.expected_skill,
            "expected_script": case.expected_script,
            "tools": [tool.name for tool in case.tools],
            "harbor_task": case.harbor_task and case.harbor_task.name,
            "draft": case.draft,
            "gradable": case.gradable or bool(suite.grader and not case.draft),
            "problem": _problem(case, suite),
            "ignored_fields": case.ignored_fields,
        }
        for case in suite.cases
    ]
    return {
        "file": suite.file,
        "cases": cases,
        "grader": suite.grader and {"script": suite.grader.script, "mode": suite.grader.mode},
        "settings": suite.settings,
        "ignored_fields": suite.ignored_fields,
        "warnings": suite.warnings,
    }


def _lines(suite: Suite) -> Iterator[tuple[int, str]]:
    for case in suite.cases:
        yield 0, f"Case {case.id} ({ACTIVATION[case.activation]})"
        yield 1, f"Prompt: {case.prompt}"
        if case.reference:
            yield 1, f"Reference{'' if case.reference_fair else ' (unfair)'}: {case.reference}"
        for check in case.checks:
            fairness = ("fair" if check.fair else "unfair") + ("" if check.fair_override is None else " by override")
            yield 1, f"Check ({check.type}, {fairness}): {check.text}"
        lists = {
            "Inputs": case.inputs,
            "Withheld from every arm": case.withheld,
            "Missing inputs": case.missing,
            "Tools": [tool.name for tool in case.tools],
            "Harbor task": [case.harbor_task.name] if case.harbor_task else [],
            "Ignored fields": case.ignored_fields,
        }
        yield from ((1, f"{label}: {', '.join(names)}") for label, names in lists.items() if names)
        if problem := _problem(case, suite):
            yield 1, f"Warning: {problem}"
        yield 0, ""
    checks = [check for case in suite.cases for check in case.checks]
    unfair = sum(not check.fair for check in checks)
    yield 0, f"{suite.file}: cases: {len(suite.cases)}, checks: {len(checks)}, unfair checks: {unfair}"
    if unfair:
        yield 1, 'Only the with-skill arm could pass an unfair check, so it stays out of `task`. Override with "fair".'
    if idle := [case.id for case in suite.cases if _problem(case, suite)]:
        yield 1, f"Not counted in `task`: {', '.join(idle)}"
    if suite.grader:
        yield 1, f"Custom grader: {suite.grader.script} ({suite.grader.mode})"
    if suite.ignored_fields:
        yield 1, f"Ignored fields: {', '.join(suite.ignored_fields)}"
    yield from ((1, f"Warning: {warning}") for warning in suite.warnings)
