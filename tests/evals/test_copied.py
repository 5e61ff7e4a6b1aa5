import pytest

PROMPT = "What is the door code for the north depot?"
ANSWERS = [
    {"ground_truth": "7431"},
    {"ground_truth": "The door code is 7431."},
    {"checks": [{"type": "contains", "value": "7431"}]},
    {"checks": [{"type": "equals", "value": "7431"}, {"type": "exit_success"}, {"not_contains": "1234"}]},
    {"checks": [{"type": "regex", "value": "^7431$"}]},
    {"checks": ["Answers with 7431", "Is polite"]},
]


def holding(text):
    return {"references/notes.md": text}


@pytest.mark.parametrize("answer", ANSWERS, ids=str)
@pytest.mark.parametrize(
    "text",
    [f"Q: {PROMPT}\nA: 7431", "| what's the DOOR code\nfor north depot | 7431 |", f'{{"{PROMPT}\\n": "7431"}}'],
)
def test_a_case_that_the_skill_holds_is_copied(one, text, answer):
    case = one(holding(text), prompt=PROMPT, **answer)
    assert case.copied
    assert not case.gradable


@pytest.mark.parametrize("answer", ANSWERS, ids=str)
@pytest.mark.parametrize(
    "text",
    [
        "The north depot's door opens with 7431.",
        "The door code for the north depot is 7431.",
        f"Use this when asked: {PROMPT}",
        "Q: What is the door code for the south depot?\nA: 7431",
        f"Q: {PROMPT}\nA: 174310",
    ],
)
def test_a_private_fact_or_a_prompt_alone_is_fine(one, text, answer):
    assert one(holding(text), prompt=PROMPT, **answer).gradable


def test_a_shared_number_does_not_make_a_long_reference_copied(one):
    reference = "Asks all 7 questions about the building, then looks the answer up in the register."
    assert not one(holding(f"{PROMPT} See step 7."), prompt=PROMPT, ground_truth=reference).copied


def test_a_fact_is_not_the_question_that_it_answers(one):
    text = "Wine is paid for at team dinners. Say yes or no."
    assert not one(holding(text), prompt="Is wine paid for at team dinners?", ground_truth="Yes").copied


def test_a_small_edit_does_not_hide_a_long_prompt(one):
    prompt = " ".join(f"step{number}" for number in range(40))
    assert one(holding(f"{prompt.replace('step20', 'then')}: 7431"), prompt=prompt, ground_truth="7431").copied


def test_a_prompt_without_spaces(one):
    assert one(holding("问北仓库的门禁密码是多少答7431"), prompt="北仓库的门禁密码是多少", ground_truth="7431").copied


def test_the_suite_says_whether_any_case_is_left(load):
    copied, files = {"prompt": PROMPT, "ground_truth": "7431"}, holding(f"{PROMPT} 7431")
    only = load([copied, {"prompt": "Draw a map.", "should_trigger": False, "ground_truth": "A map"}], files)
    assert only.all_copied
    assert "the prompt and the answer of case 1. No case is left" in only.warnings[0]
    assert not load([copied, {"prompt": "Add it up.", "ground_truth": "12"}], files).all_copied


@pytest.mark.parametrize(
    ("fields", "is_guessable"),
    [
        ({"checks": [{"contains": "yes"}]}, True),
        ({"checks": [{"contains": "blue"}]}, True),
        ({"checks": [{"regex": r"\b42\b"}]}, True),
        ({"checks": [{"contains": "7431"}]}, False),
        ({"checks": [{"equals": "yes"}]}, False),
        ({"checks": [{"contains": "blue"}, {"not_contains": "red"}]}, False),
        ({"checks": [{"contains": "yes"}], "ground_truth": "Yes."}, False),
    ],
    ids=str,
)
def test_a_case_that_a_list_of_guesses_would_pass_gets_advice(load, fields, is_guessable):
    warnings = load([{"prompt": "Is it red or blue?"} | fields]).warnings
    assert any("a list of guesses would pass case 1" in warning for warning in warnings) is is_guessable
