"""What the comment and the terminal say of each kind of verdict, and of trials worth reading."""

import subprocess

import click
import pytest

from aces_ci.report import markdown, terminal
from aces_ci.results.report import CaseResult, Interval, Lift, LiveResult, Routing, TrialSummary
from aces_ci.results.trial import Grade
from tests.report.real_runs import edited, unnoticeably_edited
from tests.report.rendered import on_github, rows
from tests.report.samples import HOSTILE, case, report, result, skill, steady


def in_the_comment(made):
    return "".join(on_github(markdown.render(made)).itertext()).replace("\N{NO-BREAK SPACE}", " ")


def in_the_terminal(made):
    return click.unstyle(terminal.render(made)).replace("`", "")


in_both = pytest.mark.parametrize("said", [in_the_comment, in_the_terminal])


@pytest.fixture(scope="module")
def worse(tmp_path_factory):
    return edited(tmp_path_factory.mktemp("worse"), new=0.5, old=1)


@in_both
def test_an_edit_that_helps_less_than_before_is_called_worse(said, worse):
    text = said(worse)
    assert "Blocked: points is worse than before" in text
    assert "fail, worse than before" in text
    assert "See aces-ci show " in text


def test_the_comment_gives_such_an_edit_one_row_and_the_rule_that_it_broke(worse):
    text = markdown.render(worse)
    assert len(rows(on_github(text).find("table"))) == 2
    assert "An edit must be no worse than the previous version" in text
    assert "above the threshold" not in text


@in_both
def test_an_undecided_drop_is_not_called_an_inconclusive_lift(said):
    drop = Lift(mean=-0.2, low=-0.45, high=0.05, with_skill=0.8, baseline=1)
    made = report(skill("a", steady(0.8, 0, verdict="inconclusive", blocks=True, answers_for="change", change=drop)))
    assert "Blocked: a may be worse than before" in said(made)


@in_both
def test_a_change_that_no_agent_can_notice_says_so(said, tmp_path):
    text = said(unnoticeably_edited(tmp_path))
    assert "Nothing blocks: 1 skill has no change that an agent can notice" in text
    assert "it needs no live run" in text


def test_a_run_that_only_tests_triggers_shows_their_rates_unfolded():
    routing = Routing(recall=0.9, recall_interval=Interval(mean=0.9, low=0.7, high=0.98))
    triggers = LiveResult(agent="builtin", model="m", verdict="not_measured", blocks=False, routing=routing)
    text = markdown.render(report(skill("a", verdict="not_measured").model_copy(update={"live": [triggers]})))
    assert "Nothing blocks: 1 skill had only its triggers tested" in text
    assert "Loaded in 90% of the trials that need it (70% to 98%)." in text.split("<details>")[0]


@in_both
@pytest.mark.parametrize("verdict", ["pass", "error"])
def test_lost_and_failed_trials_name_the_command_that_shows_them(said, verdict):
    cases = [case("fine", [1, 1], [0, 0]), case("lost one", [1, 1], [0, None]), case("shaky", [1, 0], [0, 0])]
    text = said(report(skill("limits", result(cases, verdict=verdict), path="skills/a")))
    assert "lost one: 1 trial lost: The provider answered 503. See aces-ci show skills/a 'lost one'" in text
    assert "shaky: Failed 1 of 2 trials with the skill. See aces-ci show skills/a shaky" in text
    assert "show skills/a fine" not in text


@in_both
@pytest.mark.parametrize(("activation", "words"), [("expected", "Not loaded in 2"), ("forbidden", "Loaded in 1")])
def test_a_prompt_on_which_the_agent_chose_wrongly_is_named(said, activation, words):
    grades = [Grade(scores={}, loaded_skills=loaded) for loaded in (["a"], ["b"], [])]
    trials = [TrialSummary(arm="with_skill", round=n, grade=grade) for n, grade in enumerate(grades, 1)]
    prompt = CaseResult(id="p", prompt="Hm.", activation=activation, trials=trials)
    text = said(report(skill("a", steady(1, 0).model_copy(update={"cases": [prompt]}))))
    assert f"p: {words} of 3 trials. See aces-ci show skills/a p" in text


@pytest.mark.parametrize("name", ["it's $HOME; *", "`echo x`", "a  b", "报告 <!-- | -->", HOSTILE[:90]])
def test_a_shell_reads_the_command_as_it_was_meant(name):
    made = report(skill("my skill", result([case(name, [0, 0], [1, 1])])))
    [command] = [span.text for span in on_github(markdown.render(made)).iter("code") if "aces-ci show" in span.text]
    assert f"`{command}`" in click.unstyle(terminal.render(made))
    echo = command.replace("aces-ci show", r"printf '%s\n'", 1)
    assert subprocess.check_output(["bash", "-c", echo], text=True) == f"skills/my skill\n{name}\n"


def test_a_case_that_looks_like_a_flag_is_still_an_argument():
    made = report(skill("a", result([case("--steps", [0, 0], [1, 1])])))
    assert "aces-ci show -- skills/a --steps" in in_the_terminal(made)
