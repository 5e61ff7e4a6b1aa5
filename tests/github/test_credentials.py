from tests.github.keyless import ACCESS_TOKEN, IDENTITY, RUNNER_TOKEN, federated
from tests.github.skills import LIVE, ROOMS_PATH, helpful


def test_a_job_with_an_identity_needs_no_key_and_shows_no_token(project, github, model):
    evals = helpful(project) / "evals/evals.json"
    tokens = (RUNNER_TOKEN, IDENTITY, ACCESS_TOKEN)
    evals.write_text(evals.read_text().replace('"id": "legal"', f'"id": "{" ".join(tokens)}"'))
    with federated(project, model):
        ran = project.run(project.open_pull(LIVE))
    assert ran.verdicts == {ROOMS_PATH: "pass"}
    shown = str([ran.log, ran.summary, ran.report, github.comments, github.check_runs])
    assert "[redacted]" in shown
    assert [token for token in tokens if token in shown] == []


def test_a_job_without_an_identity_is_told_which_permission_it_lacks(project, model):
    helpful(project)
    with federated(project, model):
        del project.secrets["ACTIONS_ID_TOKEN_REQUEST_URL"], project.secrets["ACTIONS_ID_TOKEN_REQUEST_TOKEN"]
        ran = project.run(project.open_pull(LIVE))
    assert ran.code == 3
    assert "id-token: write" in ran.summary


def test_a_fork_is_scanned_by_a_workflow_that_is_set_up_for_federation(project, model):
    helpful(project)
    with federated(project, model):
        job = project.job(project.open_pull(fork=True), rubric=True, base_url="")
        job.environment |= {name: value for name, value in project.secrets.items() if name.startswith("ANTHROPIC")}
        assert job.run().code == 0
    assert job.verdicts == {ROOMS_PATH: "scans_only"}


def test_another_providers_key_is_read_from_the_steps_variables(project, model):
    helpful(project)
    model.key = "loopback-openrouter-key"
    project.secrets = {"OPENROUTER_API_KEY": model.key}
    assert project.run(project.open_pull(LIVE), model="openrouter/vendor/scripted").verdicts == {ROOMS_PATH: "pass"}
