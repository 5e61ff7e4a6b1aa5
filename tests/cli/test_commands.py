import subprocess
import sys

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
    assert (ran.code, "Without Docker" in ran.out, "scripted stand-in" in ran.out) == (0, True, True)
    assert "| `service-directory` | ✅ pass" in " ".join(ran.out.split())
    assert ("2 skills failed" in ran.out, "cannot run its script" in ran.out) == (True, True)
    assert list(tmp_path.iterdir()) == []


def test_the_demo_takes_a_real_model(tmp_path):
    with ModelServer() as server:
        model = ("--model", "anthropic/m", "--base-url", server.url)
        ran = aces(tmp_path, "demo", "--agent", "inline", *model, "--max-rounds", 2, "--format", "json")
    assert (verdicts(ran.json)["service-directory"], ran.json["notes"]) == ("pass", [])
    assert all(skill["scores"]["rubric"] is not None for skill in ran.json["skills"])


def test_doctor(tmp_path):
    port_skill(tmp_path / "ports")
    keyless = aces(tmp_path, "doctor", "--agent", "inline")
    assert (keyless.code, "OPENAI_API_KEY" in keyless.out) == (3, True)
    with ModelServer() as server:
        ready = aces(tmp_path, "doctor", "--agent", "inline", "--model", "anthropic/m", "--base-url", server.url)
    assert (ready.code, "1 with evals" in ready.out, len(server.requests)) == (0, True, 1)


def test_a_scan_imports_nothing_heavy():
    heavy = {"numpy", "scipy", "docker", "aiohttp", "git", "github", "genai_prices", "aces_ci.trials"}
    program = f"import sys, aces_ci.cli as cli; cli.main(['scan', '.']); print({heavy} & sys.modules.keys())"
    ran = subprocess.run([sys.executable, "-c", program], cwd=EXAMPLES, capture_output=True, text=True)
    assert ran.stdout.endswith("set()\n"), ran.stdout + ran.stderr


def test_the_api_scans(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    report = aces_ci.scan("service-directory")
    assert (report.verdict, report.skills[0].scores.rubric) == ("pass", None)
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
    assert (report.verdict, report.skills[0].live[0].lift) == ("error", {})
    assert "ZeroDivisionError" in report.skills[0].live[0].reasons[1]
