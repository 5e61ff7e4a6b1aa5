import json
import shutil

import pytest

from tests.github.skills import LIVE, harmful, helpful
from tests.support.files import write


def plan(project, event):
    planned = project.run(event, command="plan", shards=2)
    assert planned.code == 0
    return json.loads(planned.outputs["shards"])


def merge(project, event, shards):
    job = project.job(event, command="merge")
    for number, shard in enumerate(shards):
        shutil.copytree(shard.temp / "aces-ci/report", job.temp / f"aces-ci/shards/shard-{number}")
    return job.run()


def only_all_shards_give_a_verdict(project, event, shards):
    partial = merge(project, event, [shard for shard in shards if "skills/good" in shard.verdicts])
    assert partial.code == 3
    assert partial.verdicts == {"skills/bad": "error", "skills/good": "pass"}
    whole = merge(project, event, shards)
    assert whole.code == 1
    assert whole.verdicts == {"skills/bad": "fail", "skills/good": "pass"}


def test_only_the_merge_posts_and_gates_and_nothing_is_paid_for_twice(project, github, model):
    helpful(project, "good")
    harmful(project, "bad")
    assert plan(project, project.open_pull()) == []
    event = project.label(LIVE)
    names = plan(project, event)
    assert names == ["1/2", "2/2"]

    def run(name):
        job = project.job(event, command="run", shard=name, instance=json.dumps({"shard": name}))
        job.environment["GITHUB_JOB"] = "run"
        return job.run()

    shards = [run(name) for name in names]
    assert [shard.code for shard in shards] == [0, 0]
    assert github.comments == []
    assert github.check_runs == []
    model.requests.clear()
    only_all_shards_give_a_verdict(project, event, shards)
    assert plan(project, event) == []
    assert [run(name).verdicts for name in names] == [shard.verdicts for shard in shards]
    assert model.requests == []
    assert len(github.comments) == 1


def test_committed_files_cannot_pose_as_shards(project):
    write(project.files, {"shards/0/report.json": "{}"})
    ran = project.run(project.open_pull(LIVE), command="merge", **{"from": "shards"})
    assert ran.code == 2
    assert "is committed" in ran.log


@pytest.mark.parametrize("inputs", [{"shard": "1/2"}, {"command": "run"}, {"command": "marge"}])
def test_a_step_cannot_check_only_a_part_by_mistake(project, inputs):
    ran = project.run(project.push(), **inputs)
    assert ran.code == 2
    assert "command" in ran.log
