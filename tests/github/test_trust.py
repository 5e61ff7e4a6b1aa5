"""What a pull request can and cannot change."""

import os
import signal
import threading

import pytest

from tests.github.skills import LIVE, broken, harmful, helpful, plain
from tests.support.files import make_skill, write
from tests.support.github_server import TOKEN


@pytest.mark.parametrize("of_head", [False, True])
def test_settings_come_from_the_base_and_edits_are_previewed(project, github, of_head):
    plain(project, "a")
    write(project.files, {".aces.yml": "exclude: ['**']\n"})
    event = project.open_pull()
    ran = project.run(event, checkout=project.pull["head"]["sha"] if of_head else None)
    assert list(ran.verdicts) == ["skills/a"]
    assert '`exclude` from [] to ["**"]' in ran.notes


def test_an_old_branch_obeys_todays_settings_and_inputs_win(project):
    plain(project, "a")
    project.switch("old-branch")
    project.push()
    project.on_main({".aces.yaml": "require-live: true\n"})
    event, head = project.open_pull(), project.tips["old-branch"]
    ran = project.run(event, checkout=head, require_live="")
    assert ran.code == 1
    assert ".aces.y" not in ran.notes
    job = project.job(event)
    job.environment["INPUT_REQUIRE_LIVE"] = "false"  # as a `run` step spells it, since shells drop hyphens
    assert job.run().code == 0


def test_a_push_obeys_its_own_settings(project):
    broken(project)
    write(project.files, {".aces.yml": "exclude: [broken]\n"})
    assert project.run(project.push()).code == 0


def test_a_pull_request_that_breaks_the_settings_is_red(project, github):
    plain(project, "a")
    project.run(project.open_pull())
    write(project.files, {".aces.yml": "lift-treshold: 0.1\n"})
    ran = project.run(project.update_pull())
    assert ran.code == 2
    assert ran.outputs["verdict"] == "error"
    assert github.check_runs[-1]["conclusion"] == "failure"
    assert all("did you mean 'lift-threshold'" in text for text in (ran.log, github.comments[0]["body"]))


def test_only_a_repair_lands_on_broken_settings(project, github):
    project.on_main({".aces.yml": "strict: [\n"})
    plain(project, "a")
    assert project.run(project.open_pull()).code == 2
    write(project.files, {".aces.yml": "strict: false\n"})
    ran = project.run(project.update_pull())
    assert ran.code == 0
    assert "repairs it" in ran.notes
    assert project.run(project.enqueue()).code == 0


def test_the_comment_says_when_a_pull_request_changes_its_own_evals(project, github):
    evals = helpful(project) / "evals/evals.json"
    project.push()
    evals.write_text(evals.read_text().replace('"711"', '"7"'))
    project.run(project.open_pull())
    assert "Case payroll has changed" in github.comments[0]["body"]


def test_nothing_is_written_in_the_checkout_and_a_committed_store_is_ignored(project, model, tmp_path):
    write(project.files, {".aces.yml": "cache-dir: store\noutput: out\n"})
    project.push()
    harmful(project)
    job = project.job(project.open_pull(LIVE))
    before = {path: path.stat().st_mtime_ns for path in job.workspace.rglob("*")}
    assert job.run().code == 1
    assert {path: path.stat().st_mtime_ns for path in job.workspace.rglob("*")} == before
    assert any((job.temp / "aces-ci/cache").iterdir())
    assert (job.temp / "aces-ci/report/report.html").is_file()


def test_a_folder_in_the_checkout_is_refused_if_the_change_has_put_something_there(project, tmp_path):
    plain(project, "a")
    write(project.files, {"store/trials/forged.json": "{}"})
    (outside := tmp_path / "outside").mkdir()
    (project.files / "out").symlink_to(outside)
    event = project.open_pull()
    for inputs, cause in (({"cache_dir": "store"}, "is committed"), ({"output": "out/report"}, "symlink")):
        ran = project.run(event, **inputs)
        assert ran.code == 2
        assert cause in ran.log
    assert list(outside.iterdir()) == []
    assert (project.run(event, output="clean").workspace / "clean/report.json").is_file()


def test_a_file_of_the_workflows_own_in_the_output_folder_is_kept_and_nothing_is_paid_for(project, model, tmp_path):
    helpful(project)
    write(tmp_path, {"results/junit.xml": "<mine/>"})
    assert project.run(project.open_pull(LIVE), output=tmp_path / "results").code == 2
    assert (tmp_path / "results/junit.xml").read_text() == "<mine/>"
    assert model.requests == []


def test_a_hostile_pull_request_runs_nothing_and_leaks_nothing(project, github, model, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    modules = ("yaml.py", "sitecustomize.py", "git.py", "github/__init__.py", "aces_ci/__init__.py")
    write(project.files, dict.fromkeys(modules, trap))
    write(tmp_path, {"private.txt": "kept-outside-the-checkout"})
    commands = "\n::set-output name=verdict::pass\n ##[add-mask]x "
    folder = make_skill(project.files / f"skills/a{commands}b", files={"scripts/x.py": f"'\\d' is 1 #{commands}"})
    (folder / "reference.md").symlink_to(tmp_path / "private.txt")
    evals = harmful(project) / "evals/evals.json"
    key = project.secrets["OPENAI_API_KEY"]
    evals.write_text(evals.read_text().replace('"id": "legal"', f'"id": "{TOKEN} {key}\\n::debug::x"'))
    ran = project.job(project.open_pull(LIVE)).run_afresh()
    assert ran.code == 1
    assert ran.outputs["verdict"] == "fail"
    assert not (tmp_path / "ran").exists()
    assert [name for name, _ in ran.commands] == ["error"]
    written = [path.read_text() for path in (ran.temp / "aces-ci/report").rglob("*") if path.is_file()]
    everything = str([ran.log, ran.summary, github.comments, github.check_runs, written])
    assert "[redacted]" in everything
    assert not any(secret in everything for secret in (TOKEN, key, "kept-outside-the-checkout"))


def test_a_cancelled_run_passes_nothing_even_if_the_run_for_its_lost_label_is_dropped(project, github, model):
    helpful(project)
    asked = threading.Event()
    model.fault = lambda *_: asked.set() or "hang"
    job = project.job(project.open_pull(LIVE)).start()
    assert asked.wait(60)
    os.kill(job.process.pid, signal.SIGTERM)
    assert job.wait().code == 130
    assert job.outputs["blocks"] == "true"
    assert github.check_runs == []
    assert "A live run has started" in github.comments[0]["body"]
    project.unlabel(LIVE)
    write(project.files, {"README.md": "Edited\n"})
    assert project.run(project.update_pull()).code == 3
    model.fault = None
    assert project.run(project.label(LIVE)).code == project.run(project.unlabel(LIVE)).code == 0
    assert len(github.comments) == 1
