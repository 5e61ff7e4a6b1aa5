"""The `command` agent, beyond the conformance suite."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.agents.harnesses.command import from_text
from aces_ci.agents.harnesses.log import Log
from aces_ci.errors import CannotEvaluate, TrialLost, UsageError
from aces_ci.results.trial import Usage
from tests.support.agents import SMALL_CLI, Moves, bundle, commands, run_trial

DOCS = (Path(__file__).parents[2] / "docs/agents.md").read_text()
WITHOUT_ATIF = f'{SMALL_CLI}\nrm "$ACES_TRAJECTORY_FILE"\n'


def run(command, prompt="Go.", **more):
    return run_trial("command", Moves("Done."), prompt, settings={"agent_command": command}, **more)


def converted(stdout, stderr=""):
    log = Log("openai/m")
    log.user("Go.")
    return from_text(log, stdout, stderr, Usage())


def test_a_plain_log_gives_commands_and_an_answer_and_says_that_they_are_guesses():
    trajectory = converted("\x1b[1m$ cat a.txt\x1b[0m\r\nsecret\r\n\r\nIt is 7.\r\n", "starting\n$ ls\na.txt\n")
    assert {name: result.content for name, result in commands(trajectory).items()} == {
        "ls": "a.txt",
        "cat a.txt": "secret",
    }
    assert trajectory.answer == "It is 7."
    assert trajectory.extra == {"converted_from": "text"}
    assert "guessed" in trajectory.notes


def test_a_command_shown_in_the_answer_stays_in_it():
    answer = "Run this:\n```\n$ make all\n```\nThen wait."
    assert converted(answer).answer == answer
    assert commands(converted(answer)) == {}


def test_stderr_is_never_the_answer():
    assert converted("", "The skill says 7.").answer == ""


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["$ ", "```", "\n", "\r\n", " ", "\x1b[0m", "word"])).map("".join))
def test_conversion_loses_no_text(text):
    assert converted(text).to_json().count("word") == text.count("word")


@pytest.mark.docker
def test_the_documented_variables_are_the_ones_given():
    output = run(WITHOUT_ATIF + 'env | cut -d= -f1 | grep -E "^(ACES|OPENAI)_"; cat - "$ACES_PROMPT_FILE"', "Hi.")
    *names, prompts = output.trajectory.answer.splitlines()
    assert set(names) == set(re.findall(r"^\| `((?:ACES|OPENAI)_\w+)`", DOCS, re.MULTILINE))
    assert prompts == "Hi.Hi."
    assert output.usage.calls == 1


@pytest.mark.docker
@pytest.mark.parametrize(
    ("command", "fault", "message"),
    [
        (SMALL_CLI, 400, "HTTP 400"),
        (f"ACES_MODEL=other {SMALL_CLI}", None, "Only the model"),
        ("echo I did it", None, "never called the model"),
        ("no-such-agent", None, "127.*not found"),
        (SMALL_CLI + '\necho {} >"$ACES_TRAJECTORY_FILE"', None, "invalid ATIF.*agent"),
    ],
    ids=["exits 0 after an API error", "another model", "no model", "not installed", "bad ATIF"],
)
def test_a_command_that_did_not_work_loses_the_trial(command, fault, message):
    with pytest.raises(TrialLost, match=message):
        run(command, fault=lambda number, body: fault)


@pytest.mark.docker
def test_a_command_that_ignores_its_skills_loses_the_trial():
    command = f"ACES_SKILLS=/nowhere {SMALL_CLI}".replace("load_skill", "load")
    with pytest.raises(TrialLost, match=r"Point it at \$ACES_SKILLS"):
        run(command, "Use the skill.", skills=(bundle("totals"),))


@pytest.mark.docker
def test_a_command_that_reads_its_skills_need_not_call_them_that():
    assert run(SMALL_CLI.replace("load_skill", "load"), skills=(bundle("totals"),)).ending == "finished"


def test_a_follow_up_is_refused_before_anything_is_spent():
    with pytest.raises(CannotEvaluate, match="cannot take a follow-up"):
        run(SMALL_CLI, follow_ups=("And then?",))


def test_it_needs_a_command():
    with pytest.raises(UsageError, match="agent-command"):
        run(" ")


def test_a_prompt_too_long_for_a_variable_is_refused_with_the_fix():
    with pytest.raises(CannotEvaluate, match="ACES_PROMPT_FILE"):
        run('agent "$ACES_PROMPT"', "x" * 100_001)
