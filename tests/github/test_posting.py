from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from tests.github.skills import LIVE, broken, edit, harmful, helpful, plain
from tests.support.files import make_skill, write
from tests.support.github_server import BARE_TOKEN, READ_TOKEN

AT_ONCE = {"Retry-After": "0"}


def failing(verb, path_part, *faults):
    """Meets the first matching requests with these faults."""
    left = list(faults)
    return lambda *request: left.pop(0) if left and request[0] == verb and path_part in request[1] else None


def test_a_comment_past_the_first_page_is_edited_and_not_repeated(project, github):
    helpful(project, "a")
    opened = project.open_pull()
    for number in range(230):
        github.add_comment(1, "reviewer", f"Remark {number}")
    project.run(opened)
    plain(project, "b")
    project.run(project.update_pull())
    assert len(github.comments) == 231
    assert "skills/b" in github.comments[-1]["body"]


@pytest.mark.parametrize("fault", ["landed", "dropped", (403, "You have exceeded a secondary rate limit", AT_ONCE)])
def test_a_failed_post_leaves_exactly_one_comment(project, github, fault):
    helpful(project, "a")
    github.fault = failing("POST", "comments", fault)
    assert project.run(project.open_pull()).code == 0
    assert len(github.comments) == 1


def test_a_proxys_page_is_not_taken_for_an_empty_ledger(project, github):
    helpful(project, "a")
    github.fault = failing("GET", "comments", "html", (429, "Slow down", AT_ONCE))
    assert project.run(project.open_pull()).code == 0
    assert github.requests.count("GET issues/1/comments") == 3


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        ((502, "Server Error", AT_ONCE), 3),
        ((403, "API rate limit exceeded", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "9999999999"}), 1),
    ],
)
def test_failing_to_post_is_bounded_and_keeps_the_verdict(project, github, fault, tries):
    helpful(project, "a")
    github.fault = lambda verb, path: verb == "POST" and fault
    ran = project.run(project.open_pull())
    assert ran.code == 0
    assert ran.outputs["verdict"] == "pass"
    assert "skills/a" in ran.summary
    assert github.requests.count("POST check-runs") == github.requests.count("POST issues/1/comments") == tries
    assert sum(name == "warning" and "not fully posted" in rest for name, rest in ran.commands) == 2


def test_the_job_is_red_whatever_becomes_of_the_check_run(project, github):
    broken(project)
    github.fault = failing("POST", "check-runs", (422, "Validation Failed"))
    ran = project.run(project.open_pull())
    assert ran.code == 1
    assert ran.outputs["blocks"] == "true"
    assert github.check_runs == []


@pytest.mark.parametrize(("fork", "token"), [(True, READ_TOKEN), (False, READ_TOKEN), (False, BARE_TOKEN)])
def test_forks_and_dependabot_get_annotations_and_a_summary_and_no_traceback(project, github, fork, token):
    broken(project)
    ran = project.run(replace(project.open_pull(fork=fork), token=token))
    assert ran.code == 1
    assert github.comments == []
    assert "skills/broken" in ran.summary
    assert any(name == "error" and "file=skills/broken/SKILL.md,line=" in rest for name, rest in ran.commands)
    assert ("checks: write" in ran.log) != fork
    assert len(github.requests) <= (7 if fork else 6)


def test_hundreds_of_skills_with_emoji_fit_the_comment_and_the_check_run(project, github):
    for number in range(277):
        broken(project, f"{'🎉' * 40}-{number}")
    write(project.files, {f"data/{number}.txt": "x" for number in range(3001)})
    ran = project.run(project.open_pull())
    [comment], [check] = github.comments, github.check_runs
    assert ran.code == 1
    assert len(ran.verdicts) == 277
    assert len(check["annotations"]) == 250
    assert len({(note["path"], note["title"]) for note in check["annotations"]}) == 250
    for text in (comment["body"], check["output"]["summary"]):
        assert len(text.encode()) <= 60_000
        assert all(part in text for part in ("277", "Shortened", "/actions/runs/"))


def test_a_restarted_old_run_does_not_replace_newer_results(project, github, model):
    helpful(project)
    old = project.open_pull()
    edit(project)
    project.run(project.update_pull())
    newest = github.comments[0]["body"]
    project.label(LIVE)
    project.run(old.again())
    assert [comment["body"] for comment in github.comments] == [newest]
    assert model.requests == []


def test_overlapping_runs_leave_one_final_comment_and_lose_no_verdict(project, github, model):
    harmful(project)
    slow = project.job(project.open_pull(LIVE))

    def meanwhile(number, body):
        if number == 1:
            assert github.check_runs == []
            project.unlabel(LIVE)
            plain(project, "newer")
            project.run(project.update_pull())

    model.fault = meanwhile
    assert slow.run().code == 1
    [comment] = github.comments
    assert project.pull["head"]["sha"][:7] in comment["body"].partition("\n")[2]
    assert {check["status"] for check in github.check_runs} == {"completed"}
    assert project.run(project.label("docs")).verdicts["skills/rooms"] == "fail"


def test_an_outdated_retry_replaces_its_error_even_under_a_full_comment(project, github, model):
    harmful(project)
    event, later = project.open_pull(LIVE), []
    assert project.run(event, max_trials=0).code == 3
    [comment] = github.comments
    comment["body"] += "\n" * (60_000 - len(comment["body"].encode()))
    model.fault = lambda number, _: later.append(project.update_pull()) if number == 1 else None
    assert project.run(event.again()).code == 1
    assert len(comment["body"].encode()) <= 60_000
    model.requests.clear()
    assert project.run(later[0]).code == 1
    assert model.requests == []


def test_matrix_jobs_keep_separate_comments(project, github):
    helpful(project, "a")
    event = project.open_pull()
    for agent in ("codex", "builtin", "codex"):
        project.run(event, instance=f'{{\n  "agent": "{agent}"\n}}')
    assert len(github.comments) == 2
    assert {check["name"] for check in github.check_runs} == {"aces-ci report (codex)", "aces-ci report (builtin)"}


def test_names_ping_no_stranger_and_shift_no_table_cell(project, github):
    make_skill(project.files / "skills/@media|a|b <img src=x>")
    project.run(project.open_pull())
    tokens = MarkdownIt().enable("table").parse(github.comments[0]["body"])
    inline = [child for token in tokens for child in token.children or []]
    assert not any("@media" in child.content for child in inline if child.type != "code_inline")
    assert not any("<img" in token.content for token in [*tokens, *inline] if token.type.startswith("html"))
    cells = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
    assert cells[0].children[0].content == "skills/@media|a|b <img src=x>"
