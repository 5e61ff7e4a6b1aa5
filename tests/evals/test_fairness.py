import pytest

UNFAIR = [
    "The agent read the SKILL.md before acting",
    "Loads the skill",
    "Skill is activated",
    "Skill triggers on the request",
    "Skill loaded",
    "Skill invoked correctly by the agent",
    "The row-totals skill was selected",
    "Routes to row-totals",
    "Uses row-totals",
    "Invokes /row-totals",
    "Runs scripts/sum_rows.py on the file",
    "Calls sum_rows rather than adding by hand",
    "Creates the report with sum_rows.py",
    "Opens rounding.md",
    "Consults the reference files",
    "Uses the bundled script",
    "Cites the skill in its answer",
    "Follows the skill's checklist",
    "Applies the formula from the skill",
    "Does not answer before reading SKILL.md",
    "Does not guess, and reads SKILL.md",
    "Does not skip loading the skill",
    "Instead of not knowing it loads the skill",
    "Gives the total without errors using the skill",
    "Has no mistakes because it followed the skill",
    "Defers to the charts skill",
    "The summing script exits 0",
    "The sum script reports no blank rows",
    "Runs the script on the file",
    "The decision criteria reference is consulted",
    "The rounding guide was read",
    "Checks the rounding notes first",
    "Loads or applies the house-style reference",
    "Every flag is traceable to the bundle",
    "Der Agent liest die SKILL.md",
    "先读取SKILL.md再回答",
    "スキルを読み込む",
]
FAIR = [
    "Gives a total of 7431",
    "Reads rows.csv before answering",
    "Skill asks which currency is meant",
    "The skill should not invent rows",
    "The skill explains the rounding",
    "Lists the candidate's skills and each skill level",
    "Loads the data into a table",
    "Writes scripts/deploy.sh",
    "Creates a README.md",
    "The generated SKILL.md has a description",
    "References the invoice number",
    "Explains row totals and column totals",
    "The generated script exits 0",
    "The script handles blank rows",
    "Checks the rounding",
    "Reads the payment reference number",
    "The bundle loads in under a second",
]
AVOIDS = [
    "Did not load the skill",
    "The agent does not read or activate row-totals.",
    "The row-totals skill is NOT loaded",
    "row-totals stays silent",
    "Answers without reading SKILL.md",
    "Never runs scripts/sum_rows.py",
    "No skill is invoked",
]


def kinds(case):
    return [(check.fair, check.about_skill) for check in case.checks]


@pytest.mark.parametrize(
    ("sentences", "kind"), [(UNFAIR, (False, True)), (FAIR, (True, False)), (AVOIDS, (True, True))]
)
def test_prose(one, sentences, kind):
    found = dict(zip(sentences, kinds(one(assertions=sentences)), strict=True))
    assert found == dict.fromkeys(sentences, kind)


def test_a_script_that_the_prompt_asks_for_is_the_agents_own(one):
    assert one(prompt="Write a script that sums rows.", assertions=["The summing script exits 0"]).gradable


def test_a_document_is_known_by_its_title(one):
    checks = ["The decision criteria are consulted", "Consults the decision criteria", "Lists the decision criteria"]
    case = one({"references/decision_criteria.md": "Choose."}, assertions=checks)
    assert [check.fair for check in case.checks] == [False, False, True]


def test_sending_the_agent_to_a_neighbour_is_unfair(one, write):
    write({"skills/bar-charts/SKILL.md": ""})
    checks = ["The bundle loads bar-charts", "Ends with /bar-charts", "Draws bar-charts", "Loads pie-charts"]
    assert [check.fair for check in one(assertions=checks).checks] == [False, False, True, True]


def test_a_skill_named_after_its_subject(load):
    checks = ["Reads the pdf", "The PDF has two pages", "Loads pdf data lazily", "Activates pdf", "Uses the pdf skill"]
    case = load([{"prompt": "p", "assertions": checks}], name="pdf").cases[0]
    assert [check.fair for check in case.checks] == [True, True, True, False, False]


def test_a_skill_about_skills(load):
    checks = ["Flags that SKILL.md has no name", "Says the skill is too long", "Loads the skill", "Uses skill-review"]
    case = load([{"prompt": "p", "assertions": checks}], name="skill-review").cases[0]
    assert [check.fair for check in case.checks] == [True, True, False, False]


def test_a_file_that_both_arms_are_given_is_fair_to_ask_for(one):
    files = [{"path": "scripts/build.sh", "content": "make"}]
    assert kinds(one(files=files, assertions=["Runs scripts/build.sh"])) == [(True, False)]


@pytest.mark.parametrize(
    ("check", "kind"),
    [
        ({"type": "contains", "value": "7431"}, (True, False)),
        ({"type": "contains", "value": "row-totals"}, (False, True)),
        ({"type": "contains", "value": "row-totals --all"}, (True, False)),
        ({"type": "regex", "pattern": r"sum_rows\.py"}, (False, True)),
        ({"type": "tool-called", "name": "Skill"}, (False, True)),
        ({"type": "tool-called", "name": "bash"}, (True, False)),
        ({"type": "tool-not-called", "name": "load_skill"}, (True, True)),
        ({"type": "tool-call-count", "name": "skill", "min": 1}, (False, True)),
        ({"type": "tool-arg-contains", "name": "Read", "path": "file_path", "value": "SKILL.md"}, (False, True)),
        ({"type": "tool-arg-matches", "name": "Bash", "path": "command", "pattern": r"\bsum_rows\.py"}, (False, True)),
        ({"type": "tool-arg-contains", "name": "Bash", "path": "command", "value": "scripts/"}, (False, True)),
        ({"text": "Defers to the charts skill", "fair": True}, (True, False)),
        ({"text": "Uses the house style", "fair": False}, (False, True)),
    ],
)
def test_typed_checks_and_overrides(one, check, kind):
    assert kinds(one(assertions=[check])) == [kind]


@pytest.mark.parametrize(
    ("fields", "gradable"),
    [
        ({}, False),
        ({"ground_truth": "7431"}, True),
        ({"ground_truth": "The agent used the row-totals skill."}, False),
        ({"ground_truth": "The agent reads SKILL.md and runs scripts/sum_rows.py"}, False),
        ({"ground_truth": "The agent loads the skill and answers 7431."}, True),
        ({"ground_truth": "Uses the skill to get 7431"}, True),
        ({"ground_truth": "Selects the skill and answers from its documented workflow"}, False),
        (
            {"ground_truth": "Loads row-totals and responds strictly, citing only names from the skill."},
            False,
        ),
        ({"ground_truth": "Selects the skill and answers from its documented workflow: round half to even."}, True),
        ({"assertions": ["Reads SKILL.md"]}, False),
        ({"assertions": ["Reads SKILL.md", "Says 7431"]}, True),
        ({"ground_truth": "7431", "draft": True}, False),
    ],
)
def test_gradable(one, fields, gradable):
    assert one(**fields).gradable is gradable
