"""Reports to render."""

import numpy as np

from aces_ci import decide
from aces_ci.atif import Trajectory
from aces_ci.gate.report import conclude_report
from aces_ci.results import archive
from aces_ci.results import report as r
from aces_ci.results import trial as t

HOSTILE = (
    "@octocat #12 GH-3 a|b|c\\|d <img src=x> <script>alert(1)</script> [x](https://example.com) ![i](x) www.example.com"
    " me@example.com </details></code> <!-- aces-ci ledger --> `<!-- @team|x -->` ``` :tada: $x$ **b**\n\n# Heading\n"
    "::error::x ##[error]y \x1b[2J \x00 \u202e \ufffe ]]>"
)


def case(name, with_skill, baseline, **fields):
    """A score of None is a lost trial."""
    trials = [
        trial(name, arm, number, score)
        for arm, scores in (("with_skill", with_skill), ("baseline", baseline))
        for number, score in enumerate(scores, 1)
    ]
    lift = float(np.nanmean(np.array(with_skill, float) - np.array(baseline, float)))
    fields = {"prompt": f"What is the limit for {name}?", "activation": "expected", **fields}
    return r.CaseResult(id=name, lift=lift, trials=trials, **fields)


def trial(name, arm, number, score):
    if score is None:
        return r.TrialSummary(arm=arm, round=number, lost="The provider answered 503.")
    reason = "The answer gives the limit from the policy." if score else "The answer guesses a limit."
    grade = t.Grade(
        scores={"task": t.Score(value=score), "goal_accuracy": t.Score(value=score, evidence=[reason])},
        checks=[t.CheckResult(text="The answer contains 7431", passed=score > 0.5)],
        loaded_skills=["limits"] if arm == "with_skill" else [],
    )
    usage = t.Usage(calls=2, input_tokens=900, output_tokens=80)
    trial_id = f"{name.encode().hex()[:40]}-{arm}-{number}"
    return r.TrialSummary(arm=arm, round=number, id=trial_id, grade=grade, seconds=2.5, usage=usage)


def result(cases, **fields):
    def table(arm):
        return np.array(
            [[x.grade.scores["task"].value if x.grade else np.nan for x in c.trials if x.arm == arm] for c in cases]
        )

    with_skill, baseline = table("with_skill"), table("baseline")
    deltas, rounds = with_skill - baseline, with_skill.shape[1]
    decision = decide(deltas, max_rounds=rounds)
    means = np.nanmean(deltas, axis=1)
    lift = r.Lift(
        mean=decision.mean,
        low=decision.low,
        high=decision.high,
        with_skill=np.nanmean(with_skill),
        baseline=np.nanmean(baseline),
        across_cases=r.Interval(mean=means.mean(), low=means.min(), high=means.max()),
        wins=(means > 0).sum(),
        ties=(means == 0).sum(),
        losses=(means < 0).sum(),
    )
    defaults = {
        "agent": "builtin",
        "model": "openai/small",
        "judge": "openai/large",
        "verdict": decision.verdict,
        "blocks": decision.verdict != "pass",
        "rounds": rounds,
        "trials": r.TrialCounts(run=deltas.size * 2),
        "lift": dict.fromkeys(["task", "composite", *t.METRICS, "outcome"], lift),
        "pass_at_k": {"with_skill": 1, "baseline": 0.25},
        "per_trial": {
            "with_skill": r.ArmCost(tokens=1840, seconds=4.2, cost_usd=0.0123),
            "baseline": r.ArmCost(tokens=980, seconds=2.5, cost_usd=0.0061),
        },
        "spent": t.Usage(input_tokens=30_000, output_tokens=2000, cost_usd=0.31),
    }
    return r.LiveResult(cases=cases, **defaults | fields)


def steady(with_skill, baseline, cases=6, rounds=3, **fields):
    return result([case(f"case-{n}", [with_skill] * rounds, [baseline] * rounds) for n in range(cases)], **fields)


def with_an_undecided_check():
    """A result whose one trial met a check and could not be graded on another."""
    checks = [t.CheckResult(text="Gives the port", passed=True), t.CheckResult(text="The chart is red", passed=None)]
    graded = r.TrialSummary(arm="with_skill", round=1, grade=t.Grade(scores={}, checks=checks))
    cases = [r.CaseResult(id="chart", prompt="Draw it.", activation="expected", trials=[graded])]
    return steady(1, 0).model_copy(update={"cases": cases})


def skill(name, *live, **fields):
    worst = min(live, key=lambda each: ["error", "fail", "inconclusive", "pass"].index(each.verdict), default=None)
    defaults = {"path": f"skills/{name}", "scores": r.Scores(structure=92)}
    if worst:
        defaults |= {"verdict": worst.verdict, "blocks": worst.blocks}
    if any(each.blocks for each in fields.get("findings", [])):
        defaults |= {"verdict": "fail", "blocks": True}
    return r.SkillReport(name=name, live=list(live), **defaults | fields)


def finding(severity="error", **fields):
    defaults = {"rule": "broken-link", "file": "skills/a/SKILL.md", "line": 7, "message": "`notes.md` does not exist."}
    return r.Finding(severity=severity, **defaults | {"fix": "Add the file, or remove the link."} | fields)


def report(*skills, **fields):
    defaults = {"commit": "1a2b3c4" + "d" * 33, "created_at": "2027-01-02T10:30:00+00:00"}
    return conclude_report(r.Report(skills=list(skills), **defaults)).model_copy(update=fields)


def everything(text=None):
    """One skill of each kind. `text` takes the place of every piece of free text."""

    def say(usual):
        return text or usual

    diagnosis = r.Diagnosis(
        kind="never_found",
        detail=say("The skill was loaded in 0 of 3 trials."),
        advice=say("Name taxis in `description`."),
    )
    cases = [case(name, [1, 1, 1], [0, 0.5, 0]) for name in ("hotel", "meals", "flights", "gifts")]
    cases.append(case("mileage", [1, None, 1], [0, 0, 1], withheld=[say("SKILL.md")]))
    cases.append(
        case(
            say("taxi"),
            [0, 1, 0],
            [1, 1, 0],
            change=-0.5,
            diagnosis=diagnosis,
            unfair_checks=[say("Reads SKILL.md first")],
        )
    )
    helps = result(
        cases,
        model=say("openai/small"),
        judge=say("openai/large"),
        change=r.Lift(mean=0.04, low=-0.08, high=0.16, with_skill=0.89, baseline=0.85),
        trials=r.TrialCounts(
            run=24,
            reused=11,
            lost=1,
            lost_by_arm={"with_skill": 1},
            endings={"with_skill": {"finished": 17}, "baseline": {"out_of_turns": 3, "finished": 15}},
            oldest_reused_seconds=200_000,
        ),
        routing=r.Routing(
            recall=0.83,
            recall_interval=r.Interval(mean=0.83, low=0.6, high=0.95),
            false_trigger_rate=0,
            chosen_instead={say("travel"): 2},
            advice=text,
        ),
        notes=[text] if text else [],
    )
    rubric = [r.Criterion(name=say("Triggers"), score=5, reason=say("It is vague."), rewrite=say("Use for limits."))]
    earlier = r.Attempt(digest="old", commit="9" * 40, verdict="fail", blocks=True, lift=steady(0, 0).lift["task"])
    findings = [
        finding(
            rule=say("broken-link"),
            file=say("skills/notes/SKILL.md"),
            **({"message": text, "fix": text} if text else {}),
        ),
        finding("warning", new=False, rule="long-body"),
        finding("warning", suppressed=say("Known."), rule="pipe-to-shell"),
    ]
    return report(
        skill(
            say("limits"),
            helps,
            scores=r.Scores(structure=96, rubric=78, rubric_criteria=rubric, rubric_judge=say("openai/large")),
            earlier=[earlier],
            eval_changes=[say("The case `parking` was removed.")],
            moved_from=say("old/limits"),
        ),
        skill("harmful", steady(0.5, 1, reasons=[say("The lift is confidently below +0.05.")])),
        skill("placebo", steady(0.5, 0.5, reasons=[say("More rounds are unlikely to pass it.")])),
        skill(say("notes"), findings=findings),
        skill("waived", verdict="waived", waived_by=say("maintainer")),
        skill("draft", verdict="not_measured", reasons=[say("It has no evals. Run `aces-ci generate skills/draft`.")]),
        notes=[say("This pull request changes `.aces.yml`. The base commit's settings were used.")],
        base="5e6f7a8" + "b" * 33,
        spent=t.Usage(input_tokens=90_000, cost_usd=0.93),
    )


def save_trials(output, made, text=None, steps=1, files=None, diff=None):
    for summary in (x for s in made.skills for live in s.live for c in live.cases for x in c.trials if x.id):
        call = {"tool_call_id": "1", "function_name": text or "load_skill", "arguments": {"name": text or "limits"}}
        seen = {"results": [{"content": text or "# Limits\n\nA hotel night may cost up to 7431."}]}
        work = [{"source": "agent", "message": "", "tool_calls": [call], "observation": seen}] * steps
        said = [
            {"source": "user", "message": text or "What is the limit?"},
            *(work if summary.arm == "with_skill" else []),
            {"source": "agent", "message": text or f"The {summary.arm} answer."},
        ]
        trajectory = Trajectory(
            agent={"name": "builtin", "version": "1"}, steps=[{"step_id": n, **s} for n, s in enumerate(said, 1)]
        )
        archive.save(
            output,
            t.Trial(
                id=summary.id, finished_at=0, outcome=t.TrialOutput(trajectory=trajectory, files=files or {}, diff=diff)
            ),
        )
