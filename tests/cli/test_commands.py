import asyncio
import subprocess
import sys

import pytest

import aces_ci
from aces_ci.cli import COMMANDS
from tests.support.command import aces
from tests.support.live import EXAMPLES, port_skill
from tests.support.model_server import ModelServer


def verdicts(report):
    return {skill["name"]: skill["verdict"] for skill in report["skills"]}


def test_every_command_has_help(tmp_path):
    listed = aces(tmp_path, "--help").out
    assert all(f"  {name} " in listed for name in COMMANDS)


def test_the_demo_without_docker_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    ran = aces(tmp_path, "demo")
    assert ran.code == 0
    assert "Without Docker" in ran.out
    assert "scripted stand-in" in ran.out
    assert "| `service-directory` | ✅ pass" in " ".join(ran.out.split())
    assert "`expense-limits` failed a live run; `careful-answers` has an inconclusive lift" in ran.out
    assert "cannot run its script" in ran.out
    assert list(tmp_path.iterdir()) == []


def test_the_demo_takes_a_real_model(tmp_path):
    with ModelServer() as server:
        model = ("--model", "anthropic/m", "--base-url", server.url)
        ran = aces(tmp_path, "demo", "--agent", "inline", *model, "--max-rounds", 2, "--format", "json")
    assert verdicts(ran.json)["service-directory"] == "pass"
    assert ran.json["notes"] == [f"anthropic/m is served by {server.url}, not by its provider."]
    assert all(skill["scores"]["rubric"] is not None for skill in ran.json["skills"])


@pytest.mark.parametrize(
    "call", ["from aces_ci import cli; cli.main(['scan', '--output', OUT])", "import aces_ci; aces_ci.scan(output=OUT)"]
)
def test_a_keyless_scan_imports_nothing_of_live_runs(tmp_path, call):
    heavy = {"numpy", "scipy", "docker", "aiohttp", "github", "genai_prices", "pydantic_ai", "openai", "anthropic"}
    heavy |= {"aces_ci.trials", "aces_ci.pipeline"}
    program = f"import sys; OUT = {str(tmp_path)!r}; {call}; print({heavy} & sys.modules.keys())"
    ran = subprocess.run([sys.executable, "-c", program], cwd=EXAMPLES, capture_output=True, text=True)
    assert ran.stdout.endswith("set()\n"), ran.stdout + ran.stderr


def test_showing_cases_imports_no_statistics_or_server():
    call = "from aces_ci import cli; cli.main(['cases', 'service-directory'])"
    program = f"import sys; {call}; print({{'numpy', 'scipy', 'aiohttp'}} & sys.modules.keys())"
    ran = subprocess.run([sys.executable, "-c", program], cwd=EXAMPLES, capture_output=True, text=True)
    assert "should load the skill" in ran.stdout
    assert ran.stdout.endswith("set()\n")


def test_the_api_scans(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    report = aces_ci.scan("service-directory")
    assert report.verdict == "pass"
    assert report.skills[0].scores.rubric is None
    assert aces_ci.scan(["service-directory"], house_rules={"author": True}).skills[0].findings


def test_the_api_example_runs(tmp_path):
    example = [sys.executable, EXAMPLES.parent / "custom_model.py"]
    ran = subprocess.run(example, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Round 2" in ran.stdout
    assert ran.stdout.splitlines()[-1].startswith("pass: +1.00")


def test_a_custom_model_that_raises_loses_trials_and_scores_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    port_skill(tmp_path / "ports")
    report = aces_ci.evaluate("ports", agent="inline", model=aces_ci.FunctionModel("broken", lambda _: 1 / 0))
    assert report.verdict == "error"
    assert report.skills[0].live[0].lift == {}
    assert "ZeroDivisionError" in report.skills[0].live[0].reasons[1]


async def scan_in_a_loop(**settings):
    return aces_ci.scan("skills", **settings)


def test_a_keyless_scan_works_inside_an_event_loop(clone):
    assert asyncio.run(scan_in_a_loop()).verdict == "pass"


def test_so_does_one_with_the_rubric(clone, server):
    report = asyncio.run(scan_in_a_loop(model="openai/m", base_url=f"{server.url}/v1"))
    assert report.skills[0].scores.rubric is not None
