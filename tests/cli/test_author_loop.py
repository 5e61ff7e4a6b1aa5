"""`run --case`, `run --skill-only` and `show`."""

import pytest

from aces_ci.llm.custom import FunctionModel
from tests.support.command import aces
from tests.support.files import commit, git
from tests.support.live import live, only_result, port_skill
from tests.support.model_server import ModelServer


@pytest.fixture
def server(tmp_path):
    port_skill(tmp_path / "skills/ports")
    with ModelServer() as running:
        yield running


def test_one_case_costs_one_pair_and_gives_no_verdict(tmp_path, server):
    ran = live(tmp_path, server, "skills", "--case", "search")
    assert len(server.requests) == 2
    assert [case["id"] for case in only_result(ran)["cases"]] == ["search"]
    assert only_result(ran)["verdict"] == "not_measured"
    assert only_result(ran)["lift"] == {}
    assert ran.json["skills"][0]["verdict"] == "scans_only"


def test_the_skill_s_arm_alone_is_reused_by_the_whole_run(tmp_path, server):
    live(tmp_path, server, "skills", "--skill-only")
    assert len(server.requests) == 4
    assert only_result(live(tmp_path, server, "skills"))["trials"]["reused"] == 4


def test_an_unknown_case_lists_the_known_ones(tmp_path, server):
    ran = live(tmp_path, server, "skills", "--case", "serch")
    assert ran.code == 2
    assert "Choose from: billing, search" in ran.err


def test_a_lost_trial_is_an_error(tmp_path, server):
    server.fault = lambda *_: 400
    assert live(tmp_path, server, "skills", "--case", "search").code == 3


@pytest.mark.parametrize("skill", ["ports", "skills/ports", "./skills/ports/"])
def test_show_finds_a_case_by_skill_and_id(tmp_path, server, skill):
    live(tmp_path, server, "skills")
    shown = aces(tmp_path, "show", skill, "search").out
    assert "with the skill: 1.00" in shown
    assert 'FAIL The answer contains "6208"' in shown
    assert "| I do not know." in shown
    assert "billing" not in shown


@pytest.mark.parametrize("arguments", [["other"], ["ports", "other"], ["ports", "search", "--round", 9]])
def test_show_says_what_the_run_lacks(tmp_path, server, arguments):
    live(tmp_path, server, "skills", "--max-rounds", 1)
    assert aces(tmp_path, "show", *arguments).code == 2


def test_an_answer_stays_text(tmp_path, server):
    server.model = FunctionModel("", lambda _: "a\n::error::b\x1b[2J ##[error]c")
    live(tmp_path, server, "skills", "--case", "search")
    shown = aces(tmp_path, "show", "ports", "--steps").out
    assert "| : :error::b\\x1b[2J ## [error]c" in shown


def test_run_refuses_a_store_that_came_with_the_clone(tmp_path, server):
    live(tmp_path, server, "skills", "--case", "search")
    commit(tmp_path)
    git(tmp_path, "add", "--force", ".aces/cache/trials.sqlite")
    commit(tmp_path)
    assert "is committed" in live(tmp_path, server, "skills").err
