import shutil
from pathlib import Path

import click
import pytest

import aces_ci
from aces_ci.cli import output
from aces_ci.report import folder
from aces_ci.settings import Settings
from tests.support.command import aces
from tests.support.files import make_skill, write
from tests.support.live import live, port_skill

FORMS = ["report.json", "report.md", "report.sarif", "junit.xml", "report.html", "events.jsonl"]
WRITTEN_BY_0_1_0 = Path(__file__).parent / "output-0.1.0"


def measure(clone, server, *flags):
    return live(clone, server, "skills", "--max-rounds", 2, *flags)


@pytest.mark.parametrize("name", [*FORMS, "trials", "cards", "cards/skills/ports/BENCHMARK.md"])
def test_a_file_of_the_users_is_refused_before_any_spend(clone, server, name):
    write(clone, {f"out/{name}": "mine"})
    ran = measure(clone, server, "--output", "out")
    assert ran.code == 2
    assert f"out/{name}" in ran.err
    assert (clone / "out" / name).read_text() == "mine"
    assert not server.requests


@pytest.mark.parametrize(
    "command",
    [
        ["scan"],
        ["check"],
        ["run", "--dry-run"],
        ["stress", "skills/ports"],
        ["merge", "shards"],
        ["demo"],
        ["grade", str(WRITTEN_BY_0_1_0)],
    ],
    ids=lambda command: command[0],
)
def test_by_every_command(clone, command):
    write(clone, {"out/junit.xml": "<testsuites/>"})
    ran = aces(clone, *command, "--output", "out")
    assert "out/junit.xml was not written by aces-ci" in ran.err
    assert [path.name for path in (clone / "out").iterdir()] == ["junit.xml"]


@pytest.mark.parametrize("call", ["scan", "evaluate"])
def test_and_by_the_api(clone, call):
    write(clone, {"out/report.md": "mine"})
    with pytest.raises(aces_ci.AcesError, match="left alone"):
        getattr(aces_ci, call)("skills", output="out")


def test_also_where_it_took_the_place_of_one_of_ours(clone):
    aces(clone, "scan", "--output", "out")
    write(clone, {"out/junit.xml": '<?xml version="1.0"?>\n<testsuites name="pytest tests"/>'})
    assert aces(clone, "scan", "--output", "out").code == 2


@pytest.mark.parametrize("link", ["trials", "trials/abc", "cards/skills", "report.md"])
def test_a_link_in_the_folder_is_never_written_through(clone, link):
    (clone / "out" / link).parent.mkdir(parents=True)
    (clone / "out" / link).symlink_to(clone / "skills")
    assert f"out/{link}" in aces(clone, "scan", "--output", "out").err


def test_other_files_may_share_the_folder(clone):
    write(clone, {"out/notes.md": "mine", "out/report.json": ""})
    for _ in range(2):
        assert aces(clone, "check", "--output", "out").code == 0
    assert (clone / "out/notes.md").read_text() == "mine"


def test_a_folder_from_0_1_0_is_ours(clone, server):
    shutil.copytree(WRITTEN_BY_0_1_0, clone / "out")
    assert measure(clone, server, "--output", "out").code == 0


@pytest.mark.parametrize("command", [["scan"], ["check"], ["run", "--dry-run"]], ids=" ".join)
def test_a_scan_or_a_dry_run_never_replaces_a_live_report(clone, command):
    shutil.copytree(WRITTEN_BY_0_1_0, clone / "out")
    ran = aces(clone, *command, "--output", "out")
    assert ran.code == 2
    assert "live run's report" in ran.err
    for name in FORMS:
        assert (clone / "out" / name).read_bytes() == (WRITTEN_BY_0_1_0 / name).read_bytes()


def test_a_scan_still_runs_where_the_settings_file_names_that_folder(clone):
    shutil.copytree(WRITTEN_BY_0_1_0, clone / "out")
    write(clone, {".aces.yml": "output: out\n"})
    ran = aces(clone, "scan")
    assert ran.code == 0
    assert "nothing is written there" in ran.err
    assert (clone / "out/report.json").read_bytes() == (WRITTEN_BY_0_1_0 / "report.json").read_bytes()


def test_a_live_run_keeps_the_paid_report_that_it_follows(clone, server):
    paid = measure(clone, server).json
    keyless = aces(clone, "run", "skills", "--agent", "inline")
    assert keyless.code == 3
    (kept,) = (clone / ".aces/output").glob("report-*.json")
    assert aces(clone, "report", kept, "--format", "json").json == paid


def test_a_run_that_paid_nothing_leaves_no_copy(clone, server):
    for _ in range(3):
        measure(clone, server)
    assert len(list((clone / ".aces/output").glob("report-*.json"))) == 1


def test_a_file_that_appears_during_the_run_costs_neither_itself_nor_the_report(clone):
    write(clone, {"out/junit.xml": "mine"})
    with pytest.raises(aces_ci.AcesError):
        folder.write_outputs(folder.read_report(WRITTEN_BY_0_1_0), clone / "out")
    assert (clone / "out/junit.xml").read_text() == "mine"
    assert folder.read_report(clone / "out").verdict == "pass"


def test_a_closed_pipe_does_not_cost_the_report(clone, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr(click, "echo", closed)
    with pytest.raises(BrokenPipeError):
        output.finish(folder.read_report(WRITTEN_BY_0_1_0), Settings(output=clone / "out"), "text")
    assert (clone / "out/report.json").is_file()


def test_no_card_lies_in_a_hidden_folder(clone):
    make_skill(clone / ".claude/skills/totals")
    aces(clone, "scan", ".claude", "--output", "out")
    assert (clone / "out/cards/_claude/skills/totals/BENCHMARK.md").is_file()


def test_a_card_goes_only_on_the_skill_that_was_measured(clone, server):
    measure(clone, server, "--output", "skills/ports/out")
    for _ in range(2):
        assert aces(clone, "report", "skills/ports/out", "--cards").code == 0
    (clone / "skills/ports/BENCHMARK.svg").unlink()
    port_skill(clone / "skills/ports", known=[])
    ran = aces(clone, "report", "skills/ports/out", "--cards")
    assert "has changed since this run" in ran.err
    assert not (clone / "skills/ports/BENCHMARK.svg").exists()


def test_cards_replace_only_earlier_cards(clone, server):
    port_skill(clone / "skills/partial", known=["billing"])
    make_skill(clone / "skills/without-evals")
    measure(clone, server, "--output", "out")
    write(clone, {"skills/partial/BENCHMARK.md": "mine"})
    assert "skills/partial/BENCHMARK.md was not written by aces-ci" in aces(clone, "report", "out", "--cards").err
    assert not (clone / "skills/ports/BENCHMARK.md").exists()

    (clone / "skills/partial/BENCHMARK.md").unlink()
    assert aces(clone, "report", "out", "--cards").code == 0
    assert "Verdict: pass" in (clone / "skills/ports/BENCHMARK.md").read_text()
    assert ">+0.25 " in (clone / "skills/partial/BENCHMARK.svg").read_text()
    assert not (clone / "skills/without-evals/BENCHMARK.md").exists()


def test_cards_are_written_only_from_where_the_run_was_made(clone):
    assert "where the run was made" in aces(clone / "skills", "report", WRITTEN_BY_0_1_0, "--cards").err
