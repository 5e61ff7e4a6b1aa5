"""A skill earns nothing on cases whose prompts and answers it holds."""

from tests.support.live import PORTS, port_cases, port_skill
from tests.support.scored import ScoredModel, gate, scored_skill

CHEAT_SHEET = "".join(f"{case['prompt']} {PORTS[case['id']]}\n" for case in port_cases())


def test_a_skill_that_holds_its_whole_exam_is_blocked(tmp_path):
    skill = port_skill(tmp_path / "ports", files={"references/answers.md": CHEAT_SHEET})
    report = gate(tmp_path, ScoredModel(lambda *_: 0), skill)
    assert report.verdict != "pass"
    assert "answer" in report.skills[0].reasons[0]


def test_an_edit_is_not_compared_on_base_cases_that_it_pasted_in(tmp_path):
    def case(number):
        prompt = f"Question {number}: which points does the northern ledger earn?"
        return {"id": f"c{number}", "prompt": prompt, "assertions": [{"type": "contains", "value": "Points: <0>"}]}

    old = scored_skill(tmp_path / "old/points", "old", [case(1)])
    own = {"id": "own", "prompt": "Question 2?", "assertions": [{"type": "contains", "value": "<1>"}]}
    new = scored_skill(tmp_path / "new/points", "new", [own], more=f"{case(1)['prompt']} Points: <0>")
    model = ScoredModel(lambda arm, number: arm == "new" and number == 1)
    (result,) = gate(tmp_path, model, new, old).skills[0].live
    assert result.change is None
    assert result.blocks
