import json
import shutil

import pytest

from tests.support.command import aces
from tests.support.files import make_skill
from tests.support.live import PORTS, live, port_cases, port_skill
from tests.support.model_server import ModelServer

ROUNDS = ("--max-rounds", 2)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    root = tmp_path_factory.mktemp("catalog")
    for number in range(7):
        port_skill(root / f"skills/s{number}", list(PORTS)[: 1 + number % 4], port_cases()[: 4 - number // 4])
    make_skill(root / "skills/bare")
    with ModelServer() as server:
        whole = live(root, server, *ROUNDS, "--cache-dir", ".aces/whole").json
        for name in live(root, server, *ROUNDS, "--shards", 4, command="plan").json["matrix"]["shard"]:
            live(root, server, *ROUNDS, "--shard", name, "--output", f"out/{name[0]}", "--fresh")
    return root, server, whole


@pytest.fixture
def merge(sharded, tmp_path):
    shutil.copytree(sharded[0], tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".aces"))
    return lambda *more: live(tmp_path, sharded[1], "out", *ROUNDS, *more, command="merge")


def conclusions(report):
    return [(s["path"], s["verdict"], [result["lift"] for result in s["live"]]) for s in report["skills"]]


def errors(ran):
    return [skill["live"][0]["reasons"][0] for skill in ran.json["skills"] if skill["verdict"] == "error"]


def test_four_shards_merge_into_the_unsharded_run(sharded, merge, tmp_path):
    merged, whole = merge().json, sharded[2]
    assert conclusions(merged) == conclusions(whole)
    assert {skill["verdict"] for skill in merged["skills"]} == {"pass", "inconclusive", "not_measured"}
    assert (merged["verdict"], merged["catalog"]) == (whole["verdict"], whole["catalog"])
    trials = [trial for s in merged["skills"] for r in s["live"] for case in r["cases"] for trial in case["trials"]]
    assert {folder.name for folder in tmp_path.glob(".aces/output/trials/*")} == {trial["id"] for trial in trials}


def test_a_missing_shard_is_an_error(merge, tmp_path):
    (tmp_path / "out/2/report.json").write_text("{")
    ran = merge()
    assert (ran.code, set(errors(ran))) == (3, {"Shard 2/4 is missing. Run its job again."})


def test_no_shards_at_all_is_an_error(merge, tmp_path):
    shutil.rmtree(tmp_path / "out")
    assert len(errors(merge())) == 7


def test_a_repeated_shard_is_an_error(merge, tmp_path):
    shutil.copytree(tmp_path / "out/1", tmp_path / "out/again")
    assert set(errors(merge())) == {"Shard 1/4 is given twice."}


def test_shards_of_other_content_or_settings_are_stale(merge, tmp_path):
    assert all("stale" in reason for reason in errors(merge("--lift-threshold", 0.2)))
    port_skill(tmp_path / "skills/s4", known=[])
    assert ["stale" in reason for reason in errors(merge())] == [True] * 7


def test_plans_are_balanced_and_fit_a_matrix(tmp_path):
    for number in range(300):
        port_skill(tmp_path / f"s{number}", cases=port_cases()[: 1 + number % 4])
    rounds = ("--max-rounds", 6, "--format", "json")
    loads = [shard["most_trials"] for shard in aces(tmp_path, "plan", *rounds).json["shards"]]
    assert loads == [300] * 30
    assert len(aces(tmp_path, "plan", "--max-trials", 1, "--format", "json").json["shards"]) == 256
    assert aces(tmp_path, "plan", "--shards", 257).code == aces(tmp_path, "run", "--shard", "5/4").code == 2


def test_a_shard_that_ran_nothing_passes_nothing(merge, tmp_path):
    report = json.loads((tmp_path / "out/1/report.json").read_text())
    report["skills"][0]["live"] = []
    (tmp_path / "out/1/report.json").write_text(json.dumps(report))
    assert errors(merge()) == ["Its shard did not run it. Run every job again."]
