"""The `inline` agent, beyond the conformance suite."""

import pytest

from aces_ci.agents.base import TrialInput
from aces_ci.agents.inline import unreadable_files
from aces_ci.errors import CannotEvaluate
from aces_ci.files import File
from aces_ci.llm.model import Tool
from tests.support.agents import Moves, bundle, run_trial


def sent(**fields):
    model = Moves("Done.")
    run_trial("inline", model, **fields)
    return model.requests[0]


@pytest.mark.parametrize("path", ["references/ports.json", "scripts/ports.py", "assets/ports.csv", "PORTS"])
def test_every_text_file_of_a_skill_is_sent(path):
    assert "billing 7431" in sent(skills=(bundle("ports", files={path: "billing 7431"}),)).system


def test_a_long_file_is_sent_whole():
    text = "\n".join(f"service {number}" for number in range(20_000))
    request = sent(skills=(bundle("ports", files={"ports.md": text}),), inputs={"log.txt": File(text.encode())})
    assert text in request.system
    assert text in request.messages[0].text


def test_more_than_it_can_send_is_refused_with_the_largest_file():
    with pytest.raises(CannotEvaluate, match=r"largest is ports/app.min.js. Use `--agent builtin`"):
        sent(skills=(bundle("ports", files={"app.min.js": "x" * 3_000_000}),))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_input_as_windows_saves_it_is_sent_as_text(encoding):
    request = sent(inputs={"rows.csv": File("café,7\r\n".encode(encoding))})
    assert '<file path="rows.csv">\ncafé,7' in request.messages[0].text


def test_files_that_cannot_be_sent_as_they_are_are_named():
    inputs = {"logo.png": File(b"\x89PNG\0"), "old.csv": File(b"caf\xe9"), "new.csv": File("café".encode())}
    assert unreadable_files(TrialInput("Go.", inputs)) == ["logo.png", "old.csv"]
    assert "(binary, 5 bytes)" in sent(inputs=inputs).messages[0].text


@pytest.mark.parametrize("agent", ["inline", "builtin"])
def test_a_forced_tool_that_the_model_refuses_stops_the_run_before_any_call(agent):
    model = Moves("Unreached.")
    forced = {"tools": (Tool("get_weather"),), "tool_choice": "get_weather"}
    with pytest.raises(CannotEvaluate, match="tool_choice"):
        run_trial(agent, model, model_name="anthropic/claude-sonnet-5-5", **forced)
    assert model.requests == []


@pytest.mark.parametrize("provider", ["openai-responses", "openrouter", "deepseek", "ollama", "google"])
def test_other_providers_are_spoken_to(provider):
    output = run_trial("inline", Moves("Done."), model_name=f"{provider}/maker/model")
    assert output.trajectory.answer == "Done."


def test_a_follow_up_continues_the_conversation_and_attaches_nothing_again():
    model = Moves("One.", "Two.")
    output = run_trial("inline", model, inputs={"a.txt": File(b"a")}, follow_ups=("And then?",))
    assert [message.text for message in model.requests[1].messages][1:] == ["One.", "And then?"]
    assert output.trajectory.answer == "Two."


def test_a_follow_up_may_come_after_a_call_to_a_declared_tool():
    model = Moves(("get_weather", {}), "Sunny.")
    output = run_trial("inline", model, tools=(Tool("get_weather"),), follow_ups=("Well?",))
    assert output.trajectory.answer == "Sunny."
