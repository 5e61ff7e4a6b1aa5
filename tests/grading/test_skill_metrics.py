import pytest

from aces_ci.files import File
from tests.support.trajectories import (
    ABSENT,
    FOLDER,
    NUMBERED,
    SCRIPT,
    SKILL_MD,
    SKILL_TEXT,
    bash,
    call,
    case,
    graded,
    load,
    outcome,
    typed,
    values,
)


@pytest.mark.parametrize(
    "move",
    [
        load(),
        call("Skill", "Launching skill: row-totals", skill="ledger-plugin:row-totals"),
        call("skill", SKILL_TEXT, name="row-totals"),
        call("Read", NUMBERED, file_path=SKILL_MD),
        call("str_replace_editor", NUMBERED, command="view", path=SKILL_MD),
        call("exec_command", SKILL_TEXT, cmd="/bin/bash -lc \"sed -n '1,200p' r1/row-totals/SKILL.md\""),
        call("shell", SKILL_TEXT, command=["bash", "-lc", "cat SKILL.md"], workdir=FOLDER),
        call("exec", SKILL_TEXT, input=f'const r = await tools.exec_command({{cmd: "cd {FOLDER}\\ncat SKILL.md"}});'),
        typed(f"$ cat {SKILL_MD}\n{SKILL_TEXT}$ ", "ls\n", f"cat {SKILL_MD}\n"),
        bash(f"cat {SKILL_MD} && python broken.py", f"{SKILL_TEXT}SyntaxError", 1),
        bash("cat ~/.agents/skills/*/SKILL.md", SKILL_TEXT),
        bash(f"python -c \"print(open('{SKILL_MD}').read())\"", SKILL_TEXT),
        {"source": "user", "message": SKILL_TEXT, "extra": {"loads_skill": "row-totals"}},
        {"source": "user", "message": f"<skill>\n<name>row-totals</name>\n{SKILL_TEXT}"},
        {"source": "user", "message": f"Base directory for this skill: {FOLDER}\n\n{SKILL_TEXT}"},
    ],
)
def test_loading_is_seen_in_every_harness_even_when_another_tool_is_called_first(move):
    grade = graded(outcome(bash("ls"), move, "7431"))
    assert grade.loaded_skills == ["row-totals"]
    assert grade.scores["skill_efficiency"].value == 1


@pytest.mark.parametrize(
    "move",
    [
        call("load_skill", "There is no skill named row-totals.", extra={"is_error": True}, name="row-totals"),
        call("Skill", "Unknown skill: row-totals", skill="row-totals"),
        call("Read", "File does not exist.", extra={"tool_result_is_error": True}, file_path=SKILL_MD),
        bash(f"cat {SKILL_MD}", ABSENT, 1),
        bash(f"cat {SKILL_MD}; ls", f"{ABSENT}\nledger.csv"),
        bash(f"cat {SKILL_MD} 2>/dev/null || echo none", "none"),
        typed(f"$ cat {SKILL_MD}\n{ABSENT}\n$ ", f"cat {SKILL_MD}\n"),
        bash(f"ls {SKILL_MD}", SKILL_MD),
        bash(f"echo cat {SKILL_MD}", f"cat {SKILL_MD}"),
        bash("head -4 ~/.agents/skills/*/SKILL.md", SKILL_TEXT.partition("\n\n")[0]),
        bash(f"python {SCRIPT} --help", "Never round an amount, however small it may be."),
        call("Write", "ok", file_path="new/SKILL.md", content=SKILL_TEXT),
    ],
)
def test_a_failed_attempt_or_a_mention_is_no_activation(move):
    assert graded(outcome(move, "7431")).loaded_skills == []


def test_a_skill_that_is_the_cases_input_is_not_loaded_by_reading_it():
    of = case(inputs={"draft/other/SKILL.md": File(b"")})
    assert graded(outcome(bash("cat draft/other/SKILL.md", "Be brief.")), of).loaded_skills == []


def ran_the_script(*moves):
    evidence = graded(outcome(load(), *moves), case(expected_script="total.py")).scores["skill_execution"].evidence
    return "Ran total.py." in evidence


@pytest.mark.parametrize(
    "command",
    [
        f"python3 -u {SCRIPT} ledger.csv",
        SCRIPT,
        f"cd {FOLDER} && timeout 5 ./scripts/total.py",
        f"uv run --with pandas==2.1 {SCRIPT}",
        f'X=$(poetry run python "{SCRIPT}")',
        f"sh -c 'python {SCRIPT}' | tail -1",
        f"cd {FOLDER}; python -m scripts.total",
    ],
)
def test_running_the_script_is_seen_through_wrappers(command):
    assert ran_the_script(bash(command))


@pytest.mark.parametrize(
    "move",
    [
        bash(f"cat {SCRIPT}"),
        bash(f"ls {FOLDER}/scripts", "total.py"),
        bash(f"echo python {SCRIPT}"),
        bash(f"python -m py_compile {SCRIPT}"),
        bash(f"chmod +x {SCRIPT}; cp {SCRIPT} ."),
        bash("python subtotal.py"),
        bash(f"python {SCRIPT}", f"python: can't open file '{SCRIPT}': [Errno 2] No such file or directory", 2),
    ],
)
def test_printing_or_listing_the_script_is_not_running_it(move):
    assert not ran_the_script(move)


def test_a_crash_that_is_fixed_scores_above_one_that_is_not():
    crash = bash(f"python {SCRIPT} leger.csv", "FileNotFoundError: No such file or directory: 'leger.csv'", 1)
    assert values(outcome(load(), crash, bash(f"python {SCRIPT} ledger.csv")))["skill_execution"] == 1
    assert values(outcome(load(), crash, bash("echo done")))["skill_execution"] == pytest.approx(2 / 3)
    another_way = bash("python -c \"print(read('a.pdf'))\"")
    assert values(outcome(load(), bash("pdftotext a.pdf", code=127), another_way))["skill_execution"] == 1
    assert values(outcome(load(), bash("grep -q x ledger.csv", code=1)))["skill_execution"] == 1


def test_running_a_script_before_reading_the_skill_costs():
    assert values(outcome(bash(f"python {SCRIPT}"), load()))["skill_execution"] == pytest.approx(2 / 3)


def test_write_edit_grep_and_glob_are_useful_calls():
    work = [call(tool, "ok", path="a.txt") for tool in ("Write", "Edit", "Grep", "Glob", "mcp__db__query")]
    assert values(outcome(load(), *work))["skill_efficiency"] == 1


def test_help_installs_and_repeats_are_waste():
    moves = [bash("ls"), bash("ls"), bash("jq --help | head"), bash("python -m pip install x"), bash("git add .")]
    assert values(outcome(load(), *moves))["skill_efficiency"] == pytest.approx((1 + 3 / 6) / 2)


def test_routing_credits_an_alternative_and_never_a_decoy():
    def routing(*names, **fields):
        moves = [call("Skill", "ok", skill=name) for name in names]
        return 2 * values(outcome(*moves), case(**fields), neighbours=["decoy"])["skill_efficiency"] - 1

    assert routing("decoy") == 0
    assert routing("sums", acceptable_skills=("sums",)) == 0.75
    assert routing("decoy", "row-totals") == 1
    assert routing("row-totals", "stranger") == 0.5


def test_an_unlabelled_case_is_not_a_negative_one():
    of = case(activation="unlabelled")
    assert values(outcome(load(), "7431"), of) == values(outcome("7431"), of)


def test_a_subagents_load_counts_and_its_words_are_not_the_answer():
    run = outcome("The total is 7431.")
    run.trajectory.subagent_trajectories = [outcome(load(), "No idea.").trajectory]
    grade = graded(run)
    assert grade.loaded_skills == ["row-totals"]
    assert grade.scores["task"].value == 1


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp__fs__read_text_file", {"path": SKILL_MD}),
        ("slurp", {"uris": [f"file://{SKILL_MD}"]}),
        ("Read", {"p": SKILL_MD}),
    ],
)
def test_reading_the_skill_with_a_tool_of_any_name_is_a_load(tool, arguments):
    body = SKILL_TEXT.rpartition("---")[2]
    assert graded(outcome(call(tool, body, **arguments), "7431")).loaded_skills == ["row-totals"]


@pytest.mark.parametrize("output", ["size: 212 bytes", ABSENT])
def test_a_tool_that_names_the_skill_without_showing_it_is_no_load(output):
    assert graded(outcome(call("file_info", output, path=SKILL_MD), "7431")).loaded_skills == []
