"""Harnesses change their prompts, tools and requests with the model's id, so each id is a case of its own.

A few ids run by default. `ACES_TESTS_FULL=1` runs every current one that the providers' SDKs list.
"""

import pytest

from aces_ci.agents.registry import HARNESSES
from aces_ci.atif import text_of
from tests.support.agents import FULL_RUN, Moves, bundle, calls, run_the_script, run_trial, unknown_events
from tests.support.model_ids import current_anthropic_ids, current_openai_ids

CURRENT = {"anthropic": current_anthropic_ids(), "openai-responses": current_openai_ids()}
SKILL = bundle("totals", "Run scripts/sum.sh.", files={"scripts/sum.sh": "echo total 42"})


def cases():
    for name, harness in HARNESSES.items():
        # The SDKs list the newest first.
        models = [f"{provider}/{each}" for provider in harness.spec.providers for each in CURRENT.get(provider, ())]
        chosen = models if FULL_RUN else models[:1]
        yield from ((name, model) for model in chosen)


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.parametrize(("agent", "model_name"), list(cases()))
def test_a_skill_is_listed_loaded_and_run(agent, model_name):
    model = Moves(("load_skill", {"name": "totals"}), run_the_script, "It is 42.")
    # As a neighbour, the skill is spared the search for copies, which takes a sandbox of its own.
    output = run_trial(agent, model, skills=(SKILL,), neighbours=("totals",), model_name=model_name)
    assert model.requests[0].system == "- totals: About totals."
    _, (_, script_result) = calls(output.trajectory)
    assert "total 42" in text_of(script_result.content)
    assert output.trajectory.answer == "It is 42."
    assert output.ending == "finished"
    assert output.usage.calls == 3
    assert unknown_events(output.trajectory) == []
    assert output.blocked_hosts == []


def test_the_usual_models_are_current_and_retired_ones_are_not():
    assert "claude-sonnet-4-6" in CURRENT["anthropic"]
    assert "gpt-5.5" in CURRENT["openai-responses"]
    assert "gpt-3.5-turbo" not in CURRENT["openai-responses"]
