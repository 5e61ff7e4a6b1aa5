"""Each kind of input, at a usual size and at ten times that, through each interface that takes it.

Needs Docker. From the repository's root: python -m benchmarks.workloads [WORD...], where words choose the rows.
"""

import random
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import replace
from pathlib import Path

from benchmarks import inputs
from benchmarks.catalogs import PARAGRAPHS, make_catalog
from benchmarks.interfaces import IMAGE, INTERFACES, Workload
from benchmarks.measure import Counting
from tests.support.model_server import ModelServer
from tests.support.runner import build_image

COMMAND = ("command",)
INLINE = {"agent": "inline", "max_rounds": 1}
BUILTIN = {"agent": "builtin", "max_rounds": 1, "build_network": "host"}
WHOLE_PLUGIN = BUILTIN | {"agent": "claude-code", "model": "anthropic/claude-sonnet-4-6", "together": True}


class Wordy(Counting):
    """Follows each answer with some 8,000 characters of Markdown."""

    async def complete(self, request):
        reply = await super().complete(request)
        if request.json_schema is not None:
            return reply
        paragraphs = random.Random(self.calls).sample(PARAGRAPHS, 20)
        return replace(reply, text="\n\n## More\n\n".join([reply.text, *paragraphs]))


def cases_in(report):
    return [case for skill in report["skills"] for result in skill["live"] for case in result["cases"]]


def grades_with_the_skill(case):
    return [trial["grade"] for trial in case["trials"] if trial["arm"] == "with_skill" and trial["grade"]]


def solved(report):
    """Counts the cases whose first check the skill's arm passed."""
    return sum(any(grade["checks"][0]["passed"] for grade in grades_with_the_skill(case)) for case in cases_in(report))


def rightly_triggered(report):
    right = 0
    for case in cases_in(report):
        loads = {bool(grade["loaded_skills"]) for grade in grades_with_the_skill(case)}
        right += loads == {case["activation"] == "expected"}
    return right


def fewest_turns(report):
    """Counts the model's replies in the shortest conversation."""
    return min(trial["usage"]["calls"] for case in cases_in(report) for trial in case["trials"])


def with_findings(report, *rules):
    return sum(any(finding["rule"] in rules for finding in skill["findings"]) for skill in report["skills"])


def repaired(report):
    return len(report["skills"]) - with_findings(report, "invalid-yaml", "dead-link", "not-executable")


def plugins(report):
    return sum(skill["kind"] == "plugin" and skill["path"] != "." for skill in report["skills"])


def edited_files(folder):
    listed = subprocess.run(["git", "diff", "--name-only"], cwd=folder, check=True, capture_output=True, text=True)
    return listed.stdout.split()


WORKLOADS = [
    Workload(
        "scan --fix", "skills", 20, inputs.skills_to_repair, repaired, COMMAND, arguments=lambda _: ["scan", "--fix"]
    ),
    Workload(
        "scan --changed-files",
        "edited, in ten times as many skills",
        6,
        inputs.dead_links,
        lambda report: with_findings(report, "dead-link"),
        COMMAND,
        arguments=lambda folder: ["scan", "--changed-files", *edited_files(folder)],
        on_main=inputs.ten_skills_for_each,
    ),
    Workload("plugins, scanned", "plugins", 5, inputs.marketplace, plugins),
    Workload("a plugin, live", "skills", 2, inputs.one_plugin, solved, ("command", "Python"), WHOLE_PLUGIN),
    Workload("documents", "pages in each of 4", 10, inputs.document_skill, solved, live=BUILTIN, expected=4),
    Workload(
        "repository cases",
        "files",
        300,
        inputs.repository_skills,
        solved,
        live=BUILTIN,
        on_main=inputs.source_files,
        expected=2 * inputs.REPOSITORY_SKILLS,
    ),
    Workload("cases with fixtures", "cases", 3, inputs.cases_with_fixtures, solved, live=BUILTIN),
    Workload("skills in sandboxes", "skills of one case", 2, inputs.small_skills, solved, live=BUILTIN),
    Workload("conversations", "turns in each of 5", 3, inputs.long_conversations, fewest_turns, live=INLINE),
    Workload("a simulated user", "cases", 10, inputs.simulated_users, solved, live=INLINE),
    Workload("trigger prompts", "prompts", 6, inputs.trigger_prompts, rightly_triggered, live=BUILTIN),
    Workload(
        "run --case",
        "cases, of which one is run",
        20,
        inputs.one_suite,
        solved,
        COMMAND,
        INLINE,
        lambda _: ["run", "--case", "1"],
        expected=1,
    ),
    Workload("other tools' suites", "cases", 25, inputs.other_tools_suites, solved, live=INLINE),
    Workload(
        "long answers and their report",
        "cases",
        30,
        lambda root, cases: make_catalog(root, cases // 5),
        solved,
        live=INLINE,
        model=Wordy,
    ),
    Workload(
        "grade raw logs",
        "logs",
        10,
        inputs.claude_code_logs,
        lambda output: sum(grade["checks"][0]["passed"] for grade in output["grades"]),
        COMMAND,
        arguments=lambda _: ["grade", "logs", "--skill", inputs.SKILL],
    ),
]


def timed(workload, interface, size):
    with tempfile.TemporaryDirectory() as temporary, ModelServer(workload.model()) as server:
        server.requests = deque(maxlen=0)  # Keeping them would slow the server as the run grows.
        run, output = INTERFACES[interface](workload, size, Path(temporary), server)
    handled, expected = workload.count(output), workload.expected or size
    if handled != expected:
        raise SystemExit(f"{workload.name}, {interface}: {handled} of {expected} were handled.\n{run.output[-3000:]}")
    return run


def figures(run):
    return f"{run.seconds:7.1f}{run.cpu_seconds:7.1f}{run.calls:7,}{run.megabytes:6.0f}"


def main(words):
    rows = [(workload, interface) for workload in WORKLOADS for interface in workload.interfaces]
    rows = [(workload, way) for workload, way in rows if all(word in f"{workload.name} {way}" for word in words)]
    needs_image = any(interface == "action" for _, interface in rows)
    if needs_image:
        build_image(IMAGE)
    columns = f"{'s':>7}{'CPU s':>7}{'calls':>7}{'MB':>6}"
    print(f"An instant model. CPU leaves out the sandboxes.\n{'':70}{'usual':>27}{'ten times that':>29}")
    print(f"{'':70}{columns}  {columns}")
    for workload, interface in rows:
        usual = timed(workload, interface, workload.usual)
        tenfold = timed(workload, interface, 10 * workload.usual)
        name = f"{workload.name}: {workload.usual} {workload.unit}"
        print(f"{name:62}{interface:8}{figures(usual)}  {figures(tenfold)}", flush=True)
    if needs_image:
        subprocess.run(["docker", "rmi", IMAGE], check=True, capture_output=True)


if __name__ == "__main__":
    main(sys.argv[1:])
