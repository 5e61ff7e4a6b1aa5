import pytest

from tests.support.calls import saying
from tests.support.command import aces
from tests.support.live import port_skill
from tests.support.model_server import ModelServer


def doctor(folder, server, model="anthropic/m", agent="inline"):
    flags = ["--agent", agent, "--model", model, "--base-url", f"{server.url}/v1", "--format", "json"]
    ran = aces(folder, "doctor", *flags)
    return ran.code, {check["name"]: check for check in ran.json["checks"]}


def test_a_missing_key_is_named_and_no_trial_is_shown_as_ok(tmp_path):
    ran = aces(tmp_path, "doctor", "--agent", "inline")
    assert ran.code == 3
    assert "OPENAI_API_KEY" in ran.out
    assert "PROBLEM trial   Not tried." in ran.out


@pytest.mark.parametrize("agent", ["inline", pytest.param("builtin", marks=pytest.mark.docker)])
def test_it_runs_what_a_run_would_and_names_the_server(tmp_path, agent):
    port_skill(tmp_path / "ports")
    with ModelServer() as server:
        code, checks = doctor(tmp_path, server, agent=agent)
    assert code == 0, checks
    assert "1 with evals" in checks["skills"]["detail"]
    assert f"anthropic/m at {server.url} used a tool" in checks["models"]["detail"]
    assert f"anthropic/m at {server.url}" in checks["judge"]["detail"]
    _, second_turn, question_to_judge, *trial = [received.request for received in server.requests]
    assert second_turn.messages[-1].role == "tool"
    assert question_to_judge.json_schema
    assert "billing-port" in trial[0].system


def test_a_model_that_refuses_tools_is_a_problem_for_builtin(tmp_path):
    with ModelServer() as server:
        _, checks = doctor(tmp_path, server, "openai/gpt-6.2-sol", "builtin")
    assert not checks["models"]["ok"]
    assert "openai-responses/NAME" in checks["models"]["detail"]


def test_a_model_that_refuses_tools_still_serves_inline(tmp_path):
    port_skill(tmp_path / "ports")
    with ModelServer() as server:
        code, checks = doctor(tmp_path, server, "openai/gpt-6.2-sol")
    assert code == 0
    assert "failed the tool loop" in checks["models"]["detail"]


def test_a_judge_that_gives_no_json_is_a_problem(tmp_path):
    with ModelServer(saying("7431")) as server:
        code, checks = doctor(tmp_path, server)
    assert code == 3
    assert "no usable reply" in checks["judge"]["detail"]
