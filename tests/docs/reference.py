"""Makes action.yml and the generated parts of the docs. To write them: `python -m tests.docs.reference`."""

import json
import re
from typing import get_args, get_origin

import click

from aces_ci.cli import COMMANDS, cli
from aces_ci.cli.init import workflow
from aces_ci.settings import RUN_WIDE, Section, Settings
from tests.support.runner import ROOT

OWN_INPUTS = {
    "github-token": ("Reads the pull request, and posts the comment and the check run.", "${{ github.token }}"),
    "instance": ("Tells apart uses within one job, each of which keeps its own comment.", "${{ toJSON(matrix) }}"),
    "command": ("check, or one part of a sharded run: plan, run or merge.", "check"),
    "shards": ("For `plan`: how many. If unset, enough for each to fit `max-trials`.", None),
    "shard": ("For `run`: one name from the plan's `shards` output, such as 2/4.", None),
    "from": ("For `merge`: the folder that holds the shards' outputs. $RUNNER_TEMP/aces-ci/shards if unset.", None),
}
OUTPUTS = {
    "verdict": "pass, fail, inconclusive or error.",
    "blocks": "true or false. An inconclusive verdict does not always block.",
    "skills": "A JSON list with the path, verdict, blocks and lift of each skill.",
    "shards": "From `plan`: a JSON list of shard names, empty when there is nothing to run.",
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PER_SKILL = ("live", "reason")


def setting_inputs():
    """The settings that can be written as one line of text."""

    def nested(kind):
        return get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, Section))

    return {
        name.replace("_", "-"): field
        for name, field in Settings.model_fields.items()
        if name not in PER_SKILL and not any(map(nested, [field.annotation, *get_args(field.annotation)]))
    }


def action_file():
    lines = [
        "name: aces-ci",
        "description: Scans changed Agent Skills, and gates merges on their Skill Lift.",
        "branding:\n  icon: trending-up\n  color: green",
        "runs:\n  using: docker\n  image: Dockerfile",
        "outputs:",
        *(f"  {name}:\n    description: {json.dumps(about)}" for name, about in OUTPUTS.items()),
        "inputs:",
        *(
            f"  {n}:\n    description: {json.dumps(about)}" + f"\n    default: {d}" * bool(d)
            for n, (about, d) in OWN_INPUTS.items()
        ),
        "  # The rest have no defaults here, since those would override `.aces.yml`.",
        *(f"  {name}:\n    description: {json.dumps(f.description)}" for name, f in setting_inputs().items()),
    ]
    return "\n".join(lines) + "\n"


def table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def shown(default):
    text = ", ".join(default) if isinstance(default, list) else "" if default in (None, {}) else str(default)
    return text and f"`{text.lower() if isinstance(default, bool) else text}`"


def setting_rows(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        key = prefix + name.replace("_", "-")
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from setting_rows(field.annotation, f"{key}.")
        else:
            yield f"`{key}`" + " *" * (key.replace("-", "_") in RUN_WIDE), shown(field.default), field.description


def pages():
    """Each file that is wholly or partly generated, as it should be."""
    jobs = [(f"`{name}`", cli.get_command(click.Context(cli), name).get_short_help_str(200)) for name in COMMANDS]
    inputs = [(f"`{name}`", shown(default), about) for name, (about, default) in OWN_INPUTS.items()]
    parts = {
        "workflow": f"```yaml\n{workflow()}```",
        "inputs": table(["Input", "Default", "Meaning"], inputs),
        "outputs": table(["Output", "Value"], [(f"`{name}`", about) for name, about in OUTPUTS.items()]),
        "commands": table(["Command", "Job"], jobs),
        "settings": table(["Setting", "Default", "Meaning"], setting_rows()),
        "example": f"```python\n{(ROOT / 'examples/custom_model.py').read_text()}```",
    }
    marked = re.compile(rf"(?s)(<!-- ({'|'.join(parts)}) -->\n).*?(<!-- end -->)")
    return {ROOT / "action.yml": action_file()} | {
        page: marked.sub(lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", page.read_text()) for page in PAGES
    }


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text)
