"""The Report as agent-skills-eval lays out its artifacts, for the scripts and dashboards that read them."""

import json
import re
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

from aces_ci.atif import text_of
from aces_ci.errors import UsageError
from aces_ci.evals.typed_checks import tool_calls
from aces_ci.files import write_atomically
from aces_ci.results.report import LiveResult, Report, TrialSummary
from aces_ci.results.trial import Grade, TrialOutput
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.trials import archive

Layout = Literal["iteration", "flat"]
MODES = {"with_skill": "with_skill", "baseline": "without_skill"}


def write_layout(
    report: Report, workspace: Path, layout: Layout, output: Path | None, case_names: Mapping[tuple[str, str], str]
) -> Path:
    """`output` holds the run's trials, and `case_names` is by skill path and case id. Returns the run's folder."""
    top = workspace if layout == "flat" else _next_iteration(workspace)
    results = [(skill, result) for skill in report.skills for result in skill.live]
    taken = {"report"}
    for skill, result in results:
        variant = [result.agent, result.model, result.workspace] if len(skill.live) > 1 else []
        slug = _unique("-".join(map(_slug, [skill.name, *variant])), taken)
        folder = top if layout == "iteration" and len(results) == 1 else top / slug
        _clear(folder)
        meta = {
            "name": skill.name,
            "slug": slug,
            "relPath": skill.path,
            "target": result.model.partition("/")[2] or result.model,
            "judge": result.judge and (result.judge.partition("/")[2] or result.judge),
            "modes": list(MODES.values()),
            "generated_at": report.created_at,
            "verdict": result.verdict,
        }
        _write(folder / "meta.json", meta)
        _write(folder / "benchmark.json", _benchmark(result))
        cases: set[str] = set()
        for case in result.cases:
            name = _slug(case_names.get((skill.path, case.id), ""), case.id).removeprefix("eval-")
            _write_case(folder / _unique(f"eval-{name}", cases), case.trials, output)
    return top


def _next_iteration(workspace: Path) -> Path:
    numbers = [
        int(m[1]) for path in workspace.glob("iteration-*") if (m := re.fullmatch(r"iteration-(\d+)", path.name))
    ]
    folder = workspace / f"iteration-{max(numbers, default=0) + 1}"
    folder.mkdir(parents=True)
    return folder


def _slug(*names: str) -> str:
    """Of the first name that has Latin letters or digits."""
    return next(filter(None, (re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:64] for name in names)), "item")


def _unique(name: str, taken: set[str]) -> str:
    name = next(n for number in count(1) if (n := name if number == 1 else f"{name}-{number}") not in taken)
    taken.add(name)
    return name


def _clear(folder: Path) -> None:
    """Removes an earlier run's cases, and refuses a folder that holds anything else's."""
    held = {path.name for path in folder.glob("*")}
    if folder.is_symlink() or SKILL_FILE in held or (held and "meta.json" not in held):
        raise UsageError(f"{folder}: this folder is not an earlier run's, so it was left alone. Change `--workspace`.")
    for case in folder.glob("eval-*/"):
        if any((case / mode).is_dir() for mode in MODES.values()):
            shutil.rmtree(case)


def _write(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def _write_case(folder: Path, trials: list[TrialSummary], output: Path | None) -> None:
    for arm, mode in MODES.items():
        graded = sorted((trial for trial in trials if trial.arm == arm and trial.grade), key=lambda trial: trial.round)
        for trial in graded:
            place = folder / mode if trial is graded[0] else folder / mode / f"round-{trial.round}"
            _write(place / "grading.json", _grading(trial.grade))
            _write(
                place / "timing.json", {"total_tokens": trial.usage.tokens, "duration_ms": round(trial.seconds * 1000)}
            )
            if stored := output and trial.id and archive.load(output, trial.id):
                _write_outcome(place, stored.outcome)


def _write_outcome(folder: Path, outcome: TrialOutput) -> None:
    trajectory = outcome.trajectory
    for name in ("response.txt", "output.txt"):
        write_atomically(folder / "outputs" / name, trajectory.answer)
    first = {step.source: text_of(step.message) for step in reversed(trajectory.steps)}
    _write(folder / "prompts.json", {source: first[source] for source in ("system", "user") if source in first})
    calls = [
        {
            "id": call.tool_call_id,
            "type": "function",
            "function": {"name": call.function_name, "arguments": json.dumps(call.arguments)},
            "parsedArguments": call.arguments,
        }
        for call in tool_calls(trajectory)
    ]
    if calls:
        _write(folder / "tool_calls.json", calls)


def _grading(grade: Grade | None) -> dict[str, Any]:
    results = [{"text": c.text, "passed": c.passed, "evidence": c.reason} for c in grade.checks] if grade else []
    if grade and not results and (goal := grade.scores.get("goal_accuracy")):
        results = [
            {"text": "Meets the expected output", "passed": goal.value == 1, "evidence": " ".join(goal.evidence)}
        ]
    total, passed = len(results), sum(result["passed"] is True for result in results)
    summary = {
        "passed": passed,
        "failed": total - passed,
        "total": total,
        "pass_rate": passed / total if total else None,
    }
    return {"assertion_results": results, "summary": summary}


def _benchmark(result: LiveResult) -> dict[str, Any]:
    """Over every round's complete pairs. What was not measured is null, never 0 or 1."""
    paired: list[TrialSummary] = []
    for case in result.cases:
        graded = {(trial.arm, trial.round): trial for trial in case.trials if trial.grade and trial.arm in MODES}
        paired += [trial for trial in graded.values() if all((arm, trial.round) in graded for arm in MODES)]
    summary: dict[str, Any] = {}
    for arm, mode in MODES.items():
        trials = [trial for trial in paired if trial.arm == arm]
        summary[mode] = {
            "pass_rate": _spread([_grading(trial.grade)["summary"]["pass_rate"] for trial in trials]),
            "time_seconds": _spread([trial.seconds for trial in trials]),
            "tokens": _spread([trial.usage.tokens for trial in trials]),
        }
    means = {name: [summary[mode][name]["mean"] for mode in MODES.values()] for name in summary["with_skill"]}
    summary["delta"] = {name: None if None in pair else round(pair[0] - pair[1], 6) for name, pair in means.items()}
    return {"run_summary": summary}


def _spread(values: list[float | None]) -> dict[str, float | None]:
    known = [value for value in values if value is not None]
    return {"mean": round(fmean(known), 6) if known else None, "stddev": round(pstdev(known), 6) if known else None}
