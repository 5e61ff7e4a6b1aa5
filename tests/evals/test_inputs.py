import json

import pytest

from aces_ci.errors import UsageError
from aces_ci.evals.loading import load_suite
from aces_ci.settings import Settings
from aces_ci.skills.discovery import load_skill
from tests.support.files import write

ROWS = {"evals/files/rows.csv": "1,2"}
PROJECT = {f"evals/files/shop/{path}": "x" for path in ("main.py", "lib/util.py", "data/q 1.csv")}


@pytest.mark.parametrize(
    "listed",
    [
        "evals/files/rows.csv",
        "files/rows.csv",
        "rows.csv",
        "skills/row-totals/evals/files/rows.csv",
        r"evals\files\rows.csv",
    ],
)
def test_a_file_is_found_from_every_base(one, listed):
    case = one(ROWS, prompt="Add up rows.csv.", files=[listed])
    assert {path: file.content for path, file in case.inputs.items()} == {"rows.csv": b"1,2"}


@pytest.mark.parametrize(
    ("prompt", "path"),
    [
        ("Add it up.", "input/rows.csv"),
        ("请合计rows.csv文件", "rows.csv"),
        ("Add up `data/rows.csv`.", "data/rows.csv"),
        ("See ./evals/files/rows.csv", "evals/files/rows.csv"),
        ("See /workspace/input/rows.csv", "input/rows.csv"),
        ("Clean rows.csv and save it as out/rows.csv", "rows.csv"),
        ("Not all_rows.csv or rows.csv.bak", "input/rows.csv"),
        ("See ../../etc/rows.csv", "rows.csv"),
        ("It came from https://example.com/a/rows.csv", "rows.csv"),
    ],
)
def test_a_file_is_where_the_prompt_says(one, prompt, path):
    assert list(one(ROWS, prompt=prompt, files=["evals/files/rows.csv"]).inputs) == [path]


@pytest.mark.parametrize("listed", [["evals/files/shop/"], list(PROJECT)])
@pytest.mark.parametrize(
    ("prompt", "top"),
    [
        ("Review ./apps/shop/ and its lib/ folder", "apps/shop/"),
        ("Fix lib/util.py in shop/ (at /workspace/input/shop/)", "input/shop/"),
        ("Fix main.py and util.py", ""),
        ("Fix lib/util.py", ""),
    ],
)
def test_a_project_stays_in_one_piece(one, listed, prompt, top):
    paths = list(one(PROJECT, prompt=prompt, files=listed).inputs)
    assert paths == [f"{top}{path}" for path in ("data/q 1.csv", "lib/util.py", "main.py")]


def test_files_of_one_name_are_kept_apart(one):
    files = {"evals/files/a/rows.csv": "1", "evals/files/b/rows.csv": "2"}
    assert list(one(files, prompt="Compare each rows.csv", files=list(files)).inputs) == [
        "input/a/rows.csv",
        "input/b/rows.csv",
    ]


def test_inline_content_and_chosen_paths(one):
    case = one(ROWS, files=[{"path": "src/a.py", "content": "a = 1"}, {"path": "in.csv", "source": "files/rows.csv"}])
    assert {path: file.content for path, file in case.inputs.items()} == {"in.csv": b"1,2", "src/a.py": b"a = 1"}


def test_a_case_that_lists_nothing_gets_the_fixtures_only_where_its_dialect_says_so(load):
    cases = [{"question": "q"}, {"question": "q", "files": []}, {"prompt": "p"}, {"prompt": "p", "files": "rows.csv"}]
    assert [len(case.inputs) for case in load(cases, ROWS).cases] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "listed",
    [
        "SKILL.md",
        "references",
        "scripts/sum_rows.py",
        "evals/files/../../SKILL.md",
        "../row-totals/SKILL.md",
        "skills/row-totals/references/rounding.md",
        "evals/evals.json",
        "evals/grader.py",
        "evals/EVAL.md",
        "BENCHMARK.md",
        "guide.md",
        "evals/files/copy.txt",
        "evals/files/link.txt",
        "evals/files/linked",
    ],
)
def test_the_skill_and_its_answer_keys_reach_no_arm(one, repo, listed):
    one(ROWS)
    skill = repo / "skills/row-totals"
    (skill / "evals/files/link.txt").symlink_to("../../SKILL.md")
    (skill / "evals/files/linked").symlink_to("../../scripts")
    copy = b"\xef\xbb\xbf" + (skill / "SKILL.md").read_bytes().replace(b"\n", b"\r\n")
    others = {"evals/grader.py": "1", "evals/EVAL.md": "2", "BENCHMARK.md": "3", "guide.md": "4"}
    case = one(others | {"evals/files/copy.txt": copy}, files=[listed])
    assert case.inputs == {}
    assert case.missing == ()
    assert len(case.withheld) == 1


@pytest.mark.parametrize("listed", [".", "../..", "evals", "skills"])
def test_listing_a_whole_folder_does_not_show_the_agent_its_grading_checks(one, repo, listed):
    write(repo, {".git/config": "token", ".env": "KEY=1"})
    case = one(ROWS | {"assets/rates.json": "{}", "evals/answers.txt": "12"}, files=[listed], assertions=["Says 12"])
    assert [file.content for file in case.inputs.values()] == [b"1,2"]


def test_data_in_the_skill_and_mock_skills_go_to_every_arm(one):
    files = {"assets/sample.csv": "1", "examples/draft.md": "A draft to edit.", "evals/mocks/bad/SKILL.md": "# Bad"}
    assert len(one(files, files=list(files)).inputs) == 3


def test_nothing_outside_the_repository_is_read(one, repo):
    one(ROWS)
    write(repo.parent, {"private.txt": "private"})
    (repo / "skills/row-totals/evals/files/out.txt").symlink_to(repo.parent / "private.txt")
    (repo / "skills/row-totals/evals/files/loop").symlink_to(".")
    listed = ["../../../private.txt", str(repo.parent / "private.txt"), "evals/files/out.txt", "gone.csv"]
    case = one(files=[*listed, "evals/files"])
    assert list(case.inputs) == ["input/rows.csv"]
    assert set(case.missing) == set(listed)


def test_a_suite_linked_from_outside_the_repository_is_refused(load, repo):
    load(files=ROWS)
    write(repo.parent, {"evals.json": json.dumps([{"prompt": "p"}])})
    (repo / "skills/row-totals/evals/evals.json").symlink_to(repo.parent / "evals.json")
    with pytest.raises(UsageError, match="leaves the repository"):
        load_suite(load_skill(repo / "skills/row-totals"), Settings())


RULES = [
    f"Rule {number}: carry the remainder of column {number * 7} into the next ledger page." for number in range(12)
]
OTHER_ROWS = [f"Account {number} closed the quarter at {number * 31} crowns." for number in range(200)]
HEAD = "---\nname: {}\ndescription: Adds up the rows of a ledger. Use when asked for a total.\n---\n"
PAGE = HEAD.format("row-totals") + "\n".join(RULES) + "\n"


@pytest.mark.parametrize(
    ("text", "withheld"),
    [
        (PAGE.replace("column 14", "column 15") + "One more rule.\n", True),
        ("\n".join(RULES[:8]), True),
        ("".join(f"+> {rule}\r\n" for rule in RULES), True),
        (PAGE.replace(" into the", "\n  into the"), True),
        (json.dumps({"page": PAGE}), True),
        (HEAD.format("row-totals") + "\n".join(RULES[:3]), True),
        (HEAD.format("charts") + "\n".join([*RULES[:2], *(rule[::-1] for rule in RULES)]), False),
        (f"Is this right?\n\n> {RULES[0]}\n> {RULES[1]}\n", False),
        ("\n".join([*RULES, *OTHER_ROWS]), False),
        ("\n".join([*OTHER_ROWS, PAGE]), True),
    ],
    ids=["edited", "most", "quoted", "wrapped", "embedded", "early", "another skill", "short quote", "data", "dump"],
)
def test_an_edited_or_stale_copy_of_the_skill_does_not_reach_the_baseline(one, text, withheld):
    listed = ["evals/files/page.md", {"path": "inline.md", "content": text}]
    case = one({"SKILL.md": PAGE, "evals/files/page.md": text}, files=listed)
    assert (len(case.withheld), len(case.inputs)) == ((2, 0) if withheld else (0, 2))
