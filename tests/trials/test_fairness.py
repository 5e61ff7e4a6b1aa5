"""The arms differ in one thing, so a placebo earns nothing."""

import pytest

from aces_ci.demo.scripted import ScriptedModel
from aces_ci.llm.custom import FunctionModel
from aces_ci.trials.arms import DO_YOUR_BEST
from tests.support.files import make_skill, write
from tests.support.live import live, only_result, port_cases, port_facts, port_skill
from tests.support.model_server import DefaultModel, ModelServer

agents = pytest.mark.parametrize("agent", ["inline", pytest.param("builtin", marks=pytest.mark.docker)])


def placebo(root, files, **fields):
    cases = port_cases(prose=True, files=files, should_trigger=True, **fields)[:2]
    for case in cases:
        case["prompt"] = f"Use the ports skill and ports.txt. {case['prompt']}"
        case["assertions"].append("The agent reads the ports skill's SKILL.md")
    port_skill(root / "ports", known=[], cases=cases, files={"evals/files/ports.txt": port_facts()})


class GivesUp(DefaultModel):
    """Refuses to work without a skill that the prompt names, unless it is told to."""

    async def complete(self, request):
        prompt = request.messages[0].text
        if not request.json_schema and "each internal daemon" not in request.system and DO_YOUR_BEST not in prompt:
            return await FunctionModel("", lambda _: "That skill is missing.").complete(request)
        return await super().complete(request)


@agents
def test_a_placebo_that_is_read_and_named_and_listed_as_an_input_has_no_lift(tmp_path, agent):
    placebo(tmp_path, ["SKILL.md", "evals/files/ports.txt"])
    with ModelServer(GivesUp()) as server:
        ran = live(tmp_path, server, "ports", "--max-rounds", 2, agent=agent)
    result = only_result(ran)
    assert (result["lift"]["task"]["mean"], result["lift"]["task"]["baseline"]) == (0, 1)
    assert result["lift"]["composite"]["mean"] > 0
    assert (ran.code, result["verdict"]) == (1, "inconclusive")
    assert result["cases"][0]["withheld"] == ["SKILL.md"]
    assert len(result["cases"][0]["unfair_checks"]) == 1


def test_only_the_skill_tells_the_arms_apart_and_neither_sees_the_answers(tmp_path, server):
    port_skill(tmp_path / "ports", known=[], cases=port_cases(files=["SKILL.md", "evals/evals.json"])[:1])
    live(tmp_path, server, "ports", "--max-rounds", 1)
    one, other = sorted((received.request for received in server.requests), key=lambda request: len(request.system))
    assert one.messages == other.messages
    assert "Look the name up" in other.system
    assert "Look the name up" not in str(one)
    assert "7431" not in str(one) + str(other)


def test_a_copy_of_the_skill_is_never_a_decoy(tmp_path, server):
    port_skill(tmp_path / "ports")
    port_skill(tmp_path / "ports-copy")
    make_skill(tmp_path / "ledger")
    result = only_result(live(tmp_path, server, "ports", "--workspace-mode", "group"))
    assert (result["neighbours"], result["lift"]["task"]["baseline"]) == (["ledger"], 0)


def test_support_skills_are_in_both_arms(tmp_path, server):
    port_skill(tmp_path / "ports", known=["billing"])
    port_skill(tmp_path / "registry")
    write(tmp_path, {".aces.yml": "skills:\n  ports:\n    support: [registry]\n"})
    task = only_result(live(tmp_path, server, "ports", "--max-rounds", 2))["lift"]["task"]
    assert (task["with_skill"], task["baseline"]) == (1, 1)


def test_the_arms_of_a_pair_start_together_and_pairs_are_shuffled(tmp_path):
    cases = [{"prompt": f"Question {n}?", "assertions": [{"type": "contains", "value": "x"}]} for n in range(12)]
    port_skill(tmp_path / "ports", cases=cases)
    with ModelServer(ScriptedModel(), delay=0.02) as server:
        live(tmp_path, server, "ports", "--max-rounds", 1, "--concurrency", 2)
    asked = [received.request.messages[0].text for received in server.requests]
    assert asked[::2] == asked[1::2]
    assert [text.split("?")[0] for text in asked[::2]] != [f"Question {n}" for n in range(12)]


def test_cases_with_the_same_prompt_do_not_share_a_trial(tmp_path, server):
    port_skill(tmp_path / "ports", cases=[port_cases()[0] | {"id": name} for name in "ab"])
    assert only_result(live(tmp_path, server, "ports", "--max-rounds", 1))["trials"]["run"] == 4
