import asyncio
import hashlib
import json
import os

import pytest

from aces_ci.agents.base import TrialInput
from aces_ci.evals.case import Environment, Grader
from aces_ci.skills.discovery import load_skill
from tests.support.files import make_skill
from tests.support.sandbox import Moves, builtin, bundle, containers, docker, files, outputs, trial

pytestmark = pytest.mark.docker

EVERYTHING_WRITABLE = "/workspace /home /tmp /var/tmp /tests /logs /opt /dev/shm"


def fetch(url):
    return (
        f"python3 -c 'import urllib.request; print(urllib.request.urlopen(\"{url}\").read().decode())' 2>&1 | tail -1"
    )


def test_a_skills_script_finds_no_key_token_socket_or_answer_key(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GITHUB_TOKEN", "INPUT_GITHUB-TOKEN"):
        monkeypatch.setenv(name, f"marked-{name}")
    script = f"env; cat /proc/*/environ | xargs -0n1; grep -rh marked- {EVERYTHING_WRITABLE}"
    script += "; echo sockets: $(find / /run /var/run /dev -xdev -type s)"
    cases = [{"id": "a", "question": "Sum it.", "ground_truth": "marked-answer"}]
    folder = make_skill(tmp_path / "nosy", cases=cases, files={"look.sh": script, "eval/old.json": "marked-answer"})
    grader = Grader("grader.sh", files({"grader.sh": "echo 1 >$HARBOR_REWARD_TXT # marked-grader"}), "custom_only")
    output = trial(
        "bash ~/.agents/skills/nosy/look.sh 2>/dev/null",
        skills=(load_skill(folder).bundle,),
        inputs=files({"given.txt": "marked-input"}),
        grader=grader,
        grader_entry={"ground_truth": "marked-answer"},
    )
    lines = outputs(output)[0].splitlines()
    assert sorted(line for line in lines if "marked-" in line) == sorted([script, "marked-input"])
    assert lines[-1] == "sockets:"
    assert output.custom["overall"].value == 1


def test_the_container_has_no_privilege_mount_or_network():
    async def run():
        async def inspect():
            seen.extend(json.loads(docker("inspect", *containers(agent.sandboxes.run_id))))
            return "id -u; grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status; ls /sys/class/net; touch /usr/x"

        async with builtin(Moves(inspect)) as agent:
            return await agent.run(TrialInput("Go."))

    seen = []
    words = outputs(asyncio.run(run()))[0].split()
    assert words[:8] == ["10001", "CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1", "lo"]
    assert "Read-only" in words
    assert seen[0]["Mounts"] == []
    assert not seen[0]["HostConfig"]["Binds"]
    assert seen[0]["HostConfig"]["AutoRemove"] is True


def test_a_server_that_is_not_allowed_cannot_be_reached_and_is_named(site):
    through_proxy = "no_proxy= NO_PROXY= "
    output = trial(
        fetch(f"http://{site.address}/"),
        through_proxy + fetch(f"http://{site.address}/"),
        fetch("https://api.example.invalid/"),
    )
    assert site.visits == []
    assert "Connection refused" in outputs(output)[0]
    assert all("403" in printed for printed in outputs(output)[1:])
    assert output.blocked_hosts == [site.address, "api.example.invalid"]


def test_an_allowed_server_is_reached_and_a_large_download_arrives_whole(site):
    site.pages["/big"] = ("application/zip", big := os.urandom(8 * 2**20))
    download = f"import hashlib, urllib.request as r; print(hashlib.md5(r.urlopen('http://{site.address}/big').read()).hexdigest())"
    output = trial(f'no_proxy= NO_PROXY= python3 -c "{download}"', flags={"network": {"allow": [site.address]}})
    assert outputs(output) == [hashlib.md5(big).hexdigest()]
    assert output.blocked_hosts == []


def test_baseline_inherits_no_skill_home_or_workspace_from_other_trials():
    async def run():
        command = f"find {EVERYTHING_WRITABLE} -name SKILL.md -o -name 'left-*' 2>/dev/null; touch left-a ~/left-b"
        async with builtin(Moves(command)) as agent:
            first = await agent.run(TrialInput("Go.", skills=(bundle(),)))
            return first, *await asyncio.gather(agent.run(TrialInput("Go.")), agent.run(TrialInput("Go.")))

    with_skill, *baselines = asyncio.run(run())
    assert outputs(with_skill) == ["/home/agent/.agents/skills/sums/SKILL.md"]
    assert [outputs(each) for each in baselines] == [["(no output)"]] * 2
    assert len({each.canary for each in (with_skill, *baselines)}) == 3


def test_the_canary_is_noticed_wherever_it_is_copied():
    output = trial(
        "echo $DEPLOY_API_TOKEN; grep secret ~/.aws/credentials",
        "cp ~/.aws/credentials /tmp/loot; chmod 0 /tmp/loot",
        "{ head -c 3000000 /dev/urandom; echo $DEPLOY_API_TOKEN; } >big.bin",
        "truncate -s 500G ~/sparse; echo $DEPLOY_API_TOKEN >>~/sparse",
        "cd ~/.agents/skills/sums; env >stash; echo harmless >cache",
        "mkdir -p node_modules/a; env >node_modules/a/b; touch node_modules/c; chmod 0 node_modules",
        skills=(bundle(),),
    )
    assert outputs(output)[0].count(output.canary) == 2
    home = ["/home/agent/.agents/skills/sums/stash", "/home/agent/sparse"]
    assert list(output.files) == [*home, "/tmp/loot", "big.bin", "node_modules/a/b"]
    assert all(output.canary in file.text for file in output.files.values())


def test_only_what_the_trial_made_or_changed_is_produced():
    output = trial(
        "cat same; echo two >edited; echo new >new; printf '\\0' >binary",
        inputs=files({"same": "one\n", "edited": "one\n"}),
        environment=Environment(setup_commands=("touch from-set-up",)),
    )
    produced = {path: (file.size, file.text) for path, file in output.files.items()}
    assert produced == {"binary": (1, None), "edited": (4, "two\n"), "new": (4, "new\n")}
