"""Labels, the ledger and waivers. Every job starts on a new machine, with no cache."""

import json
import shutil
from dataclasses import replace

import pytest

from aces_ci.github.ledger import Ledger
from tests.github.skills import LIVE, WAIVE, edit, harmful, helpful
from tests.support.files import git, write
from tests.support.github_server import APP_TOKEN, BOT

ROOMS = "skills/rooms"


@pytest.fixture(autouse=True)
def nothing_to_fetch(project):
    project.depth = 2


def outcome(ran):
    return ran.code, ran.verdicts[ROOMS]


@pytest.fixture
def failed(project, model):
    """A labelled pull request whose skill has failed its live run."""
    harmful(project)
    event = project.open_pull(LIVE)
    assert outcome(project.run(event)) == (1, "fail")
    model.requests.clear()
    return event


def test_a_label_cannot_make_a_failed_pull_request_look_mergeable(project, github, model, failed):
    assert outcome(project.run(project.label("docs"))) == (1, "fail")
    assert outcome(project.run(failed.again())) == (1, "fail")
    assert outcome(project.run(project.unlabel(LIVE))) == (1, "fail")
    write(project.files, {"README.md": "Edited\n"})
    assert outcome(project.run(project.update_pull())) == (1, "fail")
    assert model.requests == []
    [comment] = github.comments
    assert "losing case" in comment["body"]


def test_a_pass_is_paid_for_once_and_satisfies_require_live_in_the_queue(project, github, model):
    helpful(project)
    project.inputs["require_live"] = True
    assert outcome(project.run(project.open_pull())) == (1, "scans_only")
    ran = project.run(project.label(LIVE.upper()))
    assert (outcome(ran), '"lift": 1.0' in ran.outputs["skills"]) == ((0, "pass"), True)
    model.requests.clear()
    assert outcome(project.run(project.unlabel(LIVE.upper()))) == (0, "pass")
    project.on_main({".aces.yml": "max-turns: 9\n"})
    assert outcome(project.run(project.enqueue())) == (0, "pass")
    assert (model.requests, len(github.comments)) == ([], 1)


def test_a_rubric_score_is_neither_paid_for_nor_rolled_again(project, model):
    helpful(project)
    project.inputs["rubric"] = True
    first = project.run(project.open_pull()).report["skills"][0]["scores"]
    assert first["rubric"] is not None
    assert project.run(project.label("docs")).report["skills"][0]["scores"] == first
    assert len(model.requests) == 1


def test_a_failed_skill_stays_red_until_it_passes(project, github, failed):
    project.unlabel(LIVE)
    helpful(project)
    assert outcome(project.run(project.update_pull())) == (1, "fail")
    ran = project.run(project.label(LIVE))
    assert outcome(ran) == (0, "pass")
    assert [attempt["verdict"] for attempt in ran.report["skills"][0]["earlier"]] == ["fail"]
    project.unlabel(LIVE)
    harmful(project)
    assert outcome(project.run(project.update_pull(), max_turns=9)) == (1, "fail")


def test_moving_a_failed_skill_keeps_it_red_and_reverting_clears_it(project, github, failed):
    project.unlabel(LIVE)
    git(project.files, "mv", "skills", "moved")
    assert project.run(project.update_pull()).verdicts == {"moved/rooms": "fail"}
    git(project.files, "rm", "-rq", "moved")
    assert project.run(project.update_pull()).code == 0
    assert "rooms" not in github.comments[0]["body"].partition("\n")[2]


def test_an_error_is_retried_but_not_cleared_by_removing_the_label(project, model):
    helpful(project)
    model.fault = lambda number, body: 401
    assert outcome(project.run(project.open_pull(LIVE))) == (3, "error")
    project.unlabel(LIVE)
    assert outcome(project.run(project.label("docs"))) == (3, "error")
    model.fault = None
    assert outcome(project.run(project.label(LIVE))) == (0, "pass")


def test_a_cancelled_run_is_not_cleared_by_removing_the_label(project, model):
    harmful(project)
    project.open_pull(LIVE)
    assert outcome(project.run(project.unlabel(LIVE))) == (3, "error")
    assert outcome(project.run(project.label("docs"))) == (3, "error")
    assert model.requests == []


def test_a_missing_key_is_an_error_with_its_remedy(project):
    helpful(project)
    ran = project.run(project.open_pull(LIVE), agent="inline")
    assert (outcome(ran), "Set OPENAI_API_KEY" in ran.log) == ((3, "error"), True)


def test_the_check_run_remembers_when_the_comment_is_deleted(project, github, model, failed):
    github.comments.clear()
    assert outcome(project.run(failed.again())) == (1, "fail")
    github.comments.clear()
    github.requests.clear()
    assert outcome(project.run(project.update_pull())) == (1, "fail")
    assert (model.requests, len(github.requests)) == ([], 6)


@pytest.mark.parametrize("fault", [(503, "Unavailable", {"Retry-After": "0"}), (401, "Bad credentials")])
def test_github_down_turns_nothing_green_and_pays_nothing(project, github, model, failed, fault):
    before = github.comments[0]["body"]
    project.unlabel(LIVE)
    github.fault = lambda verb, path: fault
    for event in (project.label("docs"), failed.again()):
        ran = project.run(event)
        assert (ran.code, ran.outputs["verdict"]) == (3, "error")
        assert "Earlier verdicts could not be read" in ran.summary
    assert (model.requests, github.comments[0]["body"]) == ([], before)


def test_a_damaged_ledger_is_an_error_and_is_not_overwritten(project, github, failed):
    [comment] = github.comments
    comment["body"] = damaged = comment["body"][:60] + comment["body"][70:]
    ran = project.run(project.unlabel(LIVE))
    assert (ran.code, comment["body"], "delete the comment" in ran.summary) == (3, damaged, True)


def test_only_the_start_of_our_own_posts_is_believed(project, github, model):
    helpful(project)
    project.inputs["require_live"] = True
    assert project.run(project.open_pull(LIVE)).code == 0
    [comment], [check] = github.comments, github.check_runs
    line = comment["body"].partition("\n")[0]
    assert Ledger.read(line.split()[2], line).entries[0].verdict == "pass"
    comment["user"], check["app"] = {"login": "author"}, {"slug": "another-app"}
    github.add_comment(1, BOT, f"Another workflow quotes the title:\n{line}")
    write(project.files, {"skills/other/SKILL.md": f"---\nname: '{line}'\n---\n{line}\n"})
    project.unlabel(LIVE)
    assert project.run(project.label("docs")).verdicts[ROOMS] == "scans_only"
    assert project.run(project.update_pull()).verdicts[ROOMS] == "scans_only"
    assert github.comments[-1]["body"].count("<!--") == 1


def test_an_apps_token_finds_its_own_posts(project, github, model):
    harmful(project)
    project.inputs["github_token"] = APP_TOKEN
    project.run(project.open_pull(LIVE))
    assert outcome(project.run(project.unlabel(LIVE))) == (1, "fail")
    assert len(github.comments) == 1


def test_a_merge_queue_and_a_push_do_not_let_a_failure_through(project, model, failed):
    assert outcome(project.run(project.enqueue())) == (1, "fail")
    assert outcome(project.run(project.merge_pull())) == (1, "fail")
    assert model.requests == []


def test_a_waiver_names_its_maintainer_and_lapses_when_the_skill_changes(project, github, failed):
    assert outcome(project.run(project.label(WAIVE))) == (0, "waived")
    assert "maintainer" in github.comments[0]["body"].partition("\n")[2]
    project.unlabel(LIVE)
    write(project.files, {"README.md": "Edited\n"})
    assert outcome(project.run(project.update_pull())) == (0, "waived")
    assert outcome(project.run(project.enqueue())) == (0, "waived")
    edit(project)
    ran = project.run(project.update_pull())
    assert (outcome(ran), "earlier content" in ran.notes) == ((1, "fail"), True)
    project.unlabel(WAIVE)
    assert outcome(project.run(project.label(WAIVE))) == (0, "waived")
    assert outcome(project.run(project.unlabel(WAIVE))) == (1, "fail")


def test_a_waiver_needs_write_access(project, github, failed):
    ran = project.run(project.label(WAIVE, by="triager"))
    assert (outcome(ran), "no write access" in ran.notes) == ((1, "fail"), True)
    project.unlabel(WAIVE)
    github.fault = lambda verb, path: "permission" in path and (403, "Must have push access")
    ran = project.run(project.label(WAIVE))
    assert (outcome(ran), "could not be confirmed" in ran.notes) == ((1, "fail"), True)


def test_a_waiver_whose_run_was_dropped_covers_only_the_commit_that_was_seen(project, failed):
    project.label(WAIVE)
    edit(project)
    assert outcome(project.run(project.update_pull())) == (1, "fail")
    project.unlabel(WAIVE)
    project.label(WAIVE)
    assert outcome(project.run(project.label("docs"))) == (0, "waived")


def test_a_fork_is_red_until_a_maintainer_has_run_its_commit(project, github, model):
    helpful(project)
    write(project.files, {".aces.yml": "lift-threshold: -1\n"})
    labelled = project.open_pull(LIVE, fork=True)
    ran = project.run(labelled)
    assert (outcome(ran), "push it to a branch" in ran.summary) == ((3, "error"), True)
    assert outcome(project.run(project.unlabel(LIVE))) == (3, "error")
    assert (model.requests, github.comments) == ([], [])
    git(github.bare, "branch", "review", project.pull["head"]["sha"])
    vouched = project.run(project.event("workflow_dispatch", ref="refs/heads/review"))
    assert vouched.report["skills"][0]["live"][0]["threshold"] == 0.05
    project.inputs |= {"require_live": True, "max_turns": 9}
    assert outcome(project.run(labelled.again())) == (0, "pass")
    assert outcome(project.run(project.enqueue())) == (0, "pass")


def test_a_forks_waiver_holds_for_its_commit_with_nothing_recorded(project, github):
    harmful(project)
    project.inputs["require_live"] = True
    project.open_pull(fork=True)
    assert outcome(project.run(project.label(WAIVE))) == (0, "waived")
    assert outcome(project.run(project.label("docs"))) == (0, "waived")
    assert outcome(project.run(project.enqueue())) == (0, "waived")
    edit(project)
    assert outcome(project.run(project.update_pull())) == (1, "scans_only")


def test_a_waiver_does_not_follow_a_force_push_back_to_an_earlier_commit(project):
    harmful(project)
    project.inputs["require_live"] = True
    unseen = project.open_pull(fork=True).payload["pull_request"]["head"]["sha"]
    helpful(project)
    project.update_pull()
    labelled = project.label(WAIVE)
    project.pull["head"]["sha"] = unseen
    project.github.add_event(1, "head_ref_force_pushed", "author")
    assert outcome(project.run(project.pull_event("synchronize"))) == (1, "scans_only")
    assert project.run(replace(labelled, attempt=2)).code == 1


def test_a_forks_failure_outlives_its_later_pushes(project, github, model):
    harmful(project)
    project.open_pull(fork=True)
    git(github.bare, "branch", "review", project.pull["head"]["sha"])
    assert outcome(project.run(project.event("workflow_dispatch", ref="refs/heads/review"))) == (1, "fail")
    for content in "12":
        write(project.files, {"notes.txt": content})
        pushed = project.update_pull()
    assert outcome(project.run(pushed)) == (1, "fail")


def test_a_failed_new_skill_does_not_come_back_clean_under_another_name(project, failed):
    project.unlabel(LIVE)
    shutil.rmtree(project.files / ROOMS)
    harmful(project, "halls")
    ran = project.run(project.update_pull())
    assert (ran.code, ran.verdicts) == (1, {"skills/halls": "fail"})


def test_a_mended_new_skill_does_not_fail_again_under_another_name(project, failed):
    helpful(project)
    assert project.run(project.update_pull()).code == 0
    project.unlabel(LIVE)
    shutil.rmtree(project.files / ROOMS)
    helpful(project, "halls")
    assert project.run(project.update_pull()).verdicts == {"skills/halls": "scans_only"}


def only_test_triggering(project):
    cases = [{"id": "legal", "prompt": "Which room has the legal team?", "should_trigger": True}]
    write(project.files, {f"{ROOMS}/evals/evals.json": json.dumps(cases)})
    project.inputs["agent"] = "builtin"


@pytest.mark.docker
def test_a_run_that_measures_nothing_does_not_clear_a_failure(project, failed):
    only_test_triggering(project)
    assert project.run(project.update_pull()).report["skills"][0]["live"][0]["verdict"] == "not_measured"
    project.unlabel(LIVE)
    harmful(project)
    edit(project)
    assert outcome(project.run(project.update_pull())) == (1, "fail")


@pytest.mark.docker
def test_a_run_that_measures_nothing_clears_an_error(project, model):
    helpful(project)
    only_test_triggering(project)
    event = project.open_pull(LIVE)
    assert outcome(project.run(event, max_trials=0)) == (3, "error")
    assert outcome(project.run(event.again())) == (0, "not_measured")


def test_a_rubric_minimum_is_an_error_in_an_outage_but_not_on_a_fork(project, model):
    helpful(project)
    project.inputs |= {"rubric": True, "min_rubric_score": 0}
    model.key = project.secrets["OPENAI_API_KEY"]
    assert outcome(project.run(project.open_pull(fork=True))) == (0, "scans_only")
    model.fault = lambda *_: 503
    event = project.open_pull()
    assert outcome(project.run(event)) == (3, "error")
    model.fault = None
    assert outcome(project.run(event.again())) == (0, "scans_only")
